// Every write to a task other than a thought. Each reads the task afresh, so no writer holds prose in memory.

import { eq } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import { projects, tasks } from "../../../schema/tables.ts";
import type { CreateTask, Task } from "../../../schema/tasks.ts";
import { readEntry } from "../../history/lines.ts";
import { likelyChainTipOf } from "../../history/sql.ts";
import type { Author } from "../../ledger/plan.ts";
import type { Attempt, PlanOrRefusal, Written } from "../../ledger/write.ts";
import { refusalOf } from "../../ledger/write.ts";
import { enforce } from "../../model/breach.ts";
import { Failure } from "../../model/failure.ts";
import type { Entry } from "../../model/registry.ts";
import { needsTaskInScope } from "../../model/scope.ts";
import { isLive, taskNotFound } from "../../model/task.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { GENESIS_HASH } from "../../proof/hash.ts";
import { readinessUpdates } from "../readiness/readiness.ts";
import type { FoundTask } from "../reading/view.ts";
import { FOUND_COLUMNS, findTask, NO_COMMIT, presentTask, viewTask } from "../reading/view.ts";
import { planClaim } from "./claim.ts";
import type { TaskContext, TaskPlan, TaskWrite } from "./context.ts";
import { planCreation, planDeletion, planUpdate } from "./edit.ts";
import { planAttemptsQuestion, planFinish } from "./finish.ts";
import type { Head } from "./heads.ts";
import { type Heads, headColumns } from "./heads.ts";
import { requireRevision } from "./if-revision.ts";
import { requireSeen } from "./if-seen.ts";
import { planRedaction, planTranscriptRedaction } from "./redaction.ts";
import { planRelease, planWake } from "./release.ts";
import { planApproval, planComment, planReopening, planRework } from "./review.ts";

/** The commands that need the task to exist. */
const PLANNERS = {
  update: planUpdate,
  // A name of its own, so that a writer which still runs release 1.1 refuses it, where it would pass over its fields.
  editLists: planUpdate,
  claim: planClaim,
  release: planRelease,
  finish: planFinish,
  wake: planWake,
  askAboutAttempts: planAttemptsQuestion,
  comment: planComment,
  approve: planApproval,
  rework: planRework,
  reopen: planReopening,
  delete: planDeletion,
  redact: planRedaction,
  redactTranscript: planTranscriptRedaction,
};

type Planners = typeof PLANNERS;

export type Command =
  | { type: "create"; input: CreateTask }
  | { type: "ifSeen"; input: { seen: number; command: Command } }
  | { [Type in keyof Planners]: { type: Type; input: Parameters<Planners[Type]>[1] } }[keyof Planners];

export interface CommandWrite extends TaskWrite {
  command: Command;
}

export interface CommandResult {
  task: Task;
  /** Both are missing if the command changed nothing. */
  entry?: Entry;
  index: number | null;
}

export interface Changed {
  entry: Entry;
  found: FoundTask;
  head: Head | undefined;
}

async function planFor(
  author: Author & Attempt,
  found: Pick<TaskContext, "task" | "subtasks" | "policy"> | undefined,
  entryKey: TaskContext["entryKey"],
  command: Command,
): Promise<TaskPlan> {
  if (command.type === "create") return planCreation(author, found?.task, entryKey, command.input);
  // First, so that no later refusal tells anything of a task that the caller cannot see.
  enforce(needsTaskInScope(author.principal, entryKey.task_id, found?.task));
  // A deleted task's text can still be erased.
  if (!found || (!isLive(found.task) && !command.type.startsWith("redact"))) throw taskNotFound(entryKey.task_id);
  if ("if_revision" in command.input) await requireRevision(author.workspace, found.task, command.input.if_revision);
  const context = { ...author, ...found, entryKey };
  if (command.type !== "ifSeen") return PLANNERS[command.type](context, command.input as never);
  // The command's own refusal comes first, since it says more.
  const plan = await planFor(author, found, entryKey, command.input.command);
  const guards = await requireSeen(context, command.input.seen);
  return plan && { ...plan, guards: [...(plan.guards ?? []), ...guards] };
}

export async function planCommand(
  workspace: Workspace,
  heads: Heads,
  { taskId, principal, command }: CommandWrite,
  attempt: Attempt,
): Promise<[PlanOrRefusal<Changed>]> {
  const found = await workspace.db
    .select({ ...FOUND_COLUMNS, ...headColumns(taskId, likelyChainTipOf), policy: projects })
    .from(tasks)
    .leftJoin(projects, eq(projects.id, tasks.project_id))
    .where(eq(tasks.id, taskId))
    .get();
  const { task, subtasks = { open: 0, total: 0 }, nextSeq = 0, tip = GENESIS_HASH } = found ?? {};
  heads.set(taskId, isLive(task) ? { nextSeq, tip, project_id: task.project_id } : undefined);
  try {
    const entryKey = { task_id: taskId, task_seq: nextSeq };
    const policy = found?.policy ?? undefined;
    const plan = await planFor(
      { workspace, principal, ...attempt },
      task && { task, subtasks, policy },
      entryKey,
      command,
    );
    if (!plan) return [undefined];
    const { entry } = plan.result;
    const after = plan.result.after as TaskRow;
    const head = isLive(after)
      ? { nextSeq: nextSeq + plan.drafts.length, tip, project_id: after.project_id }
      : undefined;
    const rows = [...(plan.rows ?? []), ...readinessUpdates(task, after, attempt.at)];
    return [{ ...plan, rows, result: { entry, found: { task: after, subtasks }, head } }];
  } catch (error) {
    return [refusalOf(error)];
  }
}

/** The task as it now stands. A repeat's first request may have made, or claimed, another task than `taskId`. */
export async function commandResult(
  workspace: Workspace,
  { taskId }: Pick<TaskWrite, "taskId">,
  { index, result }: Written<Changed>,
): Promise<CommandResult> {
  const entry = result?.entry ?? (index === null ? undefined : await readEntry(workspace, index));
  // A scoped caller's view is read afresh, since it counts only the subtasks that it can see.
  const planned = workspace === workspace.unscoped() || result?.found.subtasks.total === 0 ? result?.found : undefined;
  const found = planned ?? (await findTask(workspace, entry?.task_id ?? taskId));
  if (index !== null && !entry)
    throw new Failure("ERR_NOT_FOUND", "The task of this earlier write is no longer in your projects.");
  if (!found) throw taskNotFound(taskId);
  // A new holder's briefing adds what is known of the commit, from the call to D1 that it makes anyway.
  const isBriefed = entry?.kind === "task.claimed" && !entry.renewed;
  return { task: isBriefed ? presentTask(found, NO_COMMIT) : await viewTask(workspace, found), entry, index };
}

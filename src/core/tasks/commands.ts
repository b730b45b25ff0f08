// Every write to a task other than a thought. Each reads the task afresh, so no object holds prose in memory.
import { eq, sql } from "drizzle-orm";
import type { TaskEntry } from "../../schema/entries.ts";
import { type TaskRow, tasks } from "../../schema/tables.ts";
import type { ClaimTask, CreateTask, LeaseProof, Task, UpdateTask } from "../../schema/tasks.ts";
import type { Principal } from "../access/principal.ts";
import { database } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure } from "../errors.ts";
import { draftEntry, LAST_INDEX } from "../ledger/commit.ts";
import { planErasure } from "../ledger/erase.ts";
import { readEntry } from "../ledger/read.ts";
import type { Receipt } from "../ledger/receipts.ts";
import { writeOnce } from "../ledger/write-once.ts";
import { judgeCreate, judgeUpdate, requireOpen } from "./edit.ts";
import { judgeApproval } from "./gates.ts";
import { type Head, headColumns, toHead } from "./head.ts";
import { judgeClaim, judgeRelease } from "./lease.ts";
import { findTask, TASK_COLUMNS, taskNotFound, viewTask } from "./queries.ts";
import { applyEntry, blankTask } from "./state.ts";
import type { Decision, Turn } from "./turn.ts";

export type Command =
  | { type: "create"; input: CreateTask }
  | { type: "update"; input: UpdateTask }
  | { type: "claim"; input: ClaimTask; newClaimId: string }
  | { type: "release"; input: LeaseProof }
  | { type: "approve"; commit: string | null }
  | { type: "delete" }
  | { type: "redact"; index: number; target_seq: number; reason: string };

/** What every write to a task carries. Its ids are fixed before the first try, so that a retry is the same write. */
export interface TaskWrite {
  taskId: string;
  principal: Principal;
  receipt: Receipt;
  requestId: string;
}

export interface CommandResult {
  task: Task;
  /** Undefined if the command changed nothing. */
  entry?: TaskEntry;
}

async function judge(
  turn: Omit<Turn, "task">,
  taskId: string,
  task: TaskRow | undefined,
  command: Command,
): Promise<Decision | undefined> {
  if (command.type === "create") {
    if (!task) return judgeCreate(turn.env, command.input);
    const state = task.deleted_at ? "was deleted, and keeps its id" : "already exists";
    throw new Failure("ERR_TASK_EXISTS", `Task ${taskId} ${state}. Choose another id, or leave it out.`, {
      task_id: taskId,
    });
  }
  if (!task || (task.deleted_at !== null && command.type !== "redact")) throw taskNotFound(taskId);
  switch (command.type) {
    case "update":
      return judgeUpdate({ ...turn, task }, command.input);
    case "claim":
      return judgeClaim({ ...turn, task }, command.input, command.newClaimId);
    case "release":
      return judgeRelease({ ...turn, task }, command.input);
    case "approve":
      requireOpen(task);
      return judgeApproval({ ...turn, task }, command.commit);
    case "delete":
      return { change: { kind: "task.deleted" } };
    case "redact": {
      const { index, target_seq, reason } = command;
      const erasure = await planErasure(turn.env, index);
      return erasure && { ...erasure, change: { kind: "redaction", index, target_seq }, prose: { reason } };
    }
  }
}

/** Only these are written, since SQLite rewrites every index on a column that an UPDATE names. */
function changedColumns(before: TaskRow, after: TaskRow): Partial<TaskRow> {
  return Object.fromEntries(
    Object.entries(after).filter(([column, value]) => value !== before[column as keyof TaskRow]),
  );
}

/** Also returns the chain's new head, where it is known. */
export async function runCommand(
  env: Env,
  write: TaskWrite,
  command: Command,
): Promise<CommandResult & { head?: Head }> {
  const { taskId, principal, receipt } = write;
  const db = database(env);
  let planned: { row?: TaskRow; entry?: TaskEntry; head?: Head } = {};

  const { index, repeated } = await writeOnce({ env, receipt }, async (at) => {
    const found = await db
      .select({ row: TASK_COLUMNS, ...headColumns(sql`${taskId}`) })
      .from(tasks)
      .where(eq(tasks.id, taskId))
      .get();
    const decision = await judge({ env, principal, at }, taskId, found?.row, command);
    planned = { row: found?.row };
    if (!decision) return undefined;

    const { nextSeq, tip } = toHead(found);
    const draft = await draftEntry(
      principal.actor,
      at,
      { ...decision.change, task_id: taskId, task_seq: nextSeq },
      decision.prose,
    );
    const row = applyEntry(found?.row ?? blankTask(taskId), draft.entry, decision.prose);
    planned = { row, entry: draft.entry, head: row.deleted_at === null ? { nextSeq: nextSeq + 1, tip } : undefined };
    const save = found
      ? db.update(tasks).set(changedColumns(found.row, row)).where(eq(tasks.id, taskId))
      : db.insert(tasks).values({ ...row, log_index: LAST_INDEX });
    return { draft, staleIf: decision.staleIf, rows: [save, ...(decision.rows ?? [])] };
  });

  if (repeated) {
    // The first request may have made, or claimed, another task than this object's.
    const entry = index === null ? undefined : await readEntry<TaskEntry>(env, index);
    planned = { entry, row: await findTask(env, entry?.task_id ?? taskId) };
  }
  if (!planned.row) throw taskNotFound(taskId);
  return { task: await viewTask(env, planned.row), entry: planned.entry, head: planned.head };
}

// What the gates still ask of the tasks that name a commit, before it may land.

import { and, count, eq, gt, isNull, type SQL, sql } from "drizzle-orm";
import type { JudgedTask } from "../../../schema/project-gates.ts";
import { type TaskRow, tasks } from "../../../schema/tables.ts";
import { gateSet } from "../../../schema/task-fields.ts";
import type { Gate } from "../../../schema/vocabulary.ts";
import { readTrail } from "../../history/records.ts";
import { TASK_COLUMNS } from "../../ledger/rows.ts";
import type { Unmet } from "../../model/breach.ts";
import { judgeDone } from "../../model/gates.ts";
import { isFinal, needsLegalMove } from "../../model/moves.ts";
import { among } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { currentTerms } from "../plans/facts.ts";

const FINAL_REMEDIES: Record<string, string> = {
  DONE: "It was finished without that gate. Ask a lead to reopen it.",
  CANCELLED: "It was cancelled, and still names the commit. Ask a lead to delete or reopen it.",
};

/** The stepwise gate is kept move by move, so it is met by a task that has it and has no step left but DONE. */
function judgeSteps(task: TaskRow): Unmet[] {
  if (!task.gates.includes("stepwise")) {
    const cause = "The task lacks the stepwise gate, so nothing held it to one step at a time.";
    return [{ field: "stepwise", cause, remedy: "Add the gate with task_update." }];
  }
  const breach = isFinal(task.status) ? undefined : needsLegalMove(task, "DONE", task.gates);
  return breach ? [{ field: "stepwise", cause: breach.cause, remedy: "Take it step by step to VERIFY." }] : [];
}

/** A task that is older than the policy lacks its gates, and is held to them all the same. A DONE task has met those that it had. */
async function judgeGates(workspace: Workspace, task: TaskRow, projectGates: Gate[]): Promise<Unmet[]> {
  const settled: Gate[] = task.status === "DONE" ? task.gates : [];
  const gates: Gate[] = gateSet([...projectGates, ...task.gates]).filter(
    (gate) => gate !== "ci" && gate !== "merged" && !settled.includes(gate),
  );
  if (gates.length === 0) return [];
  const trail = await readTrail(workspace, { ...task, gates });
  const { unmet } = judgeDone({ ...task, gates }, { trail }, currentTerms(workspace));
  return [...judgeSteps(task), ...unmet]
    .filter(({ field }) => gates.some((gate) => gate === field))
    .map((each) => ({ ...each, remedy: FINAL_REMEDIES[task.status] ?? each.remedy }));
}

export function judgeTasks(workspace: Workspace, found: TaskRow[], projectGates: Gate[]): Promise<JudgedTask[]> {
  return Promise.all(
    found.map(async (task) => ({
      id: task.id,
      title: task.title,
      status: task.status,
      unmet: await judgeGates(workspace, task, projectGates),
    })),
  );
}

const names = (commit: string): SQL | undefined => and(eq(tasks.commit, commit), isNull(tasks.deleted_at));

/** The oldest first, from those that were made after the ledger index `after`. */
export function findNamingTasks(
  { db }: Workspace,
  commit: string,
  projectIds: string[],
  limit: number,
  after = -1,
): Promise<TaskRow[]> {
  return db
    .select(TASK_COLUMNS)
    .from(tasks)
    .where(and(names(commit), among(sql`+${tasks.project_id}`, projectIds), gt(tasks.log_index, after)))
    .orderBy(tasks.log_index)
    .limit(limit);
}

/** In any project that the workspace shows. */
export async function countNamingTasks({ db }: Workspace, commit: string): Promise<number> {
  return (await db.select({ total: count() }).from(tasks).where(names(commit)).get())?.total ?? 0;
}

import { sql } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import { readChanges } from "../../ledger/changes.ts";
import { type Entry, fold } from "../../model/registry.ts";
import { select } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";

export interface PlacedApproval {
  index: number;
  task_id: string;
  task_seq: number;
  actor: string;
  /** Its approver went on to write a thought on the task, before the task's end. */
  isVoid: boolean;
}

type Approved = Pick<TaskRow, "id" | "approvals">;

/** An approver had written no thought when they approved, so only those between the approval and the task's next end are read. */
export async function readApprovals(workspace: Workspace, tasks: Approved[]): Promise<PlacedApproval[]> {
  const wanted = tasks.flatMap((task) => task.approvals.map(({ task_seq }) => [task.id, task_seq]));
  if (wanted.length === 0) return [];
  const end = sql`coalesce((SELECT idx FROM ledger WHERE task_id = l.task_id AND kind <> 'thought' AND idx > l.idx
    AND (kind = 'task.deleted' OR entry ->> 'status' IN ('DONE', 'CANCELLED')) ORDER BY idx LIMIT 1), ${Number.MAX_SAFE_INTEGER})`;
  const rows = await select<Omit<PlacedApproval, "isVoid"> & { wrote: number }>(
    workspace,
    sql`SELECT l.idx AS "index", l.task_id, l.task_seq, l.entry ->> 'actor' AS actor, EXISTS (SELECT 1 FROM thought_records t
        WHERE t.task_id = l.task_id AND t.log_index > l.idx AND t.log_index < ${end} AND t.actor = l.entry ->> 'actor') AS wrote
      FROM json_each(${JSON.stringify(wanted)}) wanted
      CROSS JOIN ledger l ON l.task_id = wanted.value ->> 0 AND l.task_seq = wanted.value ->> 1`,
  );
  return rows.map(({ wrote, ...approval }) => ({ ...approval, isVoid: wrote === 1 }));
}

/** Reopening empties a task's approvals, but does not undo what they let through. The task's row must be sound. */
export async function readEarlierApprovals(workspace: Workspace, id: string): Promise<PlacedApproval[]> {
  const finished: Approved[] = [];
  let task: TaskRow | undefined;
  for await (const { idx, entry: text } of readChanges(workspace, "task", [id], Number.MAX_SAFE_INTEGER)) {
    const entry = JSON.parse(text) as Entry;
    if (task && entry.kind === "task.reopened") finished.push(task);
    task = fold(task, entry, { index: idx });
  }
  return readApprovals(workspace, finished);
}

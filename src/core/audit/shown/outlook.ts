// Where a task stands with its reviewers: what DONE still needs, who may approve, and what was asked.

import { and, eq, sql } from "drizzle-orm";
import { IS_REMARK, ledger } from "../../../schema/tables.ts";
import type { Unmet } from "../../model/gates.ts";
import { judgeDone } from "../../model/gates.ts";
import { among } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { currentTerms, joinGrounds, readGates, readPolicy, subtaskGrounds } from "../../tasks/facts.ts";
import type { FoundTask } from "../../tasks/view.ts";
import type { PlacedApproval } from "./approvals.ts";

const MAX_QUESTIONS = 5;

export async function readUnmet(workspace: Workspace, found: FoundTask, approvals: PlacedApproval[]): Promise<Unmet[]> {
  const { task } = found;
  const grounds = await Promise.all([
    // Its approvals were read already.
    readGates(workspace, { ...task, approvals: [] }),
    readPolicy(workspace, task.project_id),
  ]);
  const { facts } = joinGrounds([...grounds, subtaskGrounds(found)]);
  const trail = {
    ...facts.trail,
    authors: approvals.filter(({ isVoid }) => isVoid).map(({ actor }) => actor),
    approvals: Object.fromEntries(approvals.map(({ task_seq, index }) => [task_seq, index])),
  };
  return judgeDone(task, { ...facts, trail }, currentTerms(workspace)).unmet;
}

/** The indexes of the latest unanswered questions on each of these tasks. */
export async function readOpenQuestions({ db }: Workspace, taskIds: string[]): Promise<number[]> {
  if (taskIds.length === 0) return [];
  const since = sql`(SELECT iif(json_valid(question), question ->> 'since', NULL) FROM tasks WHERE tasks.id = ledger.task_id)`;
  const questions = await db
    .select({ index: ledger.idx, task_id: ledger.task_id })
    .from(ledger)
    .where(
      and(among(ledger.task_id, taskIds), IS_REMARK, eq(sql`entry ->> 'question'`, 1), sql`entry ->> 'at' >= ${since}`),
    )
    .orderBy(sql`+${ledger.idx}`);
  const byTask = Map.groupBy(questions, ({ task_id }) => task_id);
  return [...byTask.values()].flatMap((own) => own.slice(-MAX_QUESTIONS).map(({ index }) => index));
}

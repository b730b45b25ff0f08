// The conditions by which tasks are listed and claimed.

import type { SQL, SQLWrapper } from "drizzle-orm";
import { and, eq, gt, isNotNull, isNull, lte, sql } from "drizzle-orm";
import { TASK_IS_OPEN, tasks } from "../../../schema/tables.ts";
import type { ListTasks } from "../../../schema/tasks.ts";
import { hasThoughtBy, selectWorkers } from "../../history/sql.ts";
import { readinessAt, waitAt } from "../readiness/readiness.ts";
import { isFinishedIn } from "./finished.ts";
import { hasEveryWord } from "./query.ts";

export interface TaskFilter extends Omit<ListTasks, "limit" | "offset" | "cursor" | "order"> {
  open?: boolean;
  ready?: boolean;
  /** The caller's scope. Here it only picks the index. */
  projects?: string[];
}

/** The model's `judgeIndependence` in SQL. */
const LACKS_INDEPENDENCE = sql`EXISTS (SELECT 1 FROM (${selectWorkers(sql`tasks.id`)}) WHERE holder IS NULL AND owner IS NULL)
  OR NOT EXISTS (SELECT 1 FROM json_each(approvals) approval
    WHERE NOT EXISTS (SELECT 1 FROM (${selectWorkers(sql`tasks.id`)}) WHERE approval.value ->> 'actor' IN (actor, owner)))`;

/** The model's `countingApprovals` in SQL. */
const LACKS_APPROVAL = sql`NOT EXISTS (SELECT 1 FROM json_each(approvals) approval
  WHERE NOT ${hasThoughtBy(sql`tasks.id`, sql`approval.value ->> 'actor'`)})`;

/** Waiting for approval, or in VERIFY with a gate unmet that asks for one. */
export function needsApproval(now: string): SQL {
  return sql`tasks.status = 'VERIFY' AND (${waitAt(now)} = 'approval' OR (instr(gates, '"approval"') > 0 AND ${LACKS_APPROVAL})
    OR (instr(gates, '"independent"') > 0 AND (${LACKS_INDEPENDENCE})))`;
}

/** One condition for each filter that is set. Whether the task is deleted is left to the caller. */
export function taskConditions(filter: TaskFilter, now: string): SQL[] {
  const { status, project_id, assignee, parent_id, commit, claimed_by, label, claim, needs, query, ready } = filter;
  const { finished_since: since, finished_until: until } = filter;
  const { claim_expires_at: expiry } = tasks;
  // Many tasks share these values, so a unary plus makes SQLite use the index of a scoped caller's project, or of the period.
  const shared = (column: SQLWrapper): SQL => ((filter.projects ?? since ?? until) ? sql`+${column}` : sql`${column}`);
  const conditions = [
    status && eq(shared(tasks.status), status),
    project_id && eq((since ?? until) ? sql`+${tasks.project_id}` : sql`${tasks.project_id}`, project_id),
    assignee && eq(shared(tasks.assignee), assignee),
    parent_id && eq(tasks.parent_id, parent_id),
    commit && eq(tasks.commit, commit),
    claimed_by && eq(shared(tasks.claim_actor), claimed_by),
    label && sql`EXISTS (SELECT 1 FROM json_each(tasks.labels) WHERE value = ${label})`,
    claim &&
      (claim === "none"
        ? isNull(expiry)
        : and(isNotNull(tasks.claim_actor), (claim === "running" ? gt : lte)(expiry, now))),
    needs && (needs === "answer" ? and(TASK_IS_OPEN, isNotNull(tasks.question)) : needsApproval(now)),
    (since ?? until) && isFinishedIn({ since, until, project_id }),
    query && hasEveryWord(query),
    ready && sql`${readinessAt(now)} = 'ready'`,
  ];
  return conditions.filter((condition) => typeof condition === "object");
}

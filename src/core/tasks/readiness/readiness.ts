// Whether a task is ready depends on other tasks and on the time. It is kept in two columns of its row, so that a
// claim reads only ready tasks. The columns are always recomputed in SQL, inside the commit that changes what they depend on.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { TaskRow, Waiting } from "../../../schema/tables.ts";
import { dependents, derivedParts, TASK_IS_OPEN } from "../../../schema/tables.ts";
import type { Readiness } from "../../../schema/vocabulary.ts";
import { LAST_INDEX } from "../../history/sql.ts";
import { isOpen } from "../../model/subtasks.ts";
import { isLive } from "../../model/task.ts";
import { among } from "../../platform/database.ts";
import { selectBlockers, selectOpenSubtasks, selectParkedAncestors } from "./graph.ts";

/** Its row in `derived_parts`. Change the name with the meaning of readiness, so that what is stored is rebuilt. */
export const READINESS_PART = "readiness 2";

const OWN = { id: sql`tasks.id`, parent_id: sql`tasks.parent_id`, depends_on: sql`tasks.depends_on` };

/** What the row `tasks` waits for at `now`, or NULL. This is the model's `waitOf` in SQL, for indexes and filters. */
export function waitAt(now: string): SQL<Waiting["for"] | null> {
  return sql`(CASE WHEN waiting IS NOT NULL AND coalesce(waiting ->> 'until' > ${now}, TRUE) THEN waiting ->> 'for'
    WHEN question IS NOT NULL AND coalesce(claim_expires_at <= ${now}, TRUE) THEN 'answer' END)`;
}

/** The readiness of the row `tasks` at `now`, worked out afresh. */
export function readinessAt(now: string): SQL<Readiness | null> {
  return sql`CASE
    WHEN NOT (${TASK_IS_OPEN}) THEN NULL
    WHEN claim_expires_at > ${now} THEN 'claimed'
    WHEN EXISTS (${selectOpenSubtasks(OWN.id)}) THEN 'blocked'
    WHEN (parent_id IS NOT NULL OR depends_on <> '[]') AND EXISTS (${selectBlockers(OWN)}) THEN 'blocked'
    WHEN ${waitAt(now)} IS NOT NULL THEN 'waiting'
    WHEN parent_id IS NOT NULL AND EXISTS (${selectParkedAncestors(OWN.parent_id, now)}) THEN 'waiting'
    ELSE 'ready' END`;
}

/** The next time at which a lease or a wait runs out, such that the row `tasks` may become ready without a write. */
export function recheckAt(now: string): SQL<string | null> {
  return sql`CASE
    WHEN claim_expires_at > ${now} THEN claim_expires_at
    WHEN waiting ->> 'until' > ${now} THEN waiting ->> 'until'
    WHEN parent_id IS NOT NULL AND ${TASK_IS_OPEN} THEN (SELECT max(until) FROM (${selectParkedAncestors(OWN.parent_id, now)})) END`;
}

export function refreshWhere(condition: SQL, now: string): SQL {
  return sql`UPDATE tasks SET readiness = ${readinessAt(now)}, recheck_at = ${recheckAt(now)} WHERE ${condition}`;
}

/** For leases and waits that have run out. Each is met once, so the cost follows what expires, not what is parked. */
export function refreshExpired(now: string): SQL {
  return refreshWhere(sql`recheck_at <= ${now}`, now);
}

function saveDependents(before: TaskRow | undefined, { id, depends_on }: TaskRow): SQL[] {
  const earlier = before?.depends_on ?? [];
  const removed = earlier.filter((needed) => !depends_on.includes(needed));
  const added = depends_on.filter((needed) => !earlier.includes(needed));
  const remove = sql`DELETE FROM ${dependents} WHERE ${among(sql`needed_id`, removed)} AND task_id = ${id}`;
  const add = sql`INSERT OR IGNORE INTO ${dependents} SELECT value, ${id} FROM json_each(${JSON.stringify(added)})`;
  return [...(removed.length > 0 ? [remove] : []), ...(added.length > 0 ? [add] : [])];
}

const READINESS_INPUTS = [
  "status",
  "deleted_at",
  "claim_expires_at",
  "waiting",
  "question",
  "depends_on",
  "parent_id",
] as const;

/** A store whose only task was just made has nothing to rebuild. */
const MARK_BUILT_IF_FIRST = sql`INSERT OR IGNORE INTO ${derivedParts} SELECT ${READINESS_PART}
  WHERE (SELECT min(log_index) FROM tasks) = ${LAST_INDEX}`;

/** What must follow the save of a task's row: the readiness of every task that the change can bear on. */
export function readinessUpdates(before: TaskRow | undefined, after: TaskRow, now: string): SQL[] {
  if (before && READINESS_INPUTS.every((column) => before[column] === after[column])) return [];
  const isDone = (task?: TaskRow): boolean => isLive(task) && task.status === "DONE";
  const isRelinked =
    before !== undefined && (before.parent_id !== after.parent_id || before.depends_on !== after.depends_on);
  const bearsOnParents = !before || isRelinked || isOpen(before) !== isOpen(after);
  const ids = [after.id, ...(bearsOnParents ? [before?.parent_id, after.parent_id] : [])].filter((id) => id != null);

  const parkedUntil = (task?: TaskRow): string | undefined =>
    task?.waiting?.for === "time" ? task.waiting.until : undefined;

  // What blocks a task, or parks it for a set time, does so to all that is under it.
  const roots = [
    ...(isRelinked || parkedUntil(before) !== parkedUntil(after) ? [sql`SELECT ${after.id}`] : []),
    ...(isDone(before) !== isDone(after) ? [sql`SELECT task_id FROM ${dependents} WHERE needed_id = ${after.id}`] : []),
  ];
  const named = sql`SELECT value FROM json_each(${JSON.stringify(ids)})`;
  const affected =
    roots.length === 0
      ? named
      : sql`WITH RECURSIVE under(id) AS (${sql.join(roots, sql` UNION `)}
          UNION SELECT child.id FROM under CROSS JOIN tasks child ON child.parent_id = under.id)
        SELECT id FROM under UNION ALL ${named}`;
  const refresh = refreshWhere(sql`id IN (${affected})`, now);
  return [...saveDependents(before, after), refresh, ...(before ? [] : [MARK_BUILT_IF_FIRST])];
}

export const IS_READINESS_BUILT = sql`EXISTS (SELECT 1 FROM ${derivedParts} WHERE name = ${READINESS_PART})`;

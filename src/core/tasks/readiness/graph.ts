// Dependencies and subtasks. A task starts after its dependencies and its ancestors' have finished, and finishes after
// its subtasks. Other writers change other tasks, so each check here is also returned as a guard.
// The graph crosses projects, so it is read from `main.tasks`, which no caller's scope narrows.

import type { SQL, SQLWrapper } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import type { State } from "../../../schema/vocabulary.ts";
import { LIMITS } from "../../../schema/vocabulary.ts";
import { Failure, invalidField, quote } from "../../model/failure.ts";
import { select, selectAll } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";

/** Selects, as `until`, when each ancestor that is parked for a set time stops waiting, if that is after `now`. */
export function selectParkedAncestors(parentId: SQLWrapper, now: string): SQL {
  return sql`WITH RECURSIVE ancestry(parent_id, wait) AS (
      SELECT ${parentId}, NULL
      UNION ALL SELECT above.parent_id, iif(json_valid(above.waiting), above.waiting, NULL)
        FROM ancestry CROSS JOIN main.tasks above ON above.id = ancestry.parent_id
      LIMIT ${sql.raw(String(LIMITS.subtaskLevels + 1))})
    SELECT wait ->> 'until' AS until FROM ancestry WHERE wait ->> 'for' = 'time' AND wait ->> 'until' > ${now}`;
}

/**
 * Selects, as `needed_by`, `id` and `status`, each unfinished dependency of a task or of an ancestor.
 * An ancestor's damaged JSON must not fail the statement, since verification runs it on the way to naming that damage.
 */
export function selectBlockers(task: Record<"id" | "parent_id" | "depends_on", SQLWrapper | string | null>): SQL {
  return sql`WITH RECURSIVE ancestry(id, parent_id, depends_on) AS (
      SELECT ${task.id}, ${task.parent_id}, ${task.depends_on}
      UNION SELECT above.id, above.parent_id, iif(json_valid(above.depends_on), above.depends_on, '[]')
        FROM ancestry CROSS JOIN main.tasks above ON above.id = ancestry.parent_id
      LIMIT ${sql.raw(String(LIMITS.subtaskLevels + 1))})
    SELECT ancestry.id AS needed_by, needed.value AS id, iif(other.deleted_at IS NULL, other.status, 'deleted') AS status
    FROM ancestry CROSS JOIN json_each(ancestry.depends_on) needed LEFT JOIN main.tasks other ON other.id = needed.value
    WHERE other.status IS NOT 'DONE' OR other.deleted_at IS NOT NULL`;
}

export interface Blocker {
  needed_by: string;
  id: string;
  /** Null for a task that the caller cannot see. */
  status: State | "deleted" | null;
}

/** Undefined for a task that nothing could block. */
export function blockersQuery({ id, parent_id, depends_on }: TaskRow): SQL | undefined {
  if (parent_id === null && depends_on.length === 0) return undefined;
  return selectBlockers({ id, parent_id, depends_on: JSON.stringify(depends_on) });
}

export async function readBlockers(workspace: Workspace, task: TaskRow): Promise<Blocker[]> {
  const query = blockersQuery(task);
  const isShown = (id: SQL): SQL => sql`EXISTS (SELECT 1 FROM tasks WHERE tasks.id = ${id})`;
  // The caller may know only the ids that its own tasks name. So whatever a hidden ancestor waits for is put down
  // to the nearest hidden one, which a shown task names as its parent.
  const nearestHidden = sql`(WITH RECURSIVE climb(id) AS (
      SELECT ${task.parent_id} UNION SELECT tasks.parent_id FROM climb CROSS JOIN tasks ON tasks.id = climb.id)
    SELECT id FROM climb WHERE NOT ${isShown(sql`climb.id`)})`;
  const isOwn = isShown(sql`blocker.needed_by`);
  const shown = sql`SELECT DISTINCT iif(${isOwn}, blocker.needed_by, ${nearestHidden}) AS needed_by,
    iif(${isOwn}, blocker.id, ${nearestHidden}) AS id,
    iif(${isOwn} AND ${isShown(sql`blocker.id`)}, blocker.status, NULL) AS status FROM (${query}) blocker`;
  return query ? select<Blocker>(workspace, shown) : [];
}

export function selectOpenSubtasks(parentId: SQLWrapper | string): SQL {
  return sql`SELECT 1 FROM main.tasks child WHERE child.parent_id = ${parentId}
    AND child.status NOT IN ('DONE', 'CANCELLED') AND child.deleted_at IS NULL`;
}

type Links = Pick<TaskRow, "id" | "parent_id" | "depends_on">;

/**
 * Walks all that the task would wait for by its new links. Each step waits for a task's end (a dependency or a subtask)
 * or only for its start (a parent). It is a cycle to reach the task itself, or the end of its parent, which waits for it.
 * So if B depends on P, a child of P cannot depend on B: child, end of B, end of P.
 *
 * A new parent also waits for the task's own subtasks. Those are walked too, as `is_below`, since for them it is no fault
 * to reach the task: they have always waited for its start.
 */
function selectCycle({ id, parent_id, depends_on }: Links, added: string[], isMoved: boolean): SQL {
  const endOf = (needed: string, is_below = false): object => ({ id: needed, is_end: true, is_below });
  const seeds = JSON.stringify(
    isMoved
      ? [
          ...depends_on.map((needed) => endOf(needed)),
          { id: parent_id, is_end: false, is_below: false },
          endOf(id, true),
        ]
      : added.map((needed) => endOf(needed)),
  );
  return sql`WITH RECURSIVE reached(id, is_end, is_below) AS (
      SELECT value ->> 'id', value ->> 'is_end', value ->> 'is_below' FROM json_each(${seeds})
      UNION SELECT next.value, 1, is_below FROM reached CROSS JOIN main.tasks ON tasks.id = reached.id, json_each(tasks.depends_on) next
        WHERE reached.id <> ${id}
      UNION SELECT tasks.parent_id, 0, is_below FROM reached CROSS JOIN main.tasks ON tasks.id = reached.id
        WHERE reached.id <> ${id} AND tasks.parent_id IS NOT NULL
      UNION SELECT tasks.id, 1, is_below FROM reached CROSS JOIN main.tasks ON tasks.parent_id = reached.id
        WHERE is_end AND tasks.id <> ${id} AND tasks.deleted_at IS NULL
    ) SELECT 1 FROM reached WHERE (id = ${id} AND NOT is_below) OR (id = ${parent_id} AND is_end) LIMIT 1`;
}

/** Selects a row if the levels above the task and those below it come to too many. */
function selectTooDeep({ id, parent_id }: Links): SQL {
  const levels = sql.raw(String(LIMITS.subtaskLevels));
  return sql`WITH RECURSIVE
      above(id, level) AS (SELECT ${parent_id}, 1 UNION ALL SELECT parent_id, level + 1 FROM above CROSS JOIN main.tasks USING (id)
        WHERE parent_id IS NOT NULL AND level <= ${levels}),
      below(id, level) AS (SELECT ${id}, 1 UNION ALL SELECT tasks.id, level + 1 FROM below CROSS JOIN main.tasks ON parent_id = below.id
        WHERE deleted_at IS NULL AND level <= ${levels})
    SELECT 1 WHERE (SELECT max(level) FROM above) + (SELECT max(level) FROM below) > ${levels}`;
}

/** Refuses unknown dependencies, cycles and too many levels. `before` is undefined for a new task. */
export async function checkLinks(workspace: Workspace, before: Links | undefined, after: Links): Promise<SQL[]> {
  const added = after.depends_on.filter((id) => !before?.depends_on.includes(id));
  const isMoved = after.parent_id !== null && after.parent_id !== before?.parent_id;
  if (added.includes(after.id)) throw invalidField("depends_on", "would make a cycle: a task cannot depend on itself");
  const checks: { query: SQL; refusal(rows: { id: string }[]): Failure }[] = [];

  if (added.length > 0) {
    const query = sql`SELECT value AS id FROM json_each(${JSON.stringify(added)}) added
      WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = added.value AND deleted_at IS NULL)`;
    const refusal = (rows: { id: string }[]): Failure => {
      const unknown_ids = rows.map(({ id }) => id);
      const message = `depends_on names ${unknown_ids.map(quote).join(", ")}, but there is no such task. Create it first.`;
      return new Failure("ERR_NOT_FOUND", message, { unknown_ids });
    };
    checks.push({ query, refusal });
  }
  // Nothing waits for a new task but its parent, so it needs both kinds of link to close a cycle.
  if (before ? added.length > 0 || isMoved : added.length > 0 && isMoved) {
    const [path, cause] =
      added.length > 0
        ? [
            "depends_on",
            `would make a cycle: one of the new dependencies already waits for ${after.id}${after.parent_id ? " or its parent" : ""}`,
          ]
        : ["parent_id", `would make a cycle: ${after.id} and ${after.parent_id} would wait for each other`];
    checks.push({ query: selectCycle(after, added, isMoved), refusal: () => invalidField(path, cause) });
  }
  if (isMoved) {
    const cause = `would make more than ${LIMITS.subtaskLevels} levels of subtasks`;
    checks.push({ query: selectTooDeep(after), refusal: () => invalidField("parent_id", cause) });
  }
  if (checks.length === 0) return [];

  const found = await selectAll<{ id: string }[]>(
    workspace,
    checks.map(({ query }) => query),
  );
  for (const [position, rows] of found.entries()) if (rows.length > 0) throw checks[position]?.refusal(rows);
  return checks.map(({ query }) => sql`EXISTS (${query})`);
}

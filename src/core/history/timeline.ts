// Reads history by task. A task's timeline is its own entries, with the CI results and pull requests of every commit that it has named.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { IS_REMARK, type TaskRow } from "../../schema/tables.ts";
import type { Trail } from "../model/facts.ts";
import { select, selectAll, selectOne } from "../platform/database.ts";
import type { PageLimits } from "../platform/paging.ts";
import { pageKeys } from "../platform/paging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { selectPullNames } from "./commits.ts";
import type { StoredLine } from "./lines.ts";
import { LINE_BYTES, LINES, selectLines } from "./lines.ts";
import { shownTaskId } from "./sql.ts";

/** A point between two entries of a timeline: the next ledger index and the next `task_seq`, so each source can seek to it. */
export type Boundary = [index: number, seq: number];

export interface Slot {
  index: number;
  /** Null for an entry of no task. */
  seq: number | null;
  bytes: number;
}

export function parseBoundary(cursor: string): Boundary {
  return cursor.slice(1).split("-").map(Number) as Boundary;
}

export function formatBoundary(index: number, seq: number): string {
  return `c${index}-${seq}`;
}

/** The slots on one side of a boundary, nearest first. */
function selectSide(id: string, [index, seq]: Boundary, side: "before" | "after", limit: number): SQL {
  const [beyond, direction] = side === "before" ? [sql`<`, sql`DESC`] : [sql`>=`, sql`ASC`];
  const named = sql`SELECT DISTINCT task_commit FROM ledger WHERE task_id = ${shownTaskId(id)} AND task_commit IS NOT NULL`;
  const pulls = selectPullNames((head) => sql`${head} IN (SELECT +task_commit FROM (${named}))`);
  return sql`SELECT l.idx AS "index", l.task_seq AS seq, ${LINE_BYTES} AS bytes FROM ${LINES} WHERE l.idx IN (
      SELECT * FROM (SELECT idx FROM ledger WHERE task_id = ${shownTaskId(id)} AND task_seq ${beyond} ${seq} ORDER BY task_seq ${direction} LIMIT ${limit})
      UNION ALL SELECT result.idx FROM (SELECT task_commit AS subject FROM (${named}) UNION ALL ${pulls}) related
        CROSS JOIN ledger result ON result.idx IN (SELECT idx FROM ledger WHERE subject = related.subject
          AND +kind IN ('ci', 'pull_request') AND idx ${beyond} ${index} ORDER BY idx ${direction} LIMIT ${limit})
    ) ORDER BY l.idx ${direction} LIMIT ${limit}`;
}

export function readSlotsAround(
  workspace: Workspace,
  id: string,
  boundary: Boundary,
  limit: number,
): Promise<[before: Slot[], after: Slot[]]> {
  return selectAll<[Slot, Slot]>(workspace, [
    selectSide(id, boundary, "before", limit),
    selectSide(id, boundary, "after", limit),
  ]);
}

/** One page of the timeline, and the line after it if there is one. */
export function readTimeline(
  workspace: Workspace,
  id: string,
  from: Boundary,
  limits: PageLimits,
): Promise<StoredLine[]> {
  const candidates = sql`SELECT "index" AS key, bytes FROM (${selectSide(id, from, "after", limits.items + 1)}) ORDER BY key`;
  return select(workspace, selectLines(sql`l.idx IN ${pageKeys(candidates, limits)}`, { withOwner: true }));
}

/** The boundary just before the ledger's entry at `index`, which need not be the task's. */
export async function findBoundary(workspace: Workspace, id: string, index: number): Promise<Boundary> {
  const { seq } = await selectOne<{ seq: number }>(
    workspace,
    sql`SELECT coalesce(max(task_seq) + 1, 0) AS seq FROM ledger WHERE +task_id = ${id} AND idx IN (
      (SELECT max(log_index) FROM thought_records WHERE task_id = ${id} AND log_index < ${index}),
      (SELECT idx FROM ledger WHERE task_id = ${id} AND kind <> 'thought' AND idx < ${index} ORDER BY idx DESC LIMIT 1))`,
  );
  return [index, seq];
}

/** Where the task's own entries are, in their order. `below` is a ledger index. */
export function findTaskEntries(
  workspace: Workspace,
  id: string,
  { fromSeq, below = Number.MAX_SAFE_INTEGER, limit }: { fromSeq?: number; below?: number; limit: number },
): Promise<{ index: number; seq: number }[]> {
  const isLateEnough = fromSeq === undefined ? sql`TRUE` : sql`task_seq >= ${fromSeq}`;
  return select(
    workspace,
    sql`SELECT idx AS "index", task_seq AS seq FROM ledger WHERE task_id = ${shownTaskId(id)} AND ${isLateEnough}
      AND +idx >= 0 AND +idx < ${below} ORDER BY task_seq LIMIT ${limit}`,
  );
}

/** All of the task's own lines on one snapshot, so that text which is redacted meanwhile comes with its redaction. */
export function readTaskLines(workspace: Workspace, id: string): Promise<StoredLine[]> {
  return select(workspace, selectLines(sql`l.task_id = ${id}`));
}

/** Whether the task has a thought after the index `seen`, or a remark other than an approval by `reader`. */
export function findNews(
  workspace: Workspace,
  id: string,
  seen: number,
  reader: string,
): Promise<Record<"thought" | "comment", 0 | 1>> {
  return selectOne(
    workspace,
    sql`SELECT EXISTS (SELECT 1 FROM thought_records WHERE task_id = ${id} AND log_index > ${seen}) AS thought,
      EXISTS (SELECT 1 FROM ledger WHERE task_id = ${id} AND ${IS_REMARK} AND idx > ${seen}
        AND NOT (kind = 'task.approved' AND entry ->> 'actor' = ${reader})) AS comment`,
  );
}

/** The entry that made the task, or last sent it back or reopened it. */
export async function findStart(workspace: Workspace, { id, rework_seq }: TaskRow): Promise<Trail["start"]> {
  const [start] = await select<{ index: number; at: string }>(
    workspace,
    sql`SELECT idx AS "index", entry ->> 'at' AS at FROM ledger WHERE task_id = ${id} AND task_seq = ${rework_seq ?? 0}`,
  );
  return start && { index: start.index, time: Date.parse(start.at) };
}

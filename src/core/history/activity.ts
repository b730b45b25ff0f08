// Reads the feed of activity. Most of its filters have no index, since each index would cost every append a row.
// So a page scans only a part of the ledger, which bounds its work.

import type { SQL } from "drizzle-orm";
import { and, sql } from "drizzle-orm";
import type { ListActivity } from "../../schema/reading.ts";
import { invalidField } from "../model/failure.ts";
import { toUtc } from "../model/time.ts";
import { select, selectOne } from "../platform/database.ts";
import type { PageLimits } from "../platform/paging.ts";
import { indexAfter, pageKeys } from "../platform/paging.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { StoredLine } from "./lines.ts";
import { LINE_BYTES, LINES, selectLines } from "./lines.ts";
import { HISTORY_SIZE, nextSeqOf, shownTaskId } from "./sql.ts";

const SCANNED_ENTRIES = 10_000;
/** An entry gets its time before it is committed, so times are only nearly in order. */
const DISORDER_MS = 60_000;

interface Scan {
  /** A condition on the ledger `l`, and the column that walks it by an index. */
  condition: SQL;
  position: SQL;
  /** The ledger index at which the scan ends, and whether more lies beyond it. */
  lastIndex: number;
  isCut: boolean;
  ledgerSize: number;
}

/** SQL for the first position below `end` that `isBefore` does not hold for, by halving. */
function bisect(end: SQL, isBefore: (position: SQL) => SQL): SQL {
  const middle = sql`(low + high) / 2`;
  const goesUp = isBefore(middle);
  return sql`(WITH RECURSIVE halves(low, high) AS (SELECT 0, ${end}
      UNION ALL SELECT iif(${goesUp}, ${middle} + 1, low), iif(${goesUp}, high, ${middle}) FROM halves WHERE low < high)
    SELECT max(low) FROM halves)`;
}

/** The ledger indexes that are left to go through: from `from`, and below `to`. */
async function findUnreadRange(
  workspace: Workspace,
  { cursor, since, order }: ListActivity,
): Promise<Record<"from" | "to" | "size", number>> {
  const earliest = since && toUtc(Date.parse(since) - DISORDER_MS);
  const start = earliest
    ? bisect(HISTORY_SIZE, (index) => sql`(SELECT entry ->> 'at' FROM main.ledger WHERE idx = ${index}) < ${earliest}`)
    : sql`0`;
  const { size, floor } = await selectOne<Record<"size" | "floor", number>>(
    workspace,
    sql`SELECT ${HISTORY_SIZE} AS size, ${start} AS floor`,
  );
  if (indexAfter(cursor) >= size)
    throw invalidField("cursor", "is past the end of the ledger, which may have been restored. Start again with since");
  return order === "newest"
    ? { from: floor, to: cursor === undefined ? size : indexAfter(cursor), size }
    : { from: Math.max(floor, indexAfter(cursor) + 1), to: size, size };
}

function limitToOneScan(from: number, to: number, isNewest: boolean): { low: number; high: number; isCut: boolean } {
  const isCut = to - from > SCANNED_ENTRIES;
  if (!isCut) return { low: from, high: to, isCut };
  return isNewest ? { low: to - SCANNED_ENTRIES, high: to, isCut } : { low: from, high: from + SCANNED_ENTRIES, isCut };
}

async function nextScan(workspace: Workspace, input: ListActivity): Promise<Scan> {
  const { task_id, order } = input;
  const isNewest = order === "newest";
  const { from, to, size: ledgerSize } = await findUnreadRange(workspace, input);
  if (task_id === undefined) {
    const { low, high, isCut } = limitToOneScan(from, to, isNewest);
    const condition = sql`l.idx >= ${low} AND l.idx < ${high}`;
    return { condition, position: sql`l.idx`, lastIndex: isNewest ? low : high - 1, isCut, ledgerSize };
  }

  // A task's entries are indexed by task_seq, so its scan skips those of all other tasks.
  const indexAt = (seq: SQL | number): SQL =>
    sql`(SELECT idx FROM ledger WHERE task_id = ${task_id} AND task_seq = ${seq})`;
  const count = nextSeqOf(shownTaskId(task_id));
  const seqAt = (index: number): SQL => bisect(count, (seq) => sql`${indexAt(seq)} < ${index}`);
  const seqs = await selectOne<Record<"first" | "end", number>>(
    workspace,
    sql`SELECT ${seqAt(from)} AS first, ${seqAt(to)} AS "end"`,
  );
  const { low, high, isCut } = limitToOneScan(seqs.first, seqs.end, isNewest);
  const { lastIndex } = isCut
    ? await selectOne<Record<"lastIndex", number>>(
        workspace,
        sql`SELECT ${indexAt(isNewest ? low : high - 1)} AS lastIndex`,
      )
    : { lastIndex: isNewest ? from : to - 1 };
  const condition = sql`l.task_id = ${task_id} AND l.task_seq >= ${low} AND l.task_seq < ${high}`;
  return { condition, position: sql`l.task_seq`, lastIndex, isCut, ledgerSize };
}

function conditionsOf({ since, actor, kind, project_id }: ListActivity): SQL[] {
  const conditions = [
    since && sql`l.entry ->> 'at' >= ${toUtc(since)}`,
    actor && sql`l.entry ->> 'actor' = ${actor}`,
    kind && sql`+l.kind = ${kind}`,
    project_id &&
      sql`iif(l.task_id IS NULL, iif(l.kind = 'project.policy', l.subject, NULL), (SELECT project_id FROM tasks WHERE id = l.task_id)) = ${project_id}`,
  ];
  return conditions.filter((condition) => typeof condition === "object");
}

/** One page in the order asked for, and the line after it if there is one. */
export async function readActivity(
  workspace: Workspace,
  input: ListActivity,
  limits: PageLimits,
): Promise<{ lines: StoredLine[] } & Omit<Scan, "condition" | "position">> {
  const { condition, position, ...scan } = await nextScan(workspace, input);
  const direction = input.order === "newest" ? sql`DESC` : sql`ASC`;
  const candidates = sql`SELECT l.idx AS key, ${LINE_BYTES} AS bytes FROM ${LINES}
    WHERE ${and(condition, ...conditionsOf(input))} ORDER BY ${position} ${direction}`;
  const keys = pageKeys(candidates, limits, 0, sql`key ${direction}`);
  const lines = await select<StoredLine>(workspace, selectLines(sql`l.idx IN ${keys}`, { withOwner: true }));
  return { ...scan, lines: input.order === "newest" ? lines.reverse() : lines };
}

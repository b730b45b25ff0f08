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
import { selectPullNames } from "./commits.ts";
import type { StoredLine } from "./lines.ts";
import { LINE_BYTES, LINES, selectLines } from "./lines.ts";
import { HISTORY_SIZE, nextSeqOf, shownTaskId } from "./sql.ts";

const SCANNED_ENTRIES = 10_000;
const ENTRIES_FOR_ACTORS = 500;
/** An entry gets its time before it is committed, so times are only nearly in order. */
const DISORDER_MS = 60_000;

interface Scan {
  /** A condition on the ledger `l`, and the column that walks it by an index. */
  condition: SQL;
  position: SQL;
  /** For a task's scan: a SELECT of the indexes of its CI results and pull requests, which have no `task_seq`. */
  reports?: SQL;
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
  { cursor, since, until, order }: ListActivity,
): Promise<Record<"from" | "to" | "size", number>> {
  const isBefore = (index: SQL, time: number): SQL =>
    sql`(SELECT entry ->> 'at' FROM main.ledger WHERE idx = ${index}) < ${toUtc(time)}`;
  const start = since ? bisect(HISTORY_SIZE, (index) => isBefore(index, Date.parse(since) - DISORDER_MS)) : sql`0`;
  // A lost entry widens the range at either end, so that it hides no other.
  const end = until
    ? bisect(HISTORY_SIZE, (index) => sql`coalesce(${isBefore(index, Date.parse(until) + DISORDER_MS)}, TRUE)`)
    : HISTORY_SIZE;
  const { size, floor, ceiling } = await selectOne<Record<"size" | "floor" | "ceiling", number>>(
    workspace,
    sql`SELECT ${HISTORY_SIZE} AS size, ${start} AS floor, ${end} AS ceiling`,
  );
  if (indexAfter(cursor) >= size)
    throw invalidField("cursor", "is past the end of the ledger, which may have been restored. Start again with since");
  if (order === "newest")
    return { from: floor, to: cursor === undefined ? ceiling : Math.min(ceiling, indexAfter(cursor)), size };
  const from = Math.max(floor, indexAfter(cursor) + 1);
  return { from, to: Math.max(from, ceiling), size };
}

/** The CI results of each commit that the task ever named, and the events of their pull requests. */
function selectReports(taskId: string, from: number, to: number): SQL {
  const commits = sql`SELECT task_commit FROM ledger WHERE task_id = ${shownTaskId(taskId)} AND task_commit IS NOT NULL`;
  const about = (kind: string, subjects: SQL): SQL =>
    sql`SELECT idx FROM ledger WHERE subject IN (${subjects}) AND +kind = ${kind} AND +idx >= ${from} AND +idx < ${to}`;
  const pulls = selectPullNames((head) => sql`${head} IN (${commits})`);
  return sql`${about("ci", commits)} UNION ALL ${about("pull_request", pulls)}`;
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
  const reports = isNewest ? selectReports(task_id, lastIndex, to) : selectReports(task_id, from, lastIndex + 1);
  return { condition, position: sql`l.task_seq`, reports, lastIndex, isCut, ledgerSize };
}

function isOfProject(projectId: string): SQL {
  const holds = (taskId: SQL): SQL => sql`(SELECT project_id FROM tasks WHERE id = ${taskId}) = ${projectId}`;
  const names = (commit: SQL): SQL =>
    sql`EXISTS (SELECT 1 FROM main.ledger naming WHERE naming.task_commit = ${commit} AND ${holds(sql`naming.task_id`)})`;
  return sql`CASE WHEN l.task_id IS NOT NULL THEN ${holds(sql`l.task_id`)}
    WHEN l.kind = 'project.policy' THEN l.subject = ${projectId}
    WHEN l.kind = 'ci' THEN ${names(sql`l.subject`)}
    WHEN l.kind = 'pull_request' THEN EXISTS (SELECT 1 FROM main.ledger event
      WHERE event.subject = l.subject AND +event.kind = 'pull_request' AND ${names(sql`event.entry ->> 'head'`)}) END`;
}

function conditionsOf({ since, until, actor, kind, project_id }: ListActivity): SQL[] {
  const conditions = [
    since && sql`l.entry ->> 'at' >= ${toUtc(since)}`,
    until && sql`l.entry ->> 'at' < ${toUtc(until)}`,
    actor && sql`l.entry ->> 'actor' = ${actor}`,
    kind && sql`+l.kind = ${kind}`,
    project_id && isOfProject(project_id),
  ];
  return conditions.filter((condition) => typeof condition === "object");
}

/** One page in the order asked for, and the line after it if there is one. */
export async function readActivity(
  workspace: Workspace,
  input: ListActivity,
  limits: PageLimits,
): Promise<{ lines: StoredLine[] } & Omit<Scan, "condition" | "position" | "reports">> {
  const { condition, position, reports, ...scan } = await nextScan(workspace, input);
  const direction = input.order === "newest" ? sql`DESC` : sql`ASC`;
  const matching = (among: SQL, order: SQL): SQL => sql`SELECT l.idx AS key, ${LINE_BYTES} AS bytes FROM ${LINES}
    WHERE ${and(among, ...conditionsOf(input))} ORDER BY ${order} ${direction}`;
  const scanned = matching(condition, position);
  const candidates = reports
    ? sql`SELECT * FROM (${scanned} LIMIT ${limits.items + 1})
      UNION ALL SELECT * FROM (${matching(sql`l.idx IN (${reports})`, sql`l.idx`)}) ORDER BY key ${direction}`
    : scanned;
  const keys = pageKeys(candidates, limits, 0, sql`key ${direction}`);
  const lines = await select<StoredLine>(workspace, selectLines(sql`l.idx IN ${keys}`, { withOwner: true }));
  return { ...scan, lines: input.order === "newest" ? lines.reverse() : lines };
}

/**
 * Names to offer for the `actor` filter: the tokens that the caller can see, and whoever wrote the latest entries or
 * worked on the latest tasks. A scope hides others' tokens, so those two are all that a scoped caller gets.
 */
export async function readActors(workspace: Workspace): Promise<string[]> {
  const rows = await select<{ actor: unknown }>(
    workspace,
    sql`SELECT name AS actor FROM tokens
      UNION SELECT entry ->> 'actor' FROM ledger WHERE idx >= ${HISTORY_SIZE} - ${ENTRIES_FOR_ACTORS}
      UNION SELECT * FROM (SELECT entry ->> 'actor' FROM (SELECT id FROM tasks ORDER BY log_index DESC LIMIT ${ENTRIES_FOR_ACTORS}) latest
        CROSS JOIN ledger ON task_id = latest.id LIMIT ${ENTRIES_FOR_ACTORS})
      ORDER BY 1`,
  );
  return rows.flatMap(({ actor }) => (typeof actor === "string" ? actor : []));
}

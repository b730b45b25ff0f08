// What verification asks about how history is stored: the records beside the entries, and the columns that index them.

import type { SQL } from "drizzle-orm";
import { getTableColumns, or, sql } from "drizzle-orm";
import { ledger } from "../../schema/tables.ts";
import type { RecordFields } from "../model/kinds/thoughts.ts";
import { RECORD_FIELDS } from "../model/kinds/thoughts.ts";
import { among, select, selectAll, statement } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { StoredEntry } from "./lines.ts";
import { atIndexes, LINES } from "./lines.ts";
import type { RecordLocation } from "./records.ts";

/** The most entries or records that one query goes through, where a check must look beyond its page. */
export const SCAN_ROWS = 50_000;
export const MAX_STRAYS = 10_000;

/** A line with all that is stored at its index. */
export interface StoredRow extends StoredEntry {
  detail: string | null;
  content: string | null;
  record: RecordFields | null;
  /** SQLite lets a BLOB stand in a text column. It reads like the text here, and then fails elsewhere. */
  isDetailBlob: boolean;
  hasBlobField: boolean;
}

/** Row indexes from `from`, and below `below`. */
export interface IndexRange {
  from: number;
  below: number;
}

const RECORD_COLUMNS = sql.raw(RECORD_FIELDS.map((field) => `CAST(t.${field} AS TEXT)`).join(", "));
const HAS_BLOB_FIELD = sql.raw(`'blob' IN (${RECORD_FIELDS.map((field) => `typeof(t.${field})`).join(", ")})`);

export async function readStoredRows(workspace: Workspace, indexes: number[]): Promise<StoredRow[]> {
  if (indexes.length === 0) return [];
  type Row = [number, unknown, string, string | null, string | null, number, number, number, ...(string | null)[]];
  const query = sql`SELECT l.idx, l.entry, l.mac, CAST(l.detail AS TEXT), t.content, typeof(l.detail) = 'blob', ${HAS_BLOB_FIELD},
    t.log_index IS NOT NULL, ${RECORD_COLUMNS} FROM ${LINES} WHERE ${atIndexes(sql`l.idx`, indexes)} ORDER BY l.idx`;
  const rows = await statement(workspace, query).raw<Row>();
  return rows.map(([index, entry, mac, detail, content, isDetailBlob, hasBlobField, hasRecord, ...fields]) => ({
    index,
    entry: String(entry),
    mac,
    detail,
    content,
    record: hasRecord
      ? (Object.fromEntries(RECORD_FIELDS.map((field, position) => [field, fields[position]])) as RecordFields)
      : null,
    isDetailBlob: isDetailBlob === 1,
    hasBlobField: hasBlobField === 1,
  }));
}

async function mapByIndex(workspace: Workspace, indexes: number[], query: SQL): Promise<Map<number, string | null>> {
  const rows = indexes.length === 0 ? [] : await statement(workspace, query).raw<[number, string | null]>();
  return new Map(rows);
}

/** The task that each entry is filed under. SQLite and JavaScript can read an edited entry differently. */
export function readFiledTasks(workspace: Workspace, indexes: number[]): Promise<Map<number, string | null>> {
  return mapByIndex(
    workspace,
    indexes,
    sql`SELECT idx, CAST(task_id AS TEXT) FROM ledger WHERE ${among(sql`idx`, indexes)}`,
  );
}

/** For each of these records, the stored hash of the one before it in its task. */
export function readHashesBefore(workspace: Workspace, indexes: number[]): Promise<Map<number, string | null>> {
  const hash = sql`SELECT hash FROM thought_records WHERE task_id = t.task_id AND log_index < t.log_index ORDER BY log_index DESC LIMIT 1`;
  return mapByIndex(
    workspace,
    indexes,
    sql`SELECT log_index, (${hash}) FROM thought_records t WHERE ${among(sql`log_index`, indexes)}`,
  );
}

/** Those of the entries that have text, each with its task. */
export function findWithText(workspace: Workspace, indexes: number[]): Promise<Map<number, string | null>> {
  const hasText = sql`(l.detail IS NOT NULL OR t.content IS NOT NULL)`;
  return mapByIndex(
    workspace,
    indexes,
    sql`SELECT l.idx, l.task_id FROM ${LINES} WHERE ${among(sql`l.idx`, indexes)} AND ${hasText}`,
  );
}

/** Whoever can write to D1 can also swap a computed column for a plain one, to hide an entry from look-ups. */
export async function findMisfiled(workspace: Workspace, indexes: number[]): Promise<number[]> {
  const differs = Object.values(getTableColumns(ledger)).flatMap((column) =>
    column.generated ? sql`${column} IS NOT ${column.generated.as}` : [],
  );
  const query = sql`SELECT idx, NULL FROM ${ledger} WHERE ${among(ledger.idx, indexes)} AND ${or(...differs)}`;
  return [...(await mapByIndex(workspace, indexes, query)).keys()];
}

/** Records that stand where the ledger has no entry. With `taskId`, that task's records where it has none. */
export function findStrayRecords(
  workspace: Workspace,
  { from, below }: IndexRange,
  taskId?: string,
): Promise<RecordLocation[]> {
  const isOfTask = (table: "r" | "l"): SQL =>
    taskId === undefined ? sql`TRUE` : sql`${sql.raw(table)}.task_id = ${taskId}`;
  return select(
    workspace,
    sql`SELECT id, task_id, log_index AS "index" FROM thought_records r WHERE ${isOfTask("r")} AND log_index >= ${from} AND log_index < ${below}
      AND NOT EXISTS (SELECT 1 FROM ledger l WHERE l.idx = r.log_index AND ${isOfTask("l")}) LIMIT ${MAX_STRAYS}`,
  );
}

/** Thoughts whose entry names the session, and that have no record in it. No index holds these, so the range is scanned. */
export async function findLostOfSession(
  workspace: Workspace,
  id: string,
  { from, below }: IndexRange,
  limit: number,
): Promise<number[]> {
  const lost: { idx: number }[] = [];
  for (let start = from; start < below && lost.length < limit; start += SCAN_ROWS) {
    const query = sql`SELECT idx FROM ledger WHERE idx >= ${start} AND idx < ${Math.min(start + SCAN_ROWS, below)}
      AND kind = 'thought' AND entry ->> 'session_id' = ${id}
      AND NOT EXISTS (SELECT 1 FROM thought_records WHERE log_index = idx AND session_id = ${id}) LIMIT ${limit - lost.length}`;
    lost.push(...(await select<{ idx: number }>(workspace, query)));
  }
  return lost.map(({ idx }) => idx);
}

/** A task's entries from one `task_seq` up to another, as far as the ledger index `last_index`. */
export interface SeqRange {
  task_id: string;
  from: number;
  to: number;
  last_index: number;
}

export async function countEntries(workspace: Workspace, ranges: SeqRange[]): Promise<number[]> {
  const bounds = ranges.map(({ task_id, from, to, last_index }) => [task_id, from, to, last_index]);
  const counts = await select<{ found: number }>(
    workspace,
    sql`SELECT (SELECT count(*) FROM ledger WHERE task_id = value ->> 0 AND task_seq >= value ->> 1 AND task_seq < value ->> 2
      AND +idx <= value ->> 3) AS found FROM json_each(${JSON.stringify(bounds)})`,
  );
  return counts.map(({ found }) => found);
}

/** The first index that the ledger lacks, after one in the range that it has. */
export async function findGap(
  workspace: Workspace,
  { from, below }: IndexRange,
  scanRows: number,
): Promise<number | undefined> {
  for (let start = from; start < below; start += scanRows) {
    const [gap] = await select<{ index: number }>(
      workspace,
      sql`SELECT idx + 1 AS "index" FROM ledger l WHERE idx >= ${start} AND idx < ${Math.min(start + scanRows, below)}
        AND NOT EXISTS (SELECT 1 FROM ledger WHERE idx = l.idx + 1) ORDER BY idx LIMIT 1`,
    );
    if (gap) return gap.index;
  }
  return undefined;
}

/**
 * The first entry whose predecessor is missing, in the ledger or in its task. This is `isNextInTask` in SQL, because the log must
 * know before it gives up its tree, and a Worker cannot hold every task's last entry.
 */
export async function findHole(
  workspace: Workspace,
  size: number,
): Promise<{ index: number } | { task_id: string } | undefined> {
  for (let from = 0; from === 0 || from < size; from += SCAN_ROWS) {
    const page = sql`(SELECT idx, task_id, task_seq FROM ledger WHERE idx >= ${from === 0 ? -Number.MAX_VALUE : from} ORDER BY idx LIMIT ${SCAN_ROWS}) l`;
    const [[gap], [task]] = await selectAll<[{ index: number }, { task_id: string }]>(workspace, [
      sql`SELECT idx AS "index" FROM ${page} WHERE idx <> 0 AND NOT EXISTS (SELECT 1 FROM ledger WHERE idx = l.idx - 1) LIMIT 1`,
      sql`SELECT task_id FROM ${page} WHERE task_id IS NOT NULL AND task_seq IS NOT 0 AND NOT EXISTS (
        SELECT 1 FROM ledger WHERE task_id = l.task_id AND task_seq = l.task_seq - 1 AND idx < l.idx) LIMIT 1`,
    ]);
    if (gap ?? task) return gap ?? task;
  }
  return undefined;
}

export type StoredRecord = RecordFields & { log_index: number; content: string | null; isVacant: number };

/** The records at these indexes, and whether the ledger has nothing there. One whose content is no text is left out. */
export function readRecordRows(workspace: Workspace, indexes: number[]): Promise<StoredRecord[]> {
  return select(
    workspace,
    sql`SELECT r.*, NOT EXISTS (SELECT 1 FROM ledger WHERE idx = r.log_index) AS isVacant FROM thought_records r
      WHERE ${among(sql`r.log_index`, indexes)} AND typeof(r.content) != 'blob'`,
  );
}

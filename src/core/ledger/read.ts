import { eq, max, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { ledger } from "../../schema/tables.ts";
import type { Entry } from "../model/registry.ts";
import { among, select } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { isObject } from "../proof/json.ts";

export const PAGE_ENTRIES = 5000;
const PAGE_BYTES = 4_000_000;

/** The ledger as `l`, with each thought's row as `t`. */
export const LEDGER_WITH_RECORDS = sql`ledger l LEFT JOIN thought_records t ON t.log_index = l.idx`;

/** An entry with its text, as stored. */
export interface StoredLine {
  index: number;
  entry: string;
  detail: string | null;
  content: string | null;
  /** Where there is no text: the index of the redaction that erased it. */
  redacted_by: number | null;
}

export const REDACTED_BY = sql`iif(l.detail IS NULL AND t.content IS NULL, (SELECT min(idx) FROM ledger WHERE redacts = l.idx), NULL)`;

export function selectLines(where: SQL, moreColumns: SQL = sql``): SQL {
  return sql`SELECT l.idx AS "index", l.entry, l.detail, t.content, ${REDACTED_BY} AS redacted_by${moreColumns}
    FROM ${LEDGER_WITH_RECORDS} WHERE ${where} ORDER BY l.idx`;
}

/** The text fields of a line as exports, proofs and history show them: null where redacted, absent where unbound. */
export function textOf(
  line: StoredLine,
  entry: Entry,
): { content?: string | null; detail?: Record<string, unknown> | null } {
  return {
    ...((entry.kind === "thought" || line.content !== null) && { content: line.content }),
    ...((entry.detail_hash !== undefined || line.detail !== null) && { detail: parseDetail(line.detail) }),
  };
}

/** A damaged detail reads as empty, so that it is still served and verifiers can report it. */
export function parseDetail(detail: string | null): Record<string, unknown> | null {
  try {
    return JSON.parse(detail ?? "null");
  } catch {
    return {};
  }
}

/** SQL for one field of a detail: null if it has none, or is damaged. */
export function detailField(detail: SQLWrapper, field: string): SQL<string | null> {
  return sql`iif(json_valid(${detail}), json_extract(${detail}, ${sql.raw(`'$.${field}'`)}), NULL)`;
}

export async function readEntry<Expected extends Entry = Entry>(
  workspace: Workspace,
  index: number,
): Promise<Expected | undefined> {
  const row = await workspace.db.select({ entry: ledger.entry }).from(ledger).where(eq(ledger.idx, index)).get();
  return row && (JSON.parse(row.entry) as Expected);
}

export function indexRange(from: number, to: number): number[] {
  return Array.from({ length: Math.min(to - from, PAGE_ENTRIES) }, (_, offset) => from + offset);
}

/** `indexes` must ascend. */
export function atIndexes(column: SQLWrapper, indexes: number[]): SQL {
  const [first = 0, last = -1] = [indexes[0], indexes.at(-1)];
  return last - first + 1 === indexes.length ? sql`${column} BETWEEN ${first} AND ${last}` : among(column, indexes);
}

/** The longest run of `candidates` whose text can be held in memory at once, and what it took to find it. */
export async function fitInMemory(
  workspace: Workspace,
  candidates: number[],
): Promise<{ indexes: number[]; bytes: number; queries: number }> {
  for (let indexes = candidates, queries = 1; ; queries++) {
    const [{ bytes } = { bytes: 0 }] = await select<{ bytes: number }>(
      workspace,
      sql`SELECT total(octet_length(entry)) + total(octet_length(detail))
          + (SELECT total(octet_length(content)) FROM thought_records WHERE ${atIndexes(sql`log_index`, indexes)}) AS bytes
        FROM ledger WHERE ${atIndexes(sql`idx`, indexes)}`,
    );
    if (bytes <= PAGE_BYTES || indexes.length === 1) return { indexes, bytes, queries };
    indexes = indexes.slice(0, Math.ceil((0.9 * indexes.length * PAGE_BYTES) / bytes - 1) || 1);
  }
}

/** A damaged entry reads as empty, and then fails its checks. */
export function parseEntry(text: string): Partial<Entry> {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

export async function ledgerSize({ db }: Workspace): Promise<number> {
  const row = await db
    .select({ last: max(ledger.idx) })
    .from(ledger)
    .get();
  return (row?.last ?? -1) + 1;
}

/** SQL for the id of the latest record that replaces the one with `recordId`. */
export function supersededBy(recordId: SQLWrapper): SQL<string | null> {
  return sql`(SELECT later.entry ->> 'id' FROM ledger later WHERE later.supersedes = ${recordId} ORDER BY later.idx DESC LIMIT 1)`;
}

// Reads history by range and by index. A line is an entry with its text.

import type { SQL, SQLWrapper } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { Entry } from "../model/registry.ts";
import { among, select, selectOne } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { isObject } from "../proof/json.ts";
import { HISTORY_SIZE } from "./sql.ts";

export const PAGE_ENTRIES = 5000;
const PAGE_BYTES = 4_000_000;

export interface StoredEntry {
  index: number;
  /** The bytes that the log signs. */
  entry: string;
  mac: string;
}

export interface StoredLine extends Omit<StoredEntry, "mac"> {
  detail: string | null;
  content: string | null;
  /** Where there is no text: the index of the redaction that erased it. */
  redacted_by: number | null;
  /** For a thought: the id of the latest record that replaces it. */
  superseded_by: string | null;
  /** Whose token its actor is. Only the reads that are for people have this. */
  actor_owner?: string | null;
}

/** The ledger as `l`, with each thought's record as `t`. */
export const LINES = sql`ledger l LEFT JOIN thought_records t ON t.log_index = l.idx`;
export const LINE_BYTES = sql`octet_length(l.entry) + coalesce(octet_length(l.detail), 0) + coalesce(octet_length(t.content), 0)`;
export const ENTRY_COLUMNS = sql`idx AS "index", entry, mac`;

const REDACTED_BY = sql`iif(l.detail IS NULL AND t.content IS NULL, (SELECT min(idx) FROM ledger WHERE redacts = l.idx), NULL)`;

export function supersededBy(recordId: SQLWrapper): SQL<string | null> {
  return sql`(SELECT later.entry ->> 'id' FROM ledger later WHERE later.supersedes = ${recordId} ORDER BY later.idx DESC LIMIT 1)`;
}

export function selectLines(where: SQL, { withOwner = false } = {}): SQL {
  const owner = withOwner
    ? sql`(SELECT owner FROM main.tokens WHERE name = l.entry ->> 'actor') AS actor_owner,`
    : undefined;
  return sql`SELECT ${owner} l.idx AS "index", l.entry, l.detail, t.content, ${REDACTED_BY} AS redacted_by,
    ${supersededBy(sql`t.id`)} AS superseded_by FROM ${LINES} WHERE ${where} ORDER BY l.idx`;
}

/** Consecutive indexes are asked for as a range, which SQLite reads faster than a list. */
export function atIndexes(column: SQLWrapper, indexes: number[]): SQL {
  const [first = 0] = indexes;
  const isRange = indexes.every((index, position) => index === first + position);
  return isRange ? sql`${column} BETWEEN ${first} AND ${first + indexes.length - 1}` : among(column, indexes);
}

export async function historySize(workspace: Workspace): Promise<number> {
  return (await selectOne<{ size: number }>(workspace, sql`SELECT ${HISTORY_SIZE} AS size`)).size;
}

/** As many indexes from `from`, and below `to`, as one page may have. */
export function indexRange(from: number, to: number): number[] {
  return Array.from({ length: Math.min(to - from, PAGE_ENTRIES) }, (_, offset) => from + offset);
}

/** The longest prefix of `candidates` whose text can be held in memory at once, and what it took to find it. */
export async function fitInMemory(
  workspace: Workspace,
  candidates: number[],
): Promise<{ indexes: number[]; bytes: number; queries: number }> {
  for (let indexes = candidates, queries = 1; ; queries++) {
    const { bytes } = await selectOne<{ bytes: number }>(
      workspace,
      sql`SELECT total(octet_length(entry)) + total(octet_length(detail))
          + (SELECT total(octet_length(content)) FROM thought_records WHERE ${atIndexes(sql`log_index`, indexes)}) AS bytes
        FROM ledger WHERE ${atIndexes(sql`idx`, indexes)}`,
    );
    if (bytes <= PAGE_BYTES || indexes.length === 1) return { indexes, bytes, queries };
    indexes = indexes.slice(0, Math.ceil((0.9 * indexes.length * PAGE_BYTES) / bytes - 1) || 1);
  }
}

/** In ledger order. An index that has no entry, or that the scope hides, gives none. */
export function readLines(workspace: Workspace, indexes: number[]): Promise<StoredLine[]> {
  return select(workspace, selectLines(atIndexes(sql`l.idx`, indexes)));
}

export async function readEntry<Expected extends Entry = Entry>(
  workspace: Workspace,
  index: number,
): Promise<Expected | undefined> {
  const stored = await readStoredEntry(workspace, index);
  return stored && (JSON.parse(stored.entry) as Expected);
}

export async function readStoredEntry(workspace: Workspace, index: number): Promise<StoredEntry | undefined> {
  return (await select<StoredEntry>(workspace, sql`SELECT ${ENTRY_COLUMNS} FROM ledger WHERE idx = ${index}`))[0];
}

/** The entries from the index `from` on. Any below index 0, which is damage, come first so that the log notices them. */
export function readEntriesFrom(workspace: Workspace, from: number, limit: number): Promise<StoredEntry[]> {
  return select(
    workspace,
    sql`SELECT ${ENTRY_COLUMNS} FROM ledger WHERE idx < 0
      UNION ALL SELECT ${ENTRY_COLUMNS} FROM ledger WHERE idx >= ${from} ORDER BY "index" LIMIT ${limit}`,
  );
}

/** The indexes from `from`, and below `to`, that have neither text nor a redaction. Many entries never had text. */
export async function findWithoutText(workspace: Workspace, from: number, to: number): Promise<Set<number>> {
  const blanks = await select<{ idx: number }>(
    workspace,
    sql`SELECT l.idx FROM ${LINES} WHERE l.idx >= ${from} AND l.idx < ${to}
      AND l.detail IS NULL AND t.content IS NULL AND ${REDACTED_BY} IS NULL`,
  );
  return new Set(blanks.map(({ idx }) => idx));
}

/** The first redaction of each of these entries that has one. */
export function readRedactions(workspace: Workspace, indexes: number[]): Promise<StoredEntry[]> {
  return select(
    workspace,
    sql`SELECT ${ENTRY_COLUMNS} FROM ledger WHERE idx IN (
      SELECT (SELECT min(idx) FROM ledger WHERE redacts = erased.value) FROM json_each(${JSON.stringify(indexes)}) erased)`,
  );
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

/** A damaged detail reads as empty, so that it is still served and verifiers can report it. */
export function parseDetail(detail: string | null): Record<string, unknown> | null {
  try {
    return JSON.parse(detail ?? "null");
  } catch {
    return {};
  }
}

/** The text fields of a line as exports, proofs and history show them: null where redacted, absent where unbound. */
export function textOf(
  line: Pick<StoredLine, "content" | "detail">,
  entry: Entry,
): { content?: string | null; detail?: Record<string, unknown> | null } {
  return {
    ...((entry.kind === "thought" || line.content !== null) && { content: line.content }),
    ...((entry.detail_hash !== undefined || line.detail !== null) && { detail: parseDetail(line.detail) }),
  };
}

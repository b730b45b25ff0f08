// Checks a page of the ledger: each entry against the log, each text against its entry, each record against both.
import { sql } from "drizzle-orm";
import type { Entry, EntryOf } from "../../schema/entries.ts";
import type { ThoughtRecord } from "../../schema/trail.ts";
import { statement } from "../database.ts";
import type { Env } from "../env.ts";
import { atIndexes, LEDGER_WITH_RECORDS, LINE_COLUMNS } from "../ledger/read.ts";
import { askLog, leafAt } from "../log/client.ts";
import { isObject } from "../proof/evidence.ts";
import { GENESIS_HASH, recordHash, sameBytes, sha256Hex } from "../proof/hash.ts";
import { ENTRY_VERSION } from "../proof/line.ts";
import { leafHash } from "../proof/merkle.ts";
import type { Report } from "./report.ts";

const RECORD_FIELDS = [
  "id",
  "type",
  "task_id",
  "agent_id",
  "actor",
  "session_id",
  "timestamp",
  "prev_hash",
  "hash",
] as const;

type RecordRow = Pick<ThoughtRecord, (typeof RECORD_FIELDS)[number]>;

type Row = [
  index: number,
  entry: string,
  detail: string | null,
  content: string | null,
  redactedBy: number | null,
  /** Null: there is no record row. 1: it says what the entry says. Otherwise the row, as JSON. */
  record: null | 1 | string,
  /** The record's `prev_hash` is the stored hash of the record before it. */
  linked: number,
];

// Rows are compared with entries inside SQLite, because sending both doubles the time of a run.
const RECORD_COLUMNS = sql.raw(`
  iif(t.log_index IS NULL, NULL, iif(${RECORD_FIELDS.map((field) => `t.${field} IS l.entry ->> '${field}'`).join(" AND ")},
    1, json_object(${RECORD_FIELDS.map((field) => `'${field}', CAST(t.${field} AS TEXT)`).join(", ")}))),
  t.prev_hash IS coalesce((SELECT hash FROM thought_records
    WHERE task_id = t.task_id AND log_index < t.log_index ORDER BY log_index DESC LIMIT 1), '${GENESIS_HASH}')`);

export type IndexedEntry = Entry & { idx: number };

export interface PageFindings {
  /** The entries that are not thoughts, for the checks of their rows. */
  changes: IndexedEntry[];
  sessionIds: Set<string>;
  /** Where the ledger and the log differ. */
  diverged: number[];
}

export function parseEntry(text: string): Partial<Entry> {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

async function recordFault(
  row: Row,
  record: RecordRow,
  entry: Partial<Entry>,
  isSigned: boolean,
): Promise<string | undefined> {
  const [, , , content, redactedBy, stored, linked] = row;
  if (content === null && redactedBy === null) return "Its content is missing, and no redaction names it.";
  if (content !== null && (await recordHash({ ...record, content })) !== record.hash)
    return "Its hash does not recompute.";
  if (!linked) return "Its prev_hash is not the hash of the record before it.";
  if (entry.kind !== "thought") return "The ledger has no entry for it.";
  if (stored !== 1) {
    const fields = RECORD_FIELDS.filter((field) => record[field] !== (entry as EntryOf<"thought">)[field]);
    return `It disagrees with its ledger entry about ${fields.join(", ") || "a field's type"}.`;
  }
  return isSigned ? undefined : "Its ledger entry is not the one that was signed.";
}

async function detailFault([, , detail, , redactedBy]: Row, entry: Partial<Entry>): Promise<string | undefined> {
  if (entry.detail_hash === undefined) return detail === null ? undefined : "has a detail that nothing binds";
  if (detail === null) return redactedBy === null ? "has lost its detail, and no redaction names it" : undefined;
  return (await sha256Hex(detail)) === entry.detail_hash ? undefined : "has a detail that was changed";
}

function reportMissing(report: Report, indexes: number[]): void {
  const [index] = indexes;
  if (index === undefined) return;
  const message =
    indexes.length === 1
      ? `Ledger entry ${index} is missing.`
      : `${indexes.length} ledger entries are missing, from ${index} to ${indexes.at(-1)}.`;
  report.problem({ index, message });
}

export async function checkEntries(env: Env, report: Report, indexes: number[]): Promise<PageFindings> {
  const query = sql`SELECT ${LINE_COLUMNS}, ${RECORD_COLUMNS} FROM ${LEDGER_WITH_RECORDS}
    WHERE ${atIndexes(sql`l.idx`, indexes)} ORDER BY l.idx`;
  const [rows, leaves] = await Promise.all([
    statement(env, query).raw<Row>(),
    askLog(env, (log) => log.leaves(indexes)),
  ]);
  const findings: PageFindings = { changes: [], sessionIds: new Set(), diverged: [] };
  const missing: number[] = [];

  for (const [position, index] of indexes.entries()) {
    const row = rows[position - missing.length];
    if (row?.[0] !== index) {
      missing.push(index);
      findings.diverged.push(index);
      continue;
    }
    const [, text, detail, content, redactedBy, stored] = row;
    const entry = parseEntry(text);
    const problem = (message: string): void => report.problem({ index, task_id: entry.task_id, message });
    const isSigned = sameBytes(await leafHash(String(text)), leafAt(leaves, position));
    if (!isSigned) {
      findings.diverged.push(index);
      problem(`Ledger entry ${index} is not the one that was signed.`);
    } else if (entry.v !== ENTRY_VERSION) {
      problem(`Ledger entry ${index} has a version that this release does not know.`);
    }
    const badDetail = (detail !== null || entry.detail_hash !== undefined) && (await detailFault(row, entry));
    if (badDetail) problem(`Ledger entry ${index} (${entry.kind}) ${badDetail}.`);

    const record = (typeof stored === "string" ? JSON.parse(stored) : stored && entry) as RecordRow | null;
    const isOwnRecord = entry.kind === "thought" && record?.id === entry.id;
    if (record) {
      const fault = await recordFault(row, record, entry, isSigned);
      const task_id = (isOwnRecord ? entry.task_id : undefined) ?? record.task_id;
      report.record({ id: record.id, task_id, index, redacted: content === null && redactedBy !== null, fault });
    }
    if (entry.kind !== "thought") findings.changes.push({ ...(entry as Entry), idx: index });
    else if (entry.session_id) findings.sessionIds.add(entry.session_id);
    if (entry.kind === "thought" && !isOwnRecord) {
      const message = `Record ${entry.id} of task ${entry.task_id} is missing from its place at index ${index}.`;
      report.problem({ index, task_id: entry.task_id, record_id: entry.id, message });
    }
  }
  reportMissing(report, missing);
  return findings;
}

// Checks that each subject's row is the fold of its entries, and that no row stands without any.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { Problem } from "../../../schema/log.ts";
import { REDACTED } from "../../../schema/vocabulary.ts";
import type { StoredChange } from "../../ledger/changes.ts";
import { readChanges, selectChanges } from "../../ledger/changes.ts";
import { detailField, parseEntry } from "../../ledger/read.ts";
import type { RowSubject } from "../../ledger/rows.ts";
import { LAST_INDEX, ROWS } from "../../ledger/rows.ts";
import { rulesOf } from "../../model/kind.ts";
import type { Entry, KindName } from "../../model/registry.ts";
import { fold, isKnownKind, kindsOf, subjectOf } from "../../model/registry.ts";
import type { States, Subject } from "../../model/subjects.ts";
import { SUBJECT_KEYS } from "../../model/subjects.ts";
import { among } from "../../platform/database.ts";
import { NOTHING_TO_READ, type Reading } from "../../platform/reading.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { Check } from "./check.ts";
import type { IndexedEntry } from "./entries.ts";
import type { Report } from "./report.ts";

export const MAX_STRAYS = 10_000;

/** As stored: JSON columns stay text, since a damaged one might not parse. */
type StoredRow = Record<string, unknown> & { log_index: number };

const ROW_SUBJECTS = (Object.keys(ROWS) as Subject[]).filter(
  (subject): subject is RowSubject => subject in ROWS && !!ROWS[subject],
);

/** Long text stays in D1: SQLite compares each of these with the detail that its `_seq` column names. */
const PROSE_COLUMNS: Partial<Record<RowSubject, string[]>> = { task: ["title", "description"] };

/** What a message calls the row after an entry of these kinds. */
const ROW_NOUNS: Partial<Record<KindName, string>> = { "session.sealed": "seal", "token.revoked": "revocation" };

function proseAgrees(column: string): SQL {
  return sql`r.${sql.raw(column)} COLLATE BINARY IS (SELECT iif(detail IS NULL, ${REDACTED}, ${detailField(sql`detail`, column)})
    FROM ledger WHERE task_id = r.id AND task_seq = r.${sql.raw(column)}_seq) AS ${sql.raw(column)}`;
}

function selectRows(subject: RowSubject, keys: string[]): SQL {
  const { table, key, columns } = ROWS[subject];
  const selected = Object.keys(columns).map((column) =>
    PROSE_COLUMNS[subject]?.includes(column) ? proseAgrees(column) : sql.identifier(column),
  );
  return sql`SELECT ${sql.join(selected, sql`, `)} FROM ${table} r WHERE ${among(sql.identifier(key.name), keys)}`;
}

/** A subject's state, and the last entry that went into it. */
interface Fold {
  state: States[RowSubject] | undefined;
  index: number;
  entry: Entry;
}

/** Rules 1 closed a session without an entry, at a time that nothing else recorded. */
function wasClosedUnrecorded(column: string, row: StoredRow, { entry }: Fold): boolean {
  return column === "closed_at" && rulesOf(entry) === 1 && typeof row.closed_at === "string";
}

function differingColumns(subject: RowSubject, row: StoredRow, folded: Fold): string[] {
  return Object.keys(ROWS[subject].columns).filter((column) => {
    if (PROSE_COLUMNS[subject]?.includes(column)) return !row[column];
    const value: unknown = Reflect.get(folded.state ?? {}, column);
    const expected = typeof value === "object" && value !== null ? JSON.stringify(value) : value;
    return row[column] !== expected && !wasClosedUnrecorded(column, row, folded);
  });
}

/** What is wrong with the row of the subject `key`. */
export interface RowFinding {
  key: string;
  problem: Problem;
}

function finding(subject: RowSubject, key: string, index: number, message: string): RowFinding {
  return { key, problem: { index, task_id: subject === "task" ? key : undefined, message } };
}

function reportAll(report: Report, findings: RowFinding[]): void {
  for (const { problem } of findings) report.problem(problem);
}

interface Comparison {
  findings: RowFinding[];
  /** The indexes of each subject's latest entry of each kind. In a session, no entry replaces another. */
  inForce: Map<string, number[]>;
}

type Snapshot = [stored: StoredRow[], firstPage: StoredChange[], end: [{ size: number }]];

export function rowComparison(workspace: Workspace, subject: RowSubject, keys: string[]): Reading<Comparison> {
  return {
    // These are one snapshot, and later pages stop at its size, so a writer cannot cause a false alarm.
    queries: [selectRows(subject, keys), selectChanges(subject, keys), sql`SELECT ${LAST_INDEX} + 1 AS size`],
    finish: (snapshot) => compareRows(workspace, subject, keys, snapshot as Snapshot),
  };
}

async function compareRows(
  workspace: Workspace,
  subject: RowSubject,
  keys: string[],
  [stored, firstPage, [{ size }]]: Snapshot,
): Promise<Comparison> {
  const rows = new Map(stored.map((row) => [row[ROWS[subject].key.name], row]));
  const folds = new Map<string, Fold>();
  const latest = new Map<string, Map<KindName | number, number>>();
  const findings: RowFinding[] = [];

  for await (const { idx: index, key, entry: text } of readChanges(workspace, subject, keys, size, firstPage)) {
    const entry = parseEntry(text) as Entry;
    latest.set(key, (latest.get(key) ?? new Map()).set(subject === "session" ? index : entry.kind, index));
    try {
      folds.set(key, { state: fold(folds.get(key)?.state, entry, { index }), index, entry });
    } catch {
      findings.push(finding(subject, key, index, `Ledger entry ${index} is malformed.`));
    }
  }

  for (const [key, folded] of folds) {
    const { state, index, entry } = folded;
    const row = rows.get(key);
    if (state && !row)
      findings.push(finding(subject, key, state.log_index, `The row of ${subject} ${key} is missing.`));
    if (row && !state)
      findings.push(
        finding(subject, key, row.log_index, `The entry that began ${subject} ${key} is missing or was changed.`),
      );
    const columns = state && row ? differingColumns(subject, row, folded) : [];
    if (columns.length === 0) continue;
    const message = `The ${ROW_NOUNS[entry.kind] ?? "row"} of ${subject} ${key} disagrees with its ledger entries about ${columns.join(", ")}.`;
    findings.push(finding(subject, key, index, message));
  }
  return { findings, inForce: new Map([...latest].map(([key, kinds]) => [key, [...kinds.values()]])) };
}

export function rowsCheck({ workspace, report }: Check, subject: RowSubject, keys: string[]): Reading {
  if (keys.length === 0) return NOTHING_TO_READ;
  const { queries, finish } = rowComparison(workspace, subject, keys);
  return { queries, finish: async (results) => reportAll(report, (await finish(results)).findings) };
}

/** For the row of every subject that one of `changes` begins. */
export function begunRowsChecks(check: Check, changes: IndexedEntry[]): Reading[] {
  const begun = changes.filter((entry) => isKnownKind(entry.kind) && begins(entry)).map(subjectOf);
  return ROW_SUBJECTS.map((subject) => {
    const keys = begun.flatMap((named) => (named.subject === subject ? (named.key ?? []) : []));
    return rowsCheck(check, subject, keys);
  });
}

/** An entry begins its subject if it can be folded into nothing. */
function begins(entry: IndexedEntry): boolean {
  try {
    return fold(undefined, entry, { index: entry.idx }) !== undefined;
  } catch {
    return true;
  }
}

/** Finds the rows `r` in `scope` whose `log_index` is not that of an entry about them. */
export function strayRows(scope: SQL, subjects: RowSubject[]): Reading<RowFinding[]> {
  const queries = subjects.map((subject) => {
    const { table, key } = ROWS[subject];
    const name = sql`r.${sql.identifier(key.name)}`;
    return sql`SELECT r.log_index AS "index", ${name} AS name FROM ${table} r WHERE ${scope} AND NOT EXISTS (
      SELECT 1 FROM ledger l WHERE l.idx = r.log_index AND ${among(sql`l.kind`, kindsOf(subject))}
        AND l.entry ->> ${SUBJECT_KEYS[subject]} = ${name} COLLATE BINARY) LIMIT ${MAX_STRAYS}`;
  });
  const finish = (results: unknown[][]): RowFinding[] =>
    subjects.flatMap((subject, position) =>
      (results[position] as { index: number; name: string }[]).map(({ index, name }) =>
        finding(subject, name, index, `The row of ${subject} ${name} has no ledger entry.`),
      ),
    );
  return { queries, finish };
}

export function strayRowsCheck(report: Report, scope: SQL, subjects: RowSubject[] = ROW_SUBJECTS): Reading {
  const { queries, finish } = strayRows(scope, subjects);
  return { queries, finish: async (results) => reportAll(report, await finish(results)) };
}

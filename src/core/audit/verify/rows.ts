// Checks that each subject's row is the fold of its entries, and that no row stands without any.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { Problem } from "../../../schema/log.ts";
import { REDACTED } from "../../../schema/vocabulary.ts";
import { readChanges } from "../../history/changes.ts";
import { parseEntry } from "../../history/lines.ts";
import { HISTORY_SIZE, isEntryAbout, proseAt } from "../../history/sql.ts";
import type { IndexRange } from "../../history/storage.ts";
import { MAX_STRAYS } from "../../history/storage.ts";
import type { RowSubject } from "../../ledger/rows.ts";
import { ROWS } from "../../ledger/rows.ts";
import { rulesOf } from "../../model/kind.ts";
import type { Entry, KindName } from "../../model/registry.ts";
import { fold, isKnownKind, kindsOf, subjectOf } from "../../model/registry.ts";
import type { States, Subject } from "../../model/subjects.ts";
import { SUBJECT_KEYS } from "../../model/subjects.ts";
import { among, selectAll } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { IndexedEntry } from "./page-findings.ts";

/** As stored: JSON columns stay text, since a damaged one might not parse. */
type RawRow = Record<string, unknown> & { log_index: number };

const ROW_SUBJECTS = (Object.keys(ROWS) as Subject[]).filter(
  (subject): subject is RowSubject => subject in ROWS && !!ROWS[subject],
);

/** Long text stays in D1: SQLite compares each of these with the detail that its `_seq` column names. */
const PROSE_COLUMNS: Partial<Record<RowSubject, string[]>> = { task: ["title", "description"] };

/** What a message calls the row after an entry of these kinds. */
const ROW_NOUNS: Partial<Record<KindName, string>> = { "session.sealed": "seal", "token.revoked": "revocation" };

function proseAgrees(column: string): SQL {
  const name = sql.raw(column);
  return sql`r.${name} COLLATE BINARY IS ${proseAt(sql`r.id`, sql`r.${name}_seq`, column, REDACTED)} AS ${name}`;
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
  /** Those of its first entry. */
  firstRules: number;
}

/** Rules 1 closed a session without an entry, at a time that nothing else recorded. */
function wasClosedUnrecorded(column: string, row: RawRow, { entry }: Fold): boolean {
  return column === "closed_at" && rulesOf(entry) === 1 && typeof row.closed_at === "string";
}

/** Rules 3 began to store these. Where they are not stored, readers work them out from the entries. */
function wasNeverStored(column: string, row: RawRow, { firstRules }: Fold): boolean {
  return ["attempts", "started_at", "finished_at"].includes(column) && firstRules < 3 && row[column] === null;
}

function differingColumns(subject: RowSubject, row: RawRow, folded: Fold): string[] {
  return Object.keys(ROWS[subject].columns).filter((column) => {
    if (PROSE_COLUMNS[subject]?.includes(column)) return !row[column];
    const value: unknown = Reflect.get(folded.state ?? {}, column);
    const expected = typeof value === "object" && value !== null ? JSON.stringify(value) : value;
    return (
      row[column] !== expected && !wasClosedUnrecorded(column, row, folded) && !wasNeverStored(column, row, folded)
    );
  });
}

/** What is wrong with the row of the subject `key`. */
export type RowFinding = Problem & { subject: RowSubject; key: string };

function finding(subject: RowSubject, key: string, index: number, message: string): RowFinding {
  return { subject, key, index, task_id: subject === "task" ? key : undefined, message };
}

type Stray = { index: number; name: string };

/** The rows `r` whose `log_index` is not that of an entry about them. `isWanted` gets the column of their key. */
function selectStrays(subject: RowSubject, isWanted: (key: SQL) => SQL): SQL {
  const { table, key } = ROWS[subject];
  const name = sql`r.${sql.identifier(key.name)}`;
  return sql`SELECT r.log_index AS "index", ${name} AS name FROM ${table} r WHERE ${isWanted(name)}
    AND NOT ${isEntryAbout(sql`r.log_index`, kindsOf(subject), SUBJECT_KEYS[subject], name)} LIMIT ${MAX_STRAYS}`;
}

function strayFindings(subject: RowSubject, strays: Stray[] = []): RowFinding[] {
  return strays.map(({ index, name }) =>
    finding(subject, name, index, `The row of ${subject} ${name} has no ledger entry.`),
  );
}

/** Sees each entry that is folded, with the state that it leaves. */
export type FoldObserver = (key: string, entry: Entry, index: number, after: States[RowSubject] | undefined) => void;

/** Compares each row with the fold of its entries. `withStrays` also names a row whose `log_index` is no entry of its own. */
export async function checkRows(
  workspace: Workspace,
  subject: RowSubject,
  keys: string[],
  { observe, withStrays = true }: { observe?: FoldObserver; withStrays?: boolean } = {},
): Promise<RowFinding[]> {
  if (keys.length === 0) return [];
  // Entries are read only up to the size that the ledger had with these rows, so a writer cannot cause a false alarm.
  const [stored, [ledger], strays] = await selectAll<[RawRow, { size: number }, Stray]>(workspace, [
    selectRows(subject, keys),
    sql`SELECT ${HISTORY_SIZE} AS size`,
    selectStrays(subject, (name) => among(name, withStrays ? keys : [])),
  ]);
  const rows = new Map(stored.map((row) => [row[ROWS[subject].key.name], row]));
  const folds = new Map<string, Fold>();
  const findings: RowFinding[] = [];

  for await (const { index, key, entry: text } of readChanges(workspace, subject, keys, ledger?.size)) {
    const entry = parseEntry(text) as Entry;
    try {
      const { state, firstRules = rulesOf(entry) } = folds.get(key) ?? {};
      folds.set(key, { state: fold(state, entry, { index }), index, entry, firstRules });
    } catch {
      findings.push(finding(subject, key, index, `Ledger entry ${index} is malformed.`));
    }
    observe?.(key, entry, index, folds.get(key)?.state);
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
  return [...findings, ...strayFindings(subject, strays)];
}

/** An entry creates its subject if its fold gives a state where there was none. */
function createsSubject({ entry, index }: IndexedEntry): boolean {
  try {
    return isKnownKind(entry.kind) && fold(undefined, entry as Entry, { index }) !== undefined;
  } catch {
    return true;
  }
}

/** Compares the row of every subject that one of `changes` creates. */
export async function compareCreatedRows(workspace: Workspace, changes: IndexedEntry[]): Promise<RowFinding[]> {
  const created = changes.filter(createsSubject).map(({ entry }) => subjectOf(entry as Entry));
  const findings: RowFinding[] = [];
  for (const subject of ROW_SUBJECTS) {
    const keys = created.flatMap((named) => (named.subject === subject ? (named.key ?? []) : []));
    findings.push(...(await checkRows(workspace, subject, keys, { withStrays: false })));
  }
  return findings;
}

export function selectStraysIn(subject: RowSubject, { from, below }: IndexRange): SQL {
  return selectStrays(subject, () => sql`r.log_index >= ${from} AND r.log_index < ${below}`);
}

/** Rows of any subject whose `log_index` is in the range, and is not that of an entry about them. */
export async function findStrayRows(workspace: Workspace, range: IndexRange): Promise<RowFinding[]> {
  const queries = ROW_SUBJECTS.map((subject) => selectStraysIn(subject, range));
  const strays = await selectAll<Stray[]>(workspace, queries);
  return ROW_SUBJECTS.flatMap((subject, position) => strayFindings(subject, strays[position]));
}

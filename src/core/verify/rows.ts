// Checks that task, session and token rows and ledger entries account for each other.
// Each comparison is one statement, and so one snapshot: a writer cannot cause a false alarm.
import { getTableColumns, type SQL, sql } from "drizzle-orm";
import type { Entry } from "../../schema/entries.ts";
import { ledger } from "../../schema/tables.ts";
import { among, select, selectAll } from "../database.ts";
import type { Env } from "../env.ts";
import { LEDGER_WITH_RECORDS } from "../ledger/read.ts";
import { readSessionTrees } from "../sessions/queries.ts";
import type { IndexedEntry } from "./entries.ts";
import type { Report } from "./report.ts";

const MAX_STRAYS = 10_000;

export type Table = "tasks" | "sessions" | "tokens";

/** Which columns an entry of one kind sets, as column: entry field. */
interface Imprint {
  kind: Entry["kind"];
  table: Table;
  noun: string;
  key: [column: string, field: string];
  /** The column that names the entry. Where it is null, all of `columns` must be. */
  index: string;
  columns: Record<string, string>;
}

const TASK = { table: "tasks", key: ["id", "task_id"] } satisfies Partial<Imprint>;
const SESSION = { table: "sessions", key: ["id", "session_id"] } satisfies Partial<Imprint>;
const TOKEN = { table: "tokens", key: ["name", "name"] } satisfies Partial<Imprint>;

const IMPRINTS: Imprint[] = [
  { ...TASK, kind: "task.created", noun: "row of task", index: "log_index", columns: { created_at: "at" } },
  {
    ...SESSION,
    kind: "session.started",
    noun: "row of session",
    index: "log_index",
    columns: { task_id: "for_task", actor: "actor", started_at: "at" },
  },
  {
    ...SESSION,
    kind: "session.sealed",
    noun: "seal of session",
    index: "seal_index",
    columns: { root: "root", record_count: "record_count", finalized_at: "at" },
  },
  {
    ...TOKEN,
    kind: "token.created",
    noun: "row of token",
    index: "log_index",
    columns: { role: "role", token_hash: "token_hash", expires_at: "expires_at", created_at: "at" },
  },
  {
    ...TOKEN,
    kind: "token.revoked",
    noun: "revocation of token",
    index: "revoke_index",
    columns: { revoked_at: "at" },
  },
];

type Finding = { index: number; name: string };

function isImprintOf({ key: [column, field], index }: Imprint): SQL {
  return sql.raw(`r.${column} COLLATE BINARY = l.entry ->> '${field}' AND r.${index} = l.idx`);
}

function entriesWithoutRow(imprint: Imprint, indexes: number[]): SQL {
  const agrees = Object.entries(imprint.columns).map(
    ([column, field]) => `r.${column} COLLATE BINARY IS l.entry ->> '${field}'`,
  );
  return sql`SELECT l.idx AS "index", l.entry ->> ${imprint.key[1]} AS name FROM ledger l WHERE ${among(sql`l.idx`, indexes)}
    AND NOT EXISTS (SELECT 1 FROM ${sql.raw(imprint.table)} r WHERE ${isImprintOf(imprint)} AND ${sql.raw(agrees.join(" AND "))})`;
}

function rowsWithoutEntry(imprint: Imprint, scope: SQL): SQL {
  const { table, key, index, columns, kind } = imprint;
  const isSet = [index, ...Object.keys(columns)].map((column) => `r.${column} IS NOT NULL`).join(" OR ");
  return sql`SELECT r.log_index AS "index", r.${sql.raw(key[0])} AS name FROM ${sql.raw(table)} r
    WHERE ${scope} AND (${sql.raw(isSet)})
    AND NOT EXISTS (SELECT 1 FROM ledger l WHERE ${isImprintOf(imprint)} AND l.kind = ${kind}) LIMIT ${MAX_STRAYS}`;
}

/** Whoever can write to D1 can also swap a computed column for a plain one, to hide an entry from look-ups. */
function entriesWithFalseColumns(indexes: number[]): SQL {
  const differs = Object.values(getTableColumns(ledger)).flatMap((column) =>
    column.generated ? sql`${column} IS NOT ${column.generated.as}` : [],
  );
  return sql`SELECT idx AS "index" FROM ${ledger} WHERE ${among(ledger.idx, indexes)} AND (${sql.join(differs, sql` OR `)})`;
}

function indexesOf(changes: IndexedEntry[], kind: Entry["kind"]): number[] {
  return changes.filter((entry) => entry.kind === kind).map(({ idx }) => idx);
}

/** `scopes` says which rows of each table, as `r`, must have an entry. */
export async function checkRows(
  env: Env,
  report: Report,
  changes: IndexedEntry[],
  scopes: Partial<Record<Table, SQL>>,
): Promise<void> {
  const checks: { query: SQL; describe(finding: Finding): string; isOfTask: boolean }[] = [];
  if (changes.length > 0) {
    const describe = ({ index }: Finding): string => `The lookup columns of ledger entry ${index} do not match it.`;
    checks.push({ query: entriesWithFalseColumns(changes.map(({ idx }) => idx)), describe, isOfTask: false });
  }
  for (const imprint of IMPRINTS) {
    const { noun, table, kind } = imprint;
    const [indexes, scope, isOfTask] = [indexesOf(changes, kind), scopes[table], table === "tasks"];
    if (indexes.length > 0) {
      const describe = ({ name, index }: Finding): string =>
        `The ${noun} ${name} is missing, or disagrees with ledger entry ${index}.`;
      checks.push({ query: entriesWithoutRow(imprint, indexes), describe, isOfTask });
    }
    if (scope) {
      checks.push({
        query: rowsWithoutEntry(imprint, scope),
        describe: ({ name }) => `The ${noun} ${name} has no ledger entry.`,
        isOfTask,
      });
    }
  }
  const results =
    checks.length === 0
      ? []
      : await selectAll<Finding[]>(
          env,
          checks.map(({ query }) => query),
        );
  for (const [position, { describe, isOfTask }] of checks.entries()) {
    for (const finding of results[position] ?? []) {
      report.problem({
        index: finding.index,
        task_id: isOfTask ? finding.name : undefined,
        message: describe(finding),
      });
    }
  }
}

/** Finds records, among the rows `r` in `scope`, that stand where the ledger has no entry that `isTheirs`. */
export async function checkStrayRecords(
  env: Env,
  report: Report,
  scope: SQL,
  isTheirs: SQL = sql`TRUE`,
): Promise<void> {
  const strays = await select<{ id: string; task_id: string; index: number }>(
    env,
    sql`SELECT id, task_id, log_index AS "index" FROM thought_records r
      WHERE ${scope} AND NOT EXISTS (SELECT 1 FROM ledger l WHERE l.idx = r.log_index AND ${isTheirs}) LIMIT ${MAX_STRAYS}`,
  );
  for (const stray of strays) report.record({ ...stray, fault: "The ledger has no entry for it." });
}

export async function checkRedactions(env: Env, report: Report, changes: IndexedEntry[]): Promise<void> {
  const targets = changes.flatMap((entry) => (entry.kind === "redaction" ? entry.index : []));
  if (targets.length === 0) return;
  const restored = await select<{ index: number; task_id: string | null }>(
    env,
    sql`SELECT l.idx AS "index", l.task_id FROM ${LEDGER_WITH_RECORDS}
      WHERE ${among(sql`l.idx`, targets)} AND (l.detail IS NOT NULL OR t.content IS NOT NULL)`,
  );
  for (const { index, task_id } of restored) {
    report.problem({
      index,
      task_id: task_id ?? undefined,
      message: `Ledger entry ${index} was redacted, but has text again.`,
    });
  }
}

export async function checkSeals(env: Env, report: Report, changes: IndexedEntry[]): Promise<void> {
  const seals = changes.filter((entry) => entry.kind === "session.sealed");
  const trees = await readSessionTrees(
    env,
    seals.map(({ session_id }) => session_id),
  );
  for (const { idx, session_id, root, record_count } of seals) {
    const tree = trees.get(session_id);
    if (tree?.size === record_count && (await tree.root()) === root) continue;
    report.problem({ index: idx, message: `The seal of session ${session_id} does not match its records.` });
  }
}

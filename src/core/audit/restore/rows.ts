// Folds a batch of entries into rows. It knows subjects only through ROWS, so a new kind or column needs nothing here.

import type { Column, SQL } from "drizzle-orm";
import { getTableName, sql } from "drizzle-orm";
import { thoughtRecords } from "../../../schema/tables.ts";
import type { RowSubject } from "../../ledger/rows.ts";
import { ROWS } from "../../ledger/rows.ts";
import { type LiftedTriggers, liftTriggers } from "../../ledger/triggers.ts";
import type { Prose } from "../../model/kind.ts";
import type { Entry } from "../../model/registry.ts";
import { fold, isChange, subjectOf } from "../../model/registry.ts";
import type { States, Subject } from "../../model/subjects.ts";
import { among, packValues, select } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";

/** A small entry can change a row that holds a long text, so the size of a batch does not bound that of its rows. */
const MAX_ROW_BYTES = 1_000_000;

export interface Loaded {
  index: number;
  entry: Entry;
  prose?: Prose;
  /** As in a replay, a malformed entry is kept but not folded. */
  isWellFormed: boolean;
}

type RowChange = Loaded & { subject: RowSubject; key: string };
type State = States[RowSubject];

function toChange(line: Loaded): RowChange[] {
  if (!line.isWellFormed || !isChange(line.entry)) return [];
  const { subject, key } = subjectOf(line.entry);
  return ROWS[subject] && key !== undefined ? [{ ...line, subject: subject as RowSubject, key }] : [];
}

function storedColumns(subject: RowSubject): [field: string, column: Column][] {
  return Object.entries<Column>(ROWS[subject].columns).filter(([, column]) => !column.generated);
}

function keysOf(changes: RowChange[]): string[] {
  return [...new Set(changes.map(({ key }) => key))];
}

/** The index of the first change whose row would not fit in memory beside those before it. */
async function findOverflow(workspace: Workspace, changes: RowChange[]): Promise<number | undefined> {
  const unread = new Map<string, number>();
  for (const [subject, own] of Map.groupBy(changes, (change) => change.subject)) {
    const { table, key } = ROWS[subject];
    const lengths = storedColumns(subject).map(([, column]) => sql`coalesce(octet_length(${column}), 0)`);
    const sizes = await select<{ id: string; bytes: number }>(
      workspace,
      sql`SELECT ${key} AS id, ${sql.join(lengths, sql` + `)} AS bytes FROM ${table} WHERE ${among(key, keysOf(own))}`,
    );
    for (const { id, bytes } of sizes) unread.set(`${subject} ${id}`, bytes);
  }
  let total = 0;
  for (const { subject, key, index } of changes) {
    if (total > MAX_ROW_BYTES) return index;
    total += unread.get(`${subject} ${key}`) ?? 0;
    unread.delete(`${subject} ${key}`);
  }
  return undefined;
}

export function replaceRows(subject: RowSubject, states: State[]): SQL[] {
  const columns = storedColumns(subject);
  const values = states.map((state) =>
    columns.map(([field, column]) => {
      const value: unknown = Reflect.get(state, field) ?? null;
      return value === null ? null : column.mapToDriverValue(value);
    }),
  );
  const names = columns.map(([, column]) => sql.identifier(column.name));
  const picks = sql.raw(columns.map((_, position) => `value ->> ${position}`).join(", "));
  return packValues(values).map(
    (pack) =>
      sql`REPLACE INTO ${ROWS[subject].table} (${sql.join(names, sql`, `)}) SELECT ${picks} FROM json_each(${pack})`,
  );
}

async function foldSubject(workspace: Workspace, subject: RowSubject, changes: RowChange[]): Promise<SQL[]> {
  const { table, key: keyColumn, columns } = ROWS[subject];
  const stored = await workspace.db
    .select(columns)
    .from(table)
    .where(among(keyColumn, keysOf(changes)));
  const states = new Map((stored as State[]).map((row) => [Reflect.get(row, keyColumn.name) as string, row]));
  for (const { key, entry, index, prose } of changes) {
    const after = fold(states.get(key), entry, { index, prose });
    if (after) states.set(key, after);
  }
  return replaceRows(subject, [...states.values()]);
}

/** The statements that bring rows up to date with the first `count` lines, which is at least one. */
export async function foldRows(workspace: Workspace, lines: Loaded[]): Promise<{ count: number; rows: SQL[] }> {
  const changes = lines.flatMap(toChange);
  const end = (await findOverflow(workspace, changes)) ?? Number.POSITIVE_INFINITY;
  const isTaken = ({ index }: Loaded): boolean => index < end;
  const rows: SQL[] = [];
  for (const [subject, own] of Map.groupBy(changes.filter(isTaken), (change) => change.subject)) {
    rows.push(...(await foldSubject(workspace, subject, own)));
  }
  return { count: lines.filter(isTaken).length, rows };
}

/**
 * The triggers that guard new rows expect one lawful write at a time. A batch stores only the last state of each row,
 * and history may have broken a rule. So they are lifted for its transaction. The ledger's own triggers stay.
 */
export function liftRowGuards(workspace: Workspace): Promise<LiftedTriggers> {
  const tables = (Object.keys(ROWS) as Subject[]).flatMap((subject) => ROWS[subject]?.table ?? []);
  const isOfRows = among(sql`tbl_name`, [...tables, thoughtRecords].map(getTableName));
  return liftTriggers(workspace, sql`instr(sql, ' BEFORE INSERT ') AND ${isOfRows}`);
}

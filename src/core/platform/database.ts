// Runs hand-written SQL, for what Drizzle's builder cannot say.
import type { SQL, SQLWrapper } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { SQLiteAsyncDialect } from "drizzle-orm/sqlite-core";
import type { Workspace } from "./workspace.ts";

// D1 refuses a value over 2 MB. A UTF-16 unit is at most 3 bytes of UTF-8, so this keeps a pack of several items near 1 MB.
const MAX_BOUND_UNITS = 333_000;

const dialect = new SQLiteAsyncDialect();

export function statement({ d1 }: Workspace, query: SQLWrapper): D1PreparedStatement {
  const { sql: text, params } = dialect.sqlToQuery(query.getSQL());
  return d1.prepare(text).bind(...params);
}

export async function select<Row>(workspace: Workspace, query: SQLWrapper): Promise<Row[]> {
  return (await statement(workspace, query).all<Row>()).results;
}

/** For a query that always has one row. */
export async function selectOne<Row>(workspace: Workspace, query: SQLWrapper): Promise<Row> {
  return (await select<Row>(workspace, query))[0] as Row;
}

/** Runs the queries in one trip, on one snapshot. */
export async function selectAll<Rows extends unknown[]>(
  workspace: Workspace,
  queries: { [Position in keyof Rows]: SQLWrapper },
): Promise<{ [Position in keyof Rows]: Rows[Position][] }> {
  const results = await workspace.d1.batch(queries.map((query) => statement(workspace, query)));
  return results.map((result) => result.results) as { [Position in keyof Rows]: Rows[Position][] };
}

/** `column IN values` as a single bound value, since D1 allows only 100 of them. */
export function among(column: SQLWrapper, values: readonly (string | number)[]): SQL {
  return sql`${column} IN (SELECT value FROM json_each(${JSON.stringify(values)}))`;
}

/** Packs values into JSON arrays for `json_each`, which inserts many rows twice as fast as a statement each. */
export function packValues(values: unknown[]): string[] {
  const packs: string[][] = [];
  let units = Infinity;
  for (const item of values.map((value) => JSON.stringify(value))) {
    units += item.length + 1;
    if (units >= MAX_BOUND_UNITS) {
      packs.push([]);
      units = item.length + 1;
    }
    packs.at(-1)?.push(item);
  }
  return packs.map((pack) => `[${pack.join()}]`);
}

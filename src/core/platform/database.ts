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

/** Divides items among statements, so that each can bind its share as one value. `unitsOf` is in UTF-16 units. */
export function inPacks<Item>(items: Item[], unitsOf: (item: Item) => number): Item[][] {
  const packs: Item[][] = [];
  let units = Infinity;
  for (const item of items) {
    const own = unitsOf(item);
    units += own;
    if (units >= MAX_BOUND_UNITS) {
      packs.push([]);
      units = own;
    }
    packs.at(-1)?.push(item);
  }
  return packs;
}

/** Packs values into JSON arrays for `json_each`, which inserts many rows twice as fast as a statement each. */
export function packValues(values: unknown[]): string[] {
  const items = values.map((value) => JSON.stringify(value));
  return inPacks(items, (item) => item.length + 1).map((pack) => `[${pack.join()}]`);
}

import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import { SQLiteAsyncDialect } from "drizzle-orm/sqlite-core";
import type { Env } from "./env.ts";

const dialect = new SQLiteAsyncDialect();
const databases = new WeakMap<D1Database, DrizzleD1Database>();

export function database({ DB }: Env): DrizzleD1Database {
  const known = databases.get(DB) ?? drizzle(DB);
  databases.set(DB, known);
  return known;
}

export function statement(env: Env, query: SQLWrapper): D1PreparedStatement {
  const { sql: text, params } = dialect.sqlToQuery(query.getSQL());
  return env.DB.prepare(text).bind(...params);
}

/** Runs hand-written SQL, for what the query builder cannot say. */
export async function select<Row>(env: Env, query: SQLWrapper): Promise<Row[]> {
  return (await statement(env, query).all<Row>()).results;
}

/** Runs the queries in one trip, on one snapshot. */
export async function selectAll<Rows extends unknown[]>(
  env: Env,
  queries: { [Position in keyof Rows]: SQLWrapper },
): Promise<{ [Position in keyof Rows]: Rows[Position][] }> {
  const results = await env.DB.batch(queries.map((query) => statement(env, query)));
  return results.map((result) => result.results) as { [Position in keyof Rows]: Rows[Position][] };
}

/** `column IN values` as a single bound value, since D1 allows only 100 of them. */
export function among(column: SQLWrapper, values: readonly (string | number)[]): SQL {
  return sql`${column} IN (SELECT value FROM json_each(${JSON.stringify(values)}))`;
}

/** The same environment, with a count of the statements that are made through it. */
export function metered(env: Env): { env: Env; statements(): number } {
  let count = 0;
  const DB = {
    prepare(text: string): D1PreparedStatement {
      count++;
      return env.DB.prepare(text);
    },
    batch: (statements: D1PreparedStatement[]): Promise<D1Result[]> => env.DB.batch(statements),
  };
  return { env: { ...env, DB: DB as D1Database }, statements: () => count };
}

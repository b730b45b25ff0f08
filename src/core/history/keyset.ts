import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";

/** A row of a task, session or other subject, and its index in the ledger. */
export interface Keyed {
  key: string;
  index: number;
}

export interface KeyedRows {
  /** A SELECT whose WHERE clause is open to more conditions. It names its columns as `Keyed` does. */
  rows: SQL;
  /** An index must begin with this column, and have the ledger's index next. */
  key: SQL;
  idx: SQL;
  keys: string[];
  /** The lowest index to read, 0 unless it is given. Only damage stands below that. */
  from?: number;
}

/**
 * The page that follows `last`, by key and then by index. That is the index's own order, so a page reads no row that
 * it doesn't return. In ledger order, each page would have to read and sort the rows of all the keys.
 */
export function pageByKey({ rows, key, idx, keys, from = 0 }: KeyedRows, last: Keyed | undefined, limit: number): SQL {
  const all = sql`SELECT value FROM json_each(${JSON.stringify(keys)})`;
  const rest = last
    ? sql`${rows} AND ${key} = ${last.key} AND ${idx} > ${last.index}
      UNION ALL ${rows} AND ${key} IN (${all} WHERE value > ${last.key}) AND ${idx} >= ${from}`
    : sql`${rows} AND ${key} IN (${all}) AND ${idx} >= ${from}`;
  return sql`${rest} ORDER BY key, "index" LIMIT ${limit}`;
}

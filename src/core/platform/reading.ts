// A trip to D1 costs far more than a small query, so reads that don't depend on each other can share one.
import type { SQLWrapper } from "drizzle-orm";
import { selectAll } from "./database.ts";
import type { Workspace } from "./workspace.ts";

/** Queries that have not run yet, and what to make of their rows. */
export interface Reading<Result = void> {
  queries: SQLWrapper[];
  finish(results: unknown[][]): Result | Promise<Result>;
}

export const NOTHING_TO_READ: Reading = { queries: [], finish: () => undefined };

/** A reading that hands each row of one query to `onRow`. */
export function forEachRow<Row>(query: SQLWrapper, onRow: (row: Row) => void): Reading {
  return {
    queries: [query],
    finish([rows]) {
      for (const row of rows as Row[]) onRow(row);
    },
  };
}

/** Runs all the queries in one trip, on one snapshot, and then finishes the readings in their order. */
export async function readTogether<Results extends unknown[]>(
  workspace: Workspace,
  ...readings: { [Position in keyof Results]: Reading<Results[Position]> }
): Promise<Results> {
  const queries = readings.flatMap((reading) => reading.queries);
  const rows = queries.length > 0 ? await selectAll<unknown[]>(workspace, queries) : [];
  const results: unknown[] = [];
  for (const reading of readings) results.push(await reading.finish(rows.splice(0, reading.queries.length)));
  return results as Results;
}

// The real local D1, behind the limits of the deployed one.
import { chargeCall } from "./invocations.ts";
import { ERRORS, TOO_BIG } from "./limits.ts";
import { type Caller, platform } from "./platform.ts";

interface Query {
  sql: string;
  values: unknown[];
}

type Result = D1Result<Record<string, unknown>>;

/** A clock and not a chain of promises, because one request cannot safely wait on the promise of another. */
let freeAt = 0;
/** As of the last call. */
let storedBytes = 0;

/** Lets D1 take one call at a time. The real call's own time comes on top, but delays no other. */
async function waitForTurn(caller: Caller): Promise<void> {
  const { callMs, queuedCalls } = platform.limits;
  if (callMs === 0) return;
  if (freeAt - Date.now() > queuedCalls * callMs) platform.refuse(caller, ERRORS.queueFull);
  freeAt = Math.max(freeAt, Date.now()) + callMs;
  await scheduler.wait(freeAt - Date.now());
}

function isTooBig(row: unknown[]): boolean {
  const { valueBytes } = platform.limits;
  const total = (measure: (text: string) => number): number =>
    row.reduce<number>((sum, value) => sum + (typeof value === "string" ? measure(value) : 0), 0);
  // A UTF-16 unit is at most 3 bytes, so few rows need encoding.
  if (total((text) => text.length * 3) <= valueBytes) return false;
  return total((text) => new TextEncoder().encode(text).length) > valueBytes;
}

/** The values of a statement count as one row. What shows only in the result is refused after the commit. */
async function send(real: D1Database, caller: Caller, queries: Query[]): Promise<Result[]> {
  const { limits, report } = platform;
  report.calls[caller]++;
  chargeCall(caller);
  await waitForTurn(caller);
  if (queries.some(({ values }) => isTooBig(values))) platform.refuse(caller, TOO_BIG);
  const isFull = storedBytes + limits.ballastBytes >= limits.databaseBytes;
  if (isFull && queries.some(({ sql }) => /^\s*(INSERT|REPLACE)\b/i.test(sql)))
    platform.refuse(caller, ERRORS.databaseFull);

  const texts = queries.map(({ sql }) => sql);
  platform.strike("before", texts);
  const results: Result[] = await real.batch(queries.map(({ sql, values }) => real.prepare(sql).bind(...values)));
  for (const { meta } of results) {
    if (caller === "worker") report.rowsRead += meta.rows_read;
    storedBytes = meta.size_after;
    meta.size_after += limits.ballastBytes;
  }
  platform.strike("after", texts);

  if (results.reduce((rows, { meta }) => rows + meta.rows_read, 0) > limits.rowsACall)
    platform.refuse(caller, ERRORS.outOfTime);
  if (results.some((result) => result.results.some((row) => isTooBig(Object.values(row)))))
    platform.refuse(caller, TOO_BIG);
  return results;
}

export function strictD1(real: D1Database, caller: Caller): D1Database {
  const sendOne = async (query: Query): Promise<Result> => (await send(real, caller, [query]))[0] as Result;
  const statement = (sql: string, values: unknown[]): object => ({
    sql,
    values,
    bind: (...bound: unknown[]) => statement(sql, bound),
    all: () => sendOne({ sql, values }),
    run: () => sendOne({ sql, values }),
    // The real `raw` does not say how many rows it read. In a subquery, columns of one name get a name each.
    async raw() {
      const named = /^\s*(SELECT|WITH)\b/i.test(sql) ? `SELECT * FROM (${sql})` : sql;
      return (await sendOne({ sql: named, values })).results.map(Object.values);
    },
  });
  return {
    prepare: (sql: string) => statement(sql, []),
    batch: (statements: Query[]) => send(real, caller, statements),
  } as unknown as D1Database;
}

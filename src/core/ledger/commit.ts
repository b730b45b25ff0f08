// Every plan reaches D1 here: the entries, rows and receipts of any number of plans, in one transaction.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { staleReads, writePermit } from "../../schema/tables.ts";
import { statement } from "../platform/database.ts";
import { runChore } from "../platform/faults.ts";
import type { Workspace } from "../platform/workspace.ts";
import { wakeFollowers } from "./followers.ts";
import { insertEntries, insertReceipts, insertRecords } from "./inserts.ts";
import { lacksPermit, renewPermit } from "./permit.ts";
import type { Plan } from "./plan.ts";
import type { SealedReceipt } from "./receipts.ts";
import { isInReserve, requireRoom } from "./reserve.ts";

/** Stores the plans all or none. Gives the index of each one's first entry, or null where it has none. */
export type Commit = (workspace: Workspace, plans: Plan[]) => Promise<(number | null)[]>;

/** Plans with no guard or row between their entries can share their statements, which is much the faster. */
function toSpans(plans: Plan[]): Plan[][] {
  const spans: Plan[][] = [];
  for (const plan of plans) {
    const span = spans.at(-1);
    if (span && !span.at(-1)?.rows?.length && !plan.guards?.length) span.push(plan);
    else spans.push([plan]);
  }
  return spans;
}

/** The position of each plan's first draft among the drafts of all, or null where it has none. */
function firstPositions(plans: Plan[]): (number | null)[] {
  let next = 0;
  return plans.map(({ drafts }) => {
    next += drafts.length;
    return drafts.length > 0 ? next - drafts.length : null;
  });
}

/** An UPDATE that matches nothing would not abort a batch, but a row in stale_reads does. */
function abortIf(guard: SQL): SQL {
  return sql`INSERT INTO ${staleReads} SELECT 1 WHERE ${guard}`;
}

function receiptsOf(plans: Plan[]): (SealedReceipt & { position: number | null })[] {
  const positions = firstPositions(plans);
  return plans.flatMap(({ receipt }, plan) => (receipt ? { ...receipt, position: positions[plan] ?? null } : []));
}

/** Each plan's guards run after the rows of the plans before it, so they see what those did. */
export const commitNow: Commit = async (workspace, plans) => {
  const { verifierKey } = (await workspace.keys()).signer;
  const statements: D1PreparedStatement[] = [];
  let lastInsert: number | undefined;
  for (const some of toSpans(plans)) {
    const span = {
      d1: workspace.d1,
      verifierKey,
      drafts: some.flatMap(({ drafts }) => drafts),
      despite: some[0]?.despite,
    };
    const guards = some.flatMap(({ guards = [] }) => guards.map((guard) => statement(workspace, abortIf(guard))));
    statements.push(...guards, ...insertEntries(span));
    if (span.drafts.length > 0) lastInsert = statements.length - 1;
    statements.push(
      ...insertRecords(span),
      ...insertReceipts(span, receiptsOf(some)),
      ...some.flatMap(({ rows = [] }) => rows.map((row) => statement(workspace, row))),
    );
  }
  const send = (): Promise<D1Result[]> => workspace.d1.batch(statements);
  const results = await send().catch(async (error: unknown) => {
    if (!lacksPermit(error)) throw error;
    if (!plans.some(({ usesReserve }) => usesReserve)) await requireRoom(workspace);
    await renewPermit(workspace, plans[0]?.despite);
    return send();
  });
  await runChore("keep_reserve", async () => {
    // Deleting the permit makes the next commit of any isolate fail, and then check for room above.
    if (isInReserve(workspace, results.at(-1)?.meta.size_after ?? 0)) await workspace.db.delete(writePermit);
  });
  if (lastInsert === undefined) return plans.map(() => null);

  const entryCount = plans.reduce((count, { drafts }) => count + drafts.length, 0);
  const firstIndex = (results[lastInsert] as D1Result).meta.last_row_id + 1 - entryCount;
  wakeFollowers(workspace, firstIndex);
  return firstPositions(plans).map((position) => (position === null ? null : firstIndex + position));
};

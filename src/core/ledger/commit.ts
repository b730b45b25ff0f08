// Every change reaches D1 here: the entries, rows and receipts of any number of plans, in one transaction.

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

export interface Change extends Plan {
  receipt?: SealedReceipt;
}

/** Stores the changes all or none. Gives the index of each one's first entry, or null where it has none. */
export type Commit = (workspace: Workspace, changes: Change[]) => Promise<(number | null)[]>;

/** Changes with no guard or row between their entries can share their statements, which is much the faster. */
function toRuns(changes: Change[]): Change[][] {
  const runs: Change[][] = [];
  for (const change of changes) {
    const run = runs.at(-1);
    if (run && !run.at(-1)?.rows?.length && !change.guards?.length) run.push(change);
    else runs.push([change]);
  }
  return runs;
}

/** The position of each change's first draft among the drafts of all, or null where it has none. */
function firstPositions(changes: Change[]): (number | null)[] {
  let next = 0;
  return changes.map(({ drafts }) => {
    next += drafts.length;
    return drafts.length > 0 ? next - drafts.length : null;
  });
}

/** An UPDATE that matches nothing would not abort a batch, but a row in stale_reads does. */
function abortIf(guard: SQL): SQL {
  return sql`INSERT INTO ${staleReads} SELECT 1 WHERE ${guard}`;
}

function receiptsOf(changes: Change[]): (SealedReceipt & { position: number | null })[] {
  const positions = firstPositions(changes);
  return changes.flatMap(({ receipt }, change) => (receipt ? { ...receipt, position: positions[change] ?? null } : []));
}

/** Each change's guards run after the rows of the changes before it, so they see what those did. */
export const commitNow: Commit = async (workspace, changes) => {
  const { verifierKey } = (await workspace.keys()).signer;
  const statements: D1PreparedStatement[] = [];
  let lastInsert: number | undefined;
  for (const some of toRuns(changes)) {
    const run = {
      d1: workspace.d1,
      verifierKey,
      drafts: some.flatMap(({ drafts }) => drafts),
      despite: some[0]?.despite,
    };
    const guards = some.flatMap(({ guards = [] }) => guards.map((guard) => statement(workspace, abortIf(guard))));
    statements.push(...guards, ...insertEntries(run));
    if (run.drafts.length > 0) lastInsert = statements.length - 1;
    statements.push(
      ...insertRecords(run),
      ...insertReceipts(run, receiptsOf(some)),
      ...some.flatMap(({ rows = [] }) => rows.map((row) => statement(workspace, row))),
    );
  }
  const send = (): Promise<D1Result[]> => workspace.d1.batch(statements);
  const results = await send().catch(async (error: unknown) => {
    if (!lacksPermit(error)) throw error;
    if (!changes.some(({ usesReserve }) => usesReserve)) await requireRoom(workspace);
    await renewPermit(workspace, changes[0]?.despite);
    return send();
  });
  await runChore("keep_reserve", async () => {
    // Without a permit, the next commit of any isolate comes to ask for room.
    if (isInReserve(workspace, results.at(-1)?.meta.size_after ?? 0)) await workspace.db.delete(writePermit);
  });
  if (lastInsert === undefined) return changes.map(() => null);

  const entryCount = changes.reduce((count, { drafts }) => count + drafts.length, 0);
  const firstIndex = (results[lastInsert] as D1Result).meta.last_row_id + 1 - entryCount;
  wakeFollowers(workspace, firstIndex);
  return firstPositions(changes).map((position) => (position === null ? null : firstIndex + position));
};

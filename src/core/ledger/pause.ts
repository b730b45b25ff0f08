// A marker in D1 stands from the first step of a restore or a repair to the last. Writes, and whatever follows the
// ledger, pause meanwhile.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { repairMarker, restoreMarker } from "../../schema/tables.ts";
import { Failure } from "../model/failure.ts";
import { selectOne } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";

export const IS_RESTORING: SQL = sql`EXISTS (SELECT 1 FROM ${restoreMarker})`;
export const IS_REPAIRING: SQL = sql`EXISTS (SELECT 1 FROM ${repairMarker})`;
export const IS_PAUSED: SQL = sql`(${IS_RESTORING} OR ${IS_REPAIRING})`;

export function readRestoreMarker({ db }: Workspace): Promise<typeof restoreMarker.$inferSelect | undefined> {
  return db.select().from(restoreMarker).get();
}

async function holds(workspace: Workspace, condition: SQL): Promise<boolean> {
  return (await selectOne<{ holds: number }>(workspace, sql`SELECT ${condition} AS holds`)).holds === 1;
}

export function isPaused(workspace: Workspace): Promise<boolean> {
  return holds(workspace, IS_PAUSED);
}

export async function requireNoRepair(workspace: Workspace): Promise<void> {
  if (await holds(workspace, IS_REPAIRING)) throw pausedForRepair();
}

const TRY_LATER = { retryable: true, retry_after: 10 };

export function pausedForRestore(): Failure {
  return new Failure(
    "ERR_UNAVAILABLE",
    "This deployment is being restored from an export, so nothing was stored or signed. If `cairn restore` has stopped, run it again with the same file.",
    TRY_LATER,
  );
}

export function pausedForRepair(): Failure {
  return new Failure(
    "ERR_UNAVAILABLE",
    "This deployment is being repaired, and stores nothing meanwhile. If `cairn repair` has stopped, an admin must run it again.",
    TRY_LATER,
  );
}

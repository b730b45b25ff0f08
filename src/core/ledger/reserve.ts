// The last part of the database is kept for revocations and redactions, which must work when nothing else does.

import { Failure } from "../model/failure.ts";
import type { Workspace } from "../platform/workspace.ts";

/** D1's limit, unless the operator names another. A Worker cannot ask which plan it is on. */
const PAID_PLAN_BYTES = 10_000_000_000;

/** On the free plan that is 10 MB, which is more than the largest write. */
const RESERVED_SHARE = 0.02;

export function limitBytes({ settings }: Workspace): number {
  return settings.databaseBytes() ?? PAID_PLAN_BYTES;
}

export async function readUsedBytes(workspace: Workspace): Promise<number> {
  return (await workspace.unscoped().d1.prepare("SELECT 1").run()).meta.size_after;
}

/** False past the stated limit: the real limit must then be higher, and is unknown. */
export function isInReserve(workspace: Workspace, usedBytes: number): boolean {
  const limit = limitBytes(workspace);
  return usedBytes >= limit * (1 - RESERVED_SHARE) && usedBytes <= limit;
}

export async function requireRoom(workspace: Workspace): Promise<void> {
  if (!isInReserve(workspace, await readUsedBytes(workspace))) return;
  const message =
    "The database is full, but for the room that is kept for revocations and redactions, so nothing was stored. Reads and exports still work. An operator must move to a larger plan and raise CAIRN_DATABASE_MB, or export the history and start a new deployment.";
  throw new Failure("ERR_UNAVAILABLE", message, { retryable: false });
}

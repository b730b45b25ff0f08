import { limitBytes, readUsedBytes } from "../ledger/reserve.ts";
import type { Workspace } from "../platform/workspace.ts";

export const FREE_PLAN_BYTES = 500_000_000;

export interface Fill {
  bytes: number;
  limit_bytes: number;
  percent_full: number;
}

export function percentOf(bytes: number, limit: number): number {
  return Math.floor((100 * bytes) / limit);
}

export async function readFill(workspace: Workspace): Promise<Fill> {
  const limit_bytes = limitBytes(workspace);
  const bytes = await readUsedBytes(workspace);
  return { bytes, limit_bytes, percent_full: percentOf(bytes, limit_bytes) };
}

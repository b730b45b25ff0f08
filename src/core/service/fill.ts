import type { Workspace } from "../platform/workspace.ts";

/** D1's limits. A Worker cannot ask which plan it is on. */
export const PAID_PLAN_BYTES = 10_000_000_000;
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
  const limit_bytes = workspace.settings.databaseBytes() ?? PAID_PLAN_BYTES;
  const bytes = (await workspace.unscoped().d1.prepare("SELECT 1").run()).meta.size_after;
  return { bytes, limit_bytes, percent_full: percentOf(bytes, limit_bytes) };
}

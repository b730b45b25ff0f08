import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { Position } from "../../log/audit-notes.ts";

export interface Step {
  next?: Position;
  divergedAt?: number;
}

/** Rows `r` of a page. The first page, and one with no `next`, are open-ended, so that no row can hide outside the ledger. */
export function rowsOfPage(from: number, next: number | undefined): SQL {
  return sql`r.log_index >= ${from === 0 ? -Number.MAX_VALUE : from} AND r.log_index < ${next ?? Number.MAX_VALUE}`;
}

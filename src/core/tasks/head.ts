import { type SQL, sql } from "drizzle-orm";
import { GENESIS_HASH } from "../proof/hash.ts";

/** Where a task's next entry and next thought attach. It is all that a warm object remembers. */
export interface Head {
  nextSeq: number;
  tip: string;
}

export interface HeadColumns {
  last_seq: number | null;
  tip: string | null;
}

/** Read from the ledger, so that a damaged record row can't bend the chain that follows it. */
export function headColumns(taskId: SQL): { [Column in keyof HeadColumns]: SQL.Aliased<HeadColumns[Column]> } {
  return {
    last_seq: sql<number | null>`(SELECT max(l.task_seq) FROM ledger l WHERE l.task_id = ${taskId})`.as("last_seq"),
    tip: sql<string | null>`(SELECT l.entry ->> 'hash' FROM ledger l
      WHERE l.task_id = ${taskId} AND l.kind = 'thought' ORDER BY l.task_seq DESC LIMIT 1)`.as("tip"),
  };
}

export function toHead(columns: HeadColumns | undefined): Head {
  return { nextSeq: (columns?.last_seq ?? -1) + 1, tip: columns?.tip ?? GENESIS_HASH };
}

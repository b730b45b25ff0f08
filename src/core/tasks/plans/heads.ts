import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { type chainTipOf, nextSeqOf } from "../../history/sql.ts";
import { GENESIS_HASH } from "../../proof/hash.ts";

const MAX_HEADS = 2000;

/** Where a task's next entry and next thought attach. */
export interface Head {
  nextSeq: number;
  tip: string;
  /** For the scope check. Moving the task takes a `task_seq`, so an append that was judged on a stale project aborts. */
  project_id: string | null;
}

/** The columns of a task's head. `tip` is `chainTipOf`, or the cheaper `likelyChainTipOf`. */
export function headColumns(
  taskId: string,
  tip: typeof chainTipOf,
): { nextSeq: SQL.Aliased<number>; tip: SQL.Aliased<string> } {
  return {
    nextSeq: nextSeqOf(taskId).as("nextSeq"),
    tip: sql<string>`coalesce(${tip(taskId)}, ${GENESIS_HASH})`.as("tip"),
  };
}

/**
 * The heads of the live tasks that a writer served last, which let it append without reading. They are only
 * guesses: a wrong one aborts its commit, and is read again. So they are kept in memory only.
 */
export class Heads {
  private readonly heads = new Map<string, Head>();

  get(taskId: string): Head | undefined {
    return this.heads.get(taskId);
  }

  /** Undefined for a task that takes no thoughts. */
  set(taskId: string, head: Head | undefined): void {
    // A Map keeps the order of insertion, so its first key is the one that was set longest ago.
    this.heads.delete(taskId);
    if (head) this.heads.set(taskId, head);
    if (this.heads.size > MAX_HEADS) this.heads.delete(this.heads.keys().next().value as string);
  }
}

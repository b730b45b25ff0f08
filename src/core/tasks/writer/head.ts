import type { Placeholder, SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { GENESIS_HASH } from "../../proof/hash.ts";

const MAX_HEADS = 2000;
const STORAGE_KEY = "heads";
/** An idle object leaves memory after 10 seconds, so its heads are saved before that. */
const SAVE_AFTER_MS = 5000;

/** Where a task's next entry and next thought attach. */
export interface Head {
  nextSeq: number;
  tip: string;
  /** A move would have taken `nextSeq`, so the guard on that also guards a scoped caller's append. */
  project_id: string | null;
}

type HeadColumns = { nextSeq: SQL.Aliased<number>; tip: SQL.Aliased<string> };

function columnsWith(taskId: string | Placeholder, tip: SQL): HeadColumns {
  return {
    nextSeq: sql<number>`(SELECT coalesce(max(l.task_seq) + 1, 0) FROM ledger l WHERE l.task_id = ${taskId})`.as(
      "nextSeq",
    ),
    tip: sql<string>`coalesce((${tip}), ${GENESIS_HASH})`.as("tip"),
  };
}

/** Read from the ledger, so that a damaged record row can't bend the chain that follows it. */
export function headColumns(taskId: string): HeadColumns {
  return columnsWith(
    taskId,
    sql`SELECT l.entry ->> 'hash' FROM ledger l WHERE l.task_id = ${taskId} AND l.kind = 'thought' ORDER BY l.task_seq DESC LIMIT 1`,
  );
}

/** Only to be remembered. It spares a command the walk back over every change since the last thought. */
export function guessedHeadColumns(taskId: Placeholder): HeadColumns {
  return columnsWith(
    taskId,
    sql`SELECT t.hash FROM thought_records t WHERE t.task_id = ${taskId} ORDER BY t.log_index DESC LIMIT 1`,
  );
}

/**
 * The heads of the live tasks that a writer served last, which let it append without reading. They are only
 * guesses: a wrong one aborts its commit, and is read again. That is why they can be saved late, or lost.
 */
export class Heads {
  private readonly heads: Map<string, Head>;
  private isSaveDue = false;

  constructor(private readonly storage: DurableObjectStorage) {
    this.heads = storage.kv.get<Map<string, Head>>(STORAGE_KEY) ?? new Map();
  }

  get(taskId: string): Head | undefined {
    return this.heads.get(taskId);
  }

  /** Undefined for a task that takes no thoughts. */
  set(taskId: string, head: Head | undefined): void {
    // A Map keeps the order of insertion, so its first key is the one that was set longest ago.
    this.heads.delete(taskId);
    if (head) this.heads.set(taskId, head);
    if (this.heads.size > MAX_HEADS) this.heads.delete(this.heads.keys().next().value as string);
    if (this.isSaveDue) return;
    this.isSaveDue = true;
    void this.storage.setAlarm(Date.now() + SAVE_AFTER_MS, { allowUnconfirmed: true });
  }

  save(): void {
    this.isSaveDue = false;
    this.storage.kv.put(STORAGE_KEY, this.heads);
  }
}

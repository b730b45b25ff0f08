// What the notifier keeps: its position in the ledger, what it has announced, and the notices that are yet to arrive.

import type { Need } from "./needs.ts";

const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 60 * 60 * 1000;
/** Keeps senders that failed together from all coming back together. */
const JITTER = 0.2;

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS announced (type TEXT, subject TEXT, occasion TEXT, PRIMARY KEY (type, subject)) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS outbox (id TEXT PRIMARY KEY, type TEXT, subject TEXT, sentence TEXT,
    found_at INTEGER, failures INTEGER, due_at INTEGER);
  CREATE INDEX IF NOT EXISTS outbox_due ON outbox (due_at);`;

export type Notice = Pick<Need, "type" | "subject" | "sentence"> & { id: string; found_at: number; failures: number };

export interface ReadPosition {
  /** The first entry that has not been looked at. */
  next: number;
  /** The name of the log that `next` counts in. Absent until the first look. */
  log?: string;
}

/** When to try again after a failure that `failures` others came before. */
export function retryTime(failures: number): number {
  const pause = Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS);
  return Date.now() + Math.round(pause * (1 + JITTER * Math.random()));
}

export class Outbox {
  constructor(private readonly storage: DurableObjectStorage) {}

  private get sql(): SqlStorage {
    // Not in the constructor, since turning notices off deletes the tables.
    this.storage.sql.exec(SCHEMA);
    return this.storage.sql;
  }

  position(): ReadPosition | undefined {
    return this.storage.kv.get<ReadPosition>("place");
  }

  moveTo(position: ReadPosition): void {
    this.storage.kv.put("place", position);
  }

  /** Queues a notice for each need that has had none. */
  announce(needs: Need[]): void {
    const { sql } = this;
    const now = Date.now();
    for (const { type, subject, occasion, sentence } of needs) {
      const changed = sql.exec(
        `INSERT INTO announced VALUES (?, ?, ?)
          ON CONFLICT DO UPDATE SET occasion = excluded.occasion WHERE occasion IS NOT excluded.occasion RETURNING 1`,
        ...[type, subject, occasion],
      );
      if (changed.toArray().length === 0) continue;
      const id = `msg_${crypto.randomUUID()}`;
      sql.exec("INSERT INTO outbox VALUES (?, ?, ?, ?, ?, 0, ?)", id, type, subject, sentence, now, now);
    }
  }

  /** Forgets the needs of these types that no longer stand, so that one that comes back is announced again. */
  keepOnly(types: Need["type"][], standing: Need[]): void {
    this.sql.exec(
      `DELETE FROM announced WHERE type IN (SELECT value FROM json_each(?))
        AND (type, subject) NOT IN (SELECT value ->> 'type', value ->> 'subject' FROM json_each(?))`,
      ...[JSON.stringify(types), JSON.stringify(standing)],
    );
  }

  firstDue(): Notice | undefined {
    return this.sql
      .exec<Notice>("SELECT * FROM outbox WHERE due_at <= ? ORDER BY due_at, rowid LIMIT 1", Date.now())
      .toArray()[0];
  }

  backlog(): { count: number; oldest: number | null } {
    return this.sql
      .exec<{ count: number; oldest: number | null }>("SELECT count(*) AS count, min(found_at) AS oldest FROM outbox")
      .one();
  }

  nextDueAt(): number | null {
    return this.sql.exec<{ at: number | null }>("SELECT min(due_at) AS at FROM outbox").one().at;
  }

  remove({ id }: Notice): void {
    this.sql.exec("DELETE FROM outbox WHERE id = ?", id);
  }

  postpone({ id, failures }: Notice): void {
    this.sql.exec("UPDATE outbox SET failures = failures + 1, due_at = ? WHERE id = ?", retryTime(failures), id);
  }
}

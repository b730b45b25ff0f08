// What is kept of each commit's status. A commit has one row, so a newer status replaces one that is still queued.

import type { MergeGroup } from "../../pulls/merge-groups.ts";
import type { ReadPosition } from "../notices/outbox.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS statuses (sha TEXT, repository TEXT COLLATE NOCASE, queued_pull INTEGER,
    is_ended INTEGER DEFAULT 0, is_followed INTEGER DEFAULT 1, judge_at INTEGER, wanted TEXT, shown TEXT,
    posts INTEGER DEFAULT 0, found_at INTEGER, due_at INTEGER, failures INTEGER DEFAULT 0, cause TEXT,
    PRIMARY KEY (sha, repository));
  CREATE INDEX IF NOT EXISTS statuses_followed ON statuses (queued_pull) WHERE is_followed;
  CREATE INDEX IF NOT EXISTS statuses_stale ON statuses (judge_at) WHERE judge_at IS NOT NULL;
  CREATE INDEX IF NOT EXISTS statuses_due ON statuses (due_at) WHERE due_at IS NOT NULL;`;

/** A status that is out of date does more harm than a missing one, and a merge queue holds up everyone. */
const URGENCY = "shown IS NULL, queued_pull IS NULL";
const LISTED_FAILURES = 10;
const HOUR_MS = 60 * 60 * 1000;
const POSTS_AN_HOUR = 500;

/** Stands for what GitHub shows after a post that got no clear answer. */
export const IN_DOUBT = "?";

export type StatusRow = {
  sha: string;
  repository: string;
  /** For a merge group: its pull request's number, and whether it has left the queue. */
  queued_pull: number | null;
  is_ended: number;
  /** Whether a change to a task or a policy can still change its status. */
  is_followed: number;
  /** Set while `wanted` may be out of date. Nothing is sent until the commit has been judged again. */
  judge_at: number | null;
  /** Statuses, as JSON. */
  wanted: string | null;
  shown: string | null;
  posts: number;
  /** Both are set while `wanted` is queued. */
  found_at: number | null;
  due_at: number | null;
  failures: number;
  cause: string | null;
};

export class StatusOutbox {
  constructor(private readonly storage: DurableObjectStorage) {}

  private run<Row extends Record<string, SqlStorageValue>>(query: string, ...values: unknown[]): Row[] {
    // Not in the constructor, since the instance that sends notices needs no such table.
    this.storage.sql.exec(SCHEMA);
    return this.storage.sql.exec<Row>(query, ...values).toArray();
  }

  position(): ReadPosition | undefined {
    return this.storage.kv.get<ReadPosition>("status place");
  }

  moveTo(position: ReadPosition): void {
    this.storage.kv.put("status place", position);
  }

  follow(repository: string, commit: string): void {
    this.run(
      `INSERT INTO statuses (sha, repository, judge_at) VALUES (?, ?, ?)
        ON CONFLICT DO UPDATE SET is_followed = 1, judge_at = excluded.judge_at`,
      ...[commit, repository, Date.now()],
    );
  }

  noteGroup({ repository, commit, number }: MergeGroup, isEnded: boolean): void {
    this.follow(repository, commit);
    this.update({ repository, sha: commit }, { queued_pull: number, is_ended: Number(isEnded) });
  }

  /** Once a group has ended, its commit is like any other, and can become a pull request's head. */
  findGroup(commit: string): MergeGroup | undefined {
    const query = "SELECT * FROM statuses WHERE sha = ? AND queued_pull IS NOT NULL AND NOT is_ended";
    const [row] = this.run<StatusRow>(query, commit);
    return row && { repository: row.repository, commit, number: Number(row.queued_pull) };
  }

  /** Has these commits judged again, and with them the merge groups, which are few. */
  markStale(commits: string[]): void {
    const marked = this.run(
      "UPDATE statuses SET judge_at = ? WHERE +is_followed AND sha IN (SELECT value FROM json_each(?)) RETURNING 1",
      ...[Date.now(), JSON.stringify(commits)],
    );
    if (marked.length > 0)
      this.run("UPDATE statuses SET judge_at = ? WHERE is_followed AND queued_pull IS NOT NULL", Date.now());
  }

  markAllStale(): void {
    this.run("UPDATE statuses SET judge_at = ? WHERE is_followed", Date.now());
  }

  stale(limit: number): StatusRow[] {
    return this.run(
      `SELECT * FROM statuses WHERE judge_at <= ? ORDER BY ${URGENCY}, judge_at LIMIT ?`,
      Date.now(),
      limit,
    );
  }

  firstDue(): StatusRow | undefined {
    const query = `SELECT * FROM statuses WHERE due_at <= ? AND judge_at IS NULL ORDER BY ${URGENCY}, due_at, rowid LIMIT 1`;
    return this.run<StatusRow>(query, Date.now())[0];
  }

  update({ sha, repository }: Pick<StatusRow, "sha" | "repository">, changes: Partial<StatusRow>): void {
    const columns = Object.keys(changes).map((name) => `${name} = ?`);
    const values = [...Object.values(changes), sha, repository];
    this.run(`UPDATE statuses SET ${columns.join()} WHERE sha = ? AND repository = ?`, ...values);
  }

  /** When there is next a commit to judge, and a status to send. Infinity stands for never. */
  nextTimes(): Record<"judgeAt" | "dueAt", number> {
    const [next] = this.run<Record<"judgeAt" | "dueAt", number | null>>(
      `SELECT (SELECT min(judge_at) FROM statuses WHERE judge_at IS NOT NULL) AS judgeAt,
        (SELECT min(due_at) FROM statuses WHERE due_at IS NOT NULL AND judge_at IS NULL) AS dueAt`,
    );
    return { judgeAt: next?.judgeAt ?? Infinity, dueAt: next?.dueAt ?? Infinity };
  }

  backlog(): { count: number; oldest: number | null; failing: StatusRow[] } {
    const queued = "FROM statuses WHERE due_at IS NOT NULL";
    const [totals] = this.run<{ count: number; oldest: number | null }>(
      `SELECT count(*) AS count, min(found_at) AS oldest ${queued}`,
    );
    const failing = this.run<StatusRow>(
      `SELECT * ${queued} AND cause IS NOT NULL ORDER BY found_at LIMIT ${LISTED_FAILURES}`,
    );
    return { count: 0, oldest: null, ...totals, failing };
  }

  /** Counts a post against GitHub's hourly limit, and returns how long the next must wait for it. */
  countPost(): number {
    const now = Date.now();
    const times = [...(this.storage.kv.get<number[]>("post times") ?? []), now].slice(-POSTS_AN_HOUR);
    this.storage.kv.put("post times", times);
    return (times.at(-POSTS_AN_HOUR) ?? 0) + HOUR_MS - now;
  }
}

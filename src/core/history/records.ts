// Reads history by record id, and what a task's or a session's thoughts amount to.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { TaskRow } from "../../schema/tables.ts";
import { IS_CONCLUSION } from "../../schema/tables.ts";
import type { Role } from "../../schema/vocabulary.ts";
import type { Trail, Worker } from "../model/facts.ts";
import { among, select, selectAll } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Keyed } from "./keyset.ts";
import { pageByKey } from "./keyset.ts";
import type { StoredEntry, StoredLine } from "./lines.ts";
import { selectLines } from "./lines.ts";
import { hasThoughtBy, selectWorkers, storedAt } from "./sql.ts";

export interface RecordLocation {
  id: string;
  index: number;
  task_id: string;
}

export interface AuthoredRecord extends RecordLocation {
  actor: string;
  /** Null for the admin, who has no token. */
  role: Role | null;
  project_id: string | null;
}

export async function findRecords(workspace: Workspace, ids: string[]): Promise<AuthoredRecord[]> {
  if (ids.length === 0) return [];
  return select(
    workspace,
    sql`SELECT t.id, t.log_index AS "index", t.task_id, t.actor, (SELECT role FROM tokens WHERE name = t.actor) AS role,
      (SELECT project_id FROM tasks WHERE tasks.id = t.task_id) AS project_id FROM thought_records t WHERE ${among(sql`t.id`, ids)}`,
  );
}

/** For each of these records that was superseded: its `id`, and where the latest thought that replaces it is. */
export async function findReplacements(workspace: Workspace, ids: string[]): Promise<RecordLocation[]> {
  if (ids.length === 0) return [];
  return select(
    workspace,
    sql`SELECT supersedes AS id, max(idx) AS "index", task_id FROM ledger WHERE ${among(sql`supersedes`, ids)} GROUP BY supersedes`,
  );
}

/** A record's line, with its session's seal, its redaction, and any redaction of that one's reason. */
export function readRecordLines(workspace: Workspace, id: string): Promise<StoredLine[]> {
  const indexes = sql`WITH RECURSIVE record AS (SELECT log_index, session_id FROM thought_records WHERE id = ${id}),
      erased(idx) AS (SELECT log_index FROM record UNION SELECT ledger.idx FROM erased JOIN ledger ON redacts = erased.idx)
    SELECT idx FROM erased UNION ALL SELECT idx FROM record JOIN ledger ON subject = session_id AND kind = 'session.sealed'`;
  return select(workspace, selectLines(sql`l.idx IN (${indexes})`));
}

/** For each of `wanted`, the index of the task's first thought, by that actor if it names one. Infinity if there is none. */
export async function findFirstThoughts(
  workspace: Workspace,
  wanted: { task_id: string; actor?: string }[],
): Promise<number[]> {
  if (wanted.length === 0) return [];
  const first = (condition: SQL): SQL =>
    sql`(SELECT min(log_index) FROM thought_records WHERE task_id = value ->> 'task_id' AND ${condition})`;
  const rows = await select<{ first: number | null }>(
    workspace,
    sql`SELECT iif(value ->> 'actor' IS NULL, ${first(sql`TRUE`)}, ${first(sql`actor = value ->> 'actor'`)}) AS first
      FROM json_each(${JSON.stringify(wanted.map(({ task_id, actor }) => ({ task_id, actor })))})`,
  );
  return rows.map((row) => row.first ?? Number.POSITIVE_INFINITY);
}

/** What the gates ask of a task's history, in one trip. Of its authors, only approvers and `alsoAuthor` are looked for. */
export async function readTrail(
  workspace: Workspace,
  { id, approvals, gates }: TaskRow,
  alsoAuthor?: string,
): Promise<Trail> {
  type Seq = { index: number; task_seq: number };
  const latest = (where: SQL): SQL => sql`SELECT idx AS "index", task_seq FROM ledger WHERE idx = (
    SELECT log_index FROM thought_records WHERE task_id = ${id} AND ${where} ORDER BY log_index DESC LIMIT 1)`;
  const actors = new Set([...approvals.map(({ actor }) => actor), ...(alsoAuthor === undefined ? [] : [alsoAuthor])]);
  const [[thought], [reflection], authors, approved, workers] = await selectAll<
    [Seq, Seq, { actor: string }, Seq, Worker]
  >(workspace, [
    latest(sql`TRUE`),
    // With the conditions the other way round, SQLite reads every thought of the task.
    latest(sql`type = 'reflection' AND ${IS_CONCLUSION}`),
    sql`SELECT asked.value AS actor FROM json_each(${JSON.stringify([...actors])}) asked WHERE ${hasThoughtBy(id, sql`asked.value`)}`,
    sql`SELECT idx AS "index", task_seq FROM ledger WHERE task_id = ${id} AND kind = 'task.approved'
      AND ${among(
        sql`task_seq`,
        approvals.map(({ task_seq }) => task_seq),
      )}`,
    gates.includes("independent") ? selectWorkers(id) : sql`SELECT 1 WHERE FALSE`,
  ]);
  return {
    workers,
    thought: thought?.index,
    reflection,
    authors: authors.map(({ actor }) => actor),
    approvals: Object.fromEntries(approved.map(({ task_seq, index }) => [task_seq, index])),
  };
}

/** The last thought of each author and type on these tasks, below the index `before`. One query covers `scanRows` thoughts. */
export async function* readLatestThoughts(
  workspace: Workspace,
  taskIds: string[],
  before: number,
  scanRows: number,
): AsyncGenerator<Omit<StoredEntry, "mac">> {
  type Latest = Keyed & { count: number; entry: string | null };
  const rows = sql`SELECT task_id AS key, log_index AS "index", actor, type FROM thought_records WHERE log_index < ${before}`;
  const thoughts = { rows, key: sql`task_id`, idx: sql`log_index`, keys: taskIds };
  for (let page: Latest[] = [], isFull = taskIds.length > 0 && before > 0; isFull; ) {
    page = await select<Latest>(
      workspace,
      sql`SELECT key, last_index AS "index", count, ${storedAt(sql`last_index`)} AS entry FROM (
          SELECT key, max("index") AS last_index, count(*) AS count FROM (${pageByKey(thoughts, page.at(-1), scanRows)})
          GROUP BY key, actor, type) ORDER BY key, last_index`,
    );
    for (const { index, entry } of page) if (entry !== null) yield { index, entry };
    isFull = page.reduce((sum, { count }) => sum + count, 0) === scanRows;
  }
}

/** The hashes of the sessions' records after `last`, session by session. */
export function readSessionHashes(
  workspace: Workspace,
  ids: string[],
  last: Keyed | undefined,
  limit: number,
): Promise<(Keyed & { hash: string })[]> {
  const rows = sql`SELECT session_id AS key, log_index AS "index", hash FROM thought_records WHERE TRUE`;
  // A record that was forged below the ledger's start must spoil its session's seal too.
  const records = { rows, key: sql`session_id`, idx: sql`log_index`, keys: ids, from: Number.MIN_SAFE_INTEGER };
  return select(workspace, pageByKey(records, last, limit));
}

/** Where a session's records are, and how long. */
export function findSessionRecords(
  workspace: Workspace,
  id: string,
  { after = Number.MIN_SAFE_INTEGER, limit, offset = 0 }: { after?: number; limit: number; offset?: number },
): Promise<{ index: number; bytes: number }[]> {
  return select(
    workspace,
    sql`SELECT log_index AS "index", coalesce(octet_length(content), 0) AS bytes FROM thought_records
      WHERE session_id = ${id} AND log_index > ${after} ORDER BY log_index LIMIT ${limit} OFFSET ${offset}`,
  );
}

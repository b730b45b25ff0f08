// Facts about history as SQL, for the places that cannot make a call: a commit's guard, or a query over rows that must
// stay one statement.

import type { SQL, SQLWrapper } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { RESULT_ID } from "../../schema/tables.ts";
import { isChange, type KindName, kindsOf } from "../model/registry.ts";
import { among } from "../platform/database.ts";

type Value = SQLWrapper | string;

/** The index of the newest entry. It is of the whole ledger, also in a scoped read. */
export const LAST_INDEX_TEXT = "(SELECT max(idx) FROM main.ledger)";
export const LAST_INDEX = sql.raw(LAST_INDEX_TEXT);
export const HISTORY_SIZE = sql`coalesce(${LAST_INDEX} + 1, 0)`;

/** The names of the CI checks among the newest `entries` entries. */
export function recentCheckNames(entries: number): SQL {
  return sql`SELECT entry ->> 'name' FROM ledger WHERE idx > ${LAST_INDEX} - ${entries} AND kind = 'ci' AND json_valid(entry)`;
}

/** The task's entries that are folded into its row. The first term is the condition of their index. */
export const IS_TASK_CHANGE = sql.raw(
  kindsOf("task")
    .flatMap((kind) => (isChange({ kind }) ? [] : `kind <> '${kind}'`))
    .join(" AND "),
);

/**
 * `id`, or NULL for a task that the scope hides. Seeking by the plain id would read a hidden task's rows and then
 * drop them, and the time taken would reveal the task's size.
 */
export function shownTaskId(id: string): SQL {
  // Entries whose task has lost its row are still there to be read by an unscoped auditor.
  return sql`(SELECT ${id} WHERE EXISTS (SELECT 1 FROM tasks WHERE id = ${id})
    OR NOT EXISTS (SELECT 1 FROM main.tasks WHERE id = ${id}))`;
}

/** One column of the entry that a row points at. */
export function storedAt<Stored = string | null>(
  index: SQLWrapper | number,
  column: "entry" | "mac" | "detail" = "entry",
): SQL<Stored> {
  return sql`(SELECT ${sql.raw(column)} FROM ledger WHERE idx = ${index})`;
}

/** The rules that the newest entry names. Those of release 1.0 name none. */
export const RULES_IN_FORCE = sql`coalesce(${storedAt(LAST_INDEX)} ->> 'rules', 1)`;

/** One field of a detail: null if it has none, or is damaged. */
export function detailField(detail: SQLWrapper, field: string): SQL<string | null> {
  return sql`iif(json_valid(${detail}), json_extract(${detail}, ${sql.raw(`'$.${field}'`)}), NULL)`;
}

/** The ledger index of one of a task's entries. */
export function indexAt(taskId: Value, seq: SQLWrapper): SQL<number | null> {
  return sql`(SELECT idx FROM ledger WHERE task_id = ${taskId} AND task_seq = ${seq})`;
}

/** The text of `field` in one of a task's entries, or `ifErased`. */
export function proseAt(taskId: Value, seq: SQLWrapper, field: string, ifErased: string): SQL {
  return sql`(SELECT iif(detail IS NULL, ${ifErased}, ${detailField(sql`detail`, field)}) FROM ledger WHERE task_id = ${taskId} AND task_seq = ${seq})`;
}

/** Whether an entry of `kind` is about `subject`, after the index `after`. Without a subject it scans from there. */
export function hasEntry(kind: KindName, { subject, after = -1 }: { subject?: Value; after?: number }): SQL {
  const isAbout = subject === undefined ? sql`TRUE` : sql`subject = ${subject}`;
  return sql`EXISTS (SELECT 1 FROM ledger WHERE ${isAbout} AND kind = ${sql.raw(`'${kind}'`)} AND idx > ${after})`;
}

/** Whether the entry at `index` is of one of `kinds`, and has `value` in `field`. */
export function isEntryAbout(index: SQLWrapper, kinds: KindName[], field: string, value: SQLWrapper): SQL {
  return sql`EXISTS (SELECT 1 FROM ledger l WHERE l.idx = ${index} AND ${among(sql`l.kind`, kinds)} AND l.entry ->> ${field} = ${value} COLLATE BINARY)`;
}

export function revocationTime(tokenName: Value): SQL<string | null> {
  return sql`(SELECT coalesce(entry ->> 'at', '') FROM ledger WHERE subject = ${tokenName} AND kind = 'token.revoked')`;
}

export function revocationIndex(tokenName: Value): SQL<number> {
  return sql`(SELECT min(idx) FROM ledger WHERE subject = ${tokenName} AND kind = 'token.revoked')`;
}

export function isRedacted(index: number): SQL {
  return sql`EXISTS (SELECT 1 FROM ledger WHERE redacts = ${index})`;
}

export function hasResult(resultId: string): SQL {
  return sql`EXISTS (SELECT 1 FROM ledger WHERE ${RESULT_ID} = ${resultId} AND kind = 'ci')`;
}

export function hasFailedResult(commit: Value): SQL {
  return sql`EXISTS (SELECT 1 FROM ledger WHERE subject = ${commit} AND kind = 'ci' AND entry ->> 'status' = 'failure')`;
}

/** Whether a lead sent the task back or reopened it after it last named a commit, and after the last failure on `commit`. */
export function isSentBackSinceFailure(taskId: Value, commit: Value): SQL {
  return sql`EXISTS (SELECT 1 FROM ledger sent WHERE task_id = ${taskId} AND ${IS_TASK_CHANGE} AND kind IN ('task.reworked', 'task.reopened')
    AND NOT EXISTS (SELECT 1 FROM ledger WHERE subject = ${commit} AND kind = 'ci' AND entry ->> 'status' = 'failure' AND +idx > sent.idx)
    AND NOT EXISTS (SELECT 1 FROM ledger WHERE task_commit = ${commit} AND +task_id = ${taskId} AND +idx > sent.idx))`;
}

export function hasThoughtBy(taskId: Value, actor: Value): SQL {
  return sql`EXISTS (SELECT 1 FROM thought_records WHERE task_id = ${taskId} AND actor = ${actor})`;
}

export function hasRecordInSession(sessionId: string, from: number): SQL {
  return sql`EXISTS (SELECT 1 FROM thought_records WHERE session_id = ${sessionId} AND log_index >= ${from})`;
}

/** The `task_seq` of the task's next entry. */
export function nextSeqOf(taskId: Value): SQL<number> {
  return sql`(SELECT coalesce(max(l.task_seq) + 1, 0) FROM ledger l WHERE l.task_id = ${taskId})`;
}

/** The hash of the task's last thought, from its entry, so that no new thought links to the hash of a damaged record. */
export function chainTipOf(taskId: Value): SQL<string | null> {
  return sql`(SELECT l.entry ->> 'hash' FROM ledger l WHERE l.task_id = ${taskId} AND l.kind = 'thought' ORDER BY l.task_seq DESC LIMIT 1)`;
}

/** The same hash from the record, which may be damaged. It is cheaper, since it skips no entries of other kinds. */
export function likelyChainTipOf(taskId: Value): SQL<string | null> {
  return sql`(SELECT t.hash FROM thought_records t WHERE t.task_id = ${taskId} ORDER BY t.log_index DESC LIMIT 1)`;
}

/** The model's count of a task's attempts, for a row that is older than its column. */
export function attemptsOf(taskId: Value): SQL<number> {
  const changes = sql`ledger WHERE task_id = ${taskId} AND ${IS_TASK_CHANGE}`;
  return sql`(SELECT count(*) FROM ${changes} AND kind = 'task.claimed' AND entry ->> 'renewed' IS NULL AND entry ->> 'resumed' IS NULL
    AND idx > (SELECT coalesce(max(idx), -1) FROM ${changes} AND (kind IN ('task.reworked', 'task.reopened') OR entry ->> 'answers')))`;
}

/** Who held the task or wrote a thought on it, as `actor`, with their tokens. It steps from author to author in the index. */
export function selectWorkers(taskId: Value): SQL {
  const nextAuthor = (after: SQL): SQL =>
    sql`(SELECT min(actor) FROM thought_records WHERE task_id = ${taskId} AND actor > ${after})`;
  return sql`SELECT worker.actor, holder, owner FROM (
      WITH RECURSIVE authors(last) AS (SELECT ${nextAuthor(sql`''`)} UNION ALL SELECT ${nextAuthor(sql`last`)} FROM authors WHERE last IS NOT NULL)
      SELECT last AS actor FROM authors WHERE last IS NOT NULL
      UNION SELECT entry ->> 'actor' FROM ledger WHERE task_id = ${taskId} AND ${IS_TASK_CHANGE} AND kind = 'task.claimed'
    ) worker LEFT JOIN main.tokens ON name = worker.actor`;
}

function firstOfTask(taskId: Value, isWanted: SQL, field: string, order: "ASC" | "DESC"): SQL<string | null> {
  return sql`(SELECT entry ->> ${field} FROM ledger WHERE task_id = ${taskId} AND ${IS_TASK_CHANGE} AND ${isWanted} ORDER BY idx ${sql.raw(order)} LIMIT 1)`;
}

const IS_CLAIM = sql`kind = 'task.claimed'`;
const IS_FINISH = sql`entry ->> 'status' IN ('DONE', 'CANCELLED')`;

/** The model's `started_at` of the row `tasks`, also where the row is older than that column. */
export const STARTED_AT = sql<
  string | null
>`coalesce(tasks.started_at, ${firstOfTask(sql`tasks.id`, IS_CLAIM, "at", "ASC")})`;

/** The same for `finished_at`. */
export const FINISHED_AT = sql<string | null>`coalesce(tasks.finished_at,
  iif(tasks.status IN ('DONE', 'CANCELLED'), ${firstOfTask(sql`tasks.id`, IS_FINISH, "at", "DESC")}, NULL))`;

/** Who last held the task in the row `tasks`, or else who finished it. */
export const LAST_WORKER = sql<
  string | null
>`coalesce(${firstOfTask(sql`tasks.id`, IS_CLAIM, "actor", "DESC")}, ${firstOfTask(sql`tasks.id`, IS_FINISH, "actor", "DESC")})`;

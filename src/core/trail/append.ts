// Group commit of thoughts. It runs inside the task's object, one group at a time.
import { type SQL, sql } from "drizzle-orm";
import type { EntryOf } from "../../schema/entries.ts";
import { sessions, tasks, thoughtRecords } from "../../schema/tables.ts";
import type { NewThought, ThoughtRecord } from "../../schema/trail.ts";
import { among, selectAll } from "../database.ts";
import type { Env } from "../env.ts";
import { type Change, commit, LAST_INDEX, packValues } from "../ledger/commit.ts";
import { isCallers, matchReceipt, type StoredReceipt, selectReceipts } from "../ledger/receipts.ts";
import { prepareRetry } from "../ledger/write-once.ts";
import { recordHash } from "../proof/hash.ts";
import { ENTRY_VERSION } from "../proof/line.ts";
import { sessionClosed, sessionNotFound } from "../sessions/queries.ts";
import type { TaskWrite } from "../tasks/commands.ts";
import { type Head, type HeadColumns, headColumns, toHead } from "../tasks/head.ts";
import { taskNotFound } from "../tasks/queries.ts";

/** One request's thoughts, stored all or none. */
export interface Append extends TaskWrite {
  thoughts: (NewThought & { id: string })[];
}

/** Where the thoughts went. A repeat has no `links`: its records are read from `firstIndex` on. */
export interface Appended {
  firstIndex: number;
  links?: Pick<ThoughtRecord, "timestamp" | "prev_hash" | "hash">[];
}

export interface PendingAppend extends Append {
  resolve(appended: Appended): void;
  reject(error: unknown): void;
}

/** Reads D1, and answers each append that is a repeat or must be refused. Returns the rest. */
async function screen(env: Env, group: PendingAppend[]): Promise<{ head?: Head; accepted: PendingAppend[] }> {
  const { taskId } = group[0] as PendingAppend;
  const { last_seq, tip } = headColumns(sql`${taskId}`);
  const sessionIds = new Set(group.flatMap(({ thoughts }) => thoughts.flatMap(({ session_id }) => session_id ?? [])));
  const firstIds = group.map(({ thoughts }) => thoughts[0]?.id ?? "");
  const [[task], receipts, stored, knownSessions] = await selectAll<
    [HeadColumns, StoredReceipt, { id: string; log_index: number }, { id: string; closed_at: string | null }]
  >(env, [
    sql`SELECT ${last_seq.sql} AS last_seq, ${tip.sql} AS tip FROM ${tasks} WHERE id = ${taskId} AND deleted_at IS NULL`,
    selectReceipts(group.map(({ receipt }) => receipt).filter(isCallers)),
    sql`SELECT id, log_index FROM ${thoughtRecords} WHERE ${among(thoughtRecords.id, firstIds)}`,
    sql`SELECT id, closed_at FROM ${sessions} WHERE ${among(sessions.id, [...sessionIds])}`,
  ]);
  const closedAt = new Map(knownSessions.map(({ id, closed_at }) => [id, closed_at]));

  const accepted = group.filter(({ thoughts, receipt, resolve, reject }) => {
    try {
      const earlier = stored.find(({ id }) => id === thoughts[0]?.id) ?? matchReceipt(receipt, receipts);
      if (earlier) {
        resolve({ firstIndex: earlier.log_index as number });
        return false;
      }
      if (!task) throw taskNotFound(taskId);
      for (const { session_id } of thoughts) {
        if (session_id === undefined || closedAt.get(session_id) === null) continue;
        throw closedAt.has(session_id) ? sessionClosed(session_id) : sessionNotFound(session_id);
      }
      return true;
    } catch (refusal) {
      reject(refusal);
      return false;
    }
  });
  return { head: task && toHead(task), accepted };
}

/** Each row is made from its own entry, so the two cannot differ. Only the content is bound beside it. */
function insertRecords(contents: string[]): SQL[] {
  return packValues(contents).map(
    ({ json, first }) => sql`INSERT INTO ${thoughtRecords}
        (log_index, id, type, task_id, agent_id, actor, session_id, timestamp, prev_hash, hash, content)
      SELECT idx, entry ->> 'id', entry ->> 'type', task_id, entry ->> 'agent_id', entry ->> 'actor',
        entry ->> 'session_id', entry ->> 'timestamp', entry ->> 'prev_hash', entry ->> 'hash', content.value
      FROM json_each(${json}) content CROSS JOIN ledger ON idx = ${LAST_INDEX} - ${contents.length - 1 - first} + content.key`,
  );
}

/** Chains the appends onto `head` in one transaction, and acknowledges them only after it. */
async function commitAppends(env: Env, head: Head, appends: PendingAppend[]): Promise<Head> {
  const timestamp = new Date().toISOString();
  const change: Change = { drafts: [], receipts: [] };
  const contents: string[] = [];
  const links: NonNullable<Appended["links"]> = [];
  let { nextSeq, tip } = head;

  for (const { taskId: task_id, principal, receipt, thoughts } of appends) {
    const { actor } = principal;
    // Our own retries find an append by its record's id, so only a caller's key costs a row.
    if (isCallers(receipt)) change.receipts.push({ ...receipt, position: contents.length });
    for (const { id, type, content, agent_id = actor, session_id = null } of thoughts) {
      const hash = await recordHash({ id, type, task_id, content, timestamp, prev_hash: tip });
      // The keys are in sorted order, which makes JSON.stringify canonical here.
      const entry: EntryOf<"thought"> = {
        actor,
        agent_id,
        at: timestamp,
        hash,
        id,
        kind: "thought",
        prev_hash: tip,
        session_id,
        task_id,
        task_seq: nextSeq++,
        timestamp,
        type,
        v: ENTRY_VERSION,
      };
      change.drafts.push({ entry, canonical: JSON.stringify(entry) });
      contents.push(content);
      links.push({ timestamp, prev_hash: tip, hash });
      tip = hash;
    }
  }

  let firstIndex = (await commit(env, { ...change, rows: insertRecords(contents) })) as number;
  for (const { thoughts, resolve } of appends) {
    resolve({ firstIndex, links: links.splice(0, thoughts.length) });
    firstIndex += thoughts.length;
  }
  return { nextSeq, tip };
}

/** Two tries of one write must not share a transaction. The later one waits, and then finds the earlier. */
function withoutTwins(appends: PendingAppend[]): PendingAppend[] {
  const seen = new Set<string>();
  return appends.filter(({ receipt: { actor, key } }) => !seen.has(`${actor} ${key}`) && seen.add(`${actor} ${key}`));
}

/**
 * Answers every append of the group, and returns the head that it leaves. With a known head it writes without
 * reading: if a guard aborts that, or the outcome is unclear, it reads D1 and judges each append again.
 */
export async function appendGroup(
  env: Env,
  knownHead: Head | undefined,
  group: PendingAppend[],
): Promise<Head | undefined> {
  let [head, pending, attempt] = [knownHead, group, 0];
  while (pending.length > 0) {
    try {
      if (!head) ({ head, accepted: pending } = await screen(env, pending));
      if (!head || pending.length === 0) break;
      const batch = new Set(withoutTwins(pending));
      head = await commitAppends(env, head, [...batch]);
      pending = pending.filter((append) => !batch.has(append));
      if (pending.length > 0) head = undefined;
    } catch (error) {
      head = undefined;
      await prepareRetry(error, ++attempt).catch((final: unknown) => {
        for (const { reject } of pending.splice(0)) reject(final);
      });
    }
  }
  return head;
}

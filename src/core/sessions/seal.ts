import { and, eq, isNull, lt, sql } from "drizzle-orm";
import { sessions, thoughtRecords } from "../../schema/tables.ts";
import { database } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure } from "../errors.ts";
import { toFailure } from "../faults.ts";
import { draftEntry, LAST_INDEX } from "../ledger/commit.ts";
import { findReceipt, internalReceipt, isCallers, type Receipt } from "../ledger/receipts.ts";
import { writeOnce } from "../ledger/write-once.ts";
import { SEAL_ALGORITHM, type SessionTree } from "../proof/seal.ts";
import { getSession, readSessionTrees, sessionClosed } from "./queries.ts";

const CRON_ACTOR = "system:cron";
const SEALS_PER_RUN = 20;
// A session closed more recently is probably being sealed right now.
const INTERRUPTED_AFTER_MS = 30_000;

/** From here on a trigger refuses the session's records, so a racing append is either in the root or refused. */
async function close(env: Env, session_id: string, at: string): Promise<void> {
  const hasRecords = sql`EXISTS (SELECT 1 FROM ${thoughtRecords} WHERE session_id = ${session_id})`;
  await database(env)
    .update(sessions)
    .set({ closed_at: at })
    .where(and(eq(sessions.id, session_id), isNull(sessions.closed_at), hasRecords));
}

export async function sealSession(env: Env, actor: string, receipt: Receipt, session_id: string): Promise<void> {
  // Closing cannot be undone, so a key that was used for something else must be refused before it.
  if (isCallers(receipt) && (await findReceipt(env, receipt))) return;
  await writeOnce({ env, receipt }, async (at) => {
    await close(env, session_id, at);
    const session = await getSession(env, session_id);
    if (session.seal_index !== null) throw sessionClosed(session_id);
    const tree = (await readSessionTrees(env, [session_id])).get(session_id) as SessionTree;
    if (session.closed_at === null || tree.size === 0) {
      const message = `Session ${session_id} has no records, and stays open. Call thought_record with its session_id first.`;
      throw new Failure("ERR_NO_RECORDS", message, { session_id });
    }
    const seal = { root: await tree.root(), record_count: tree.size };
    const sealed = { ...seal, finalized_at: at, seal_index: LAST_INDEX };
    return {
      draft: await draftEntry(actor, at, { kind: "session.sealed", session_id, algorithm: SEAL_ALGORITHM, ...seal }),
      rows: [database(env).update(sessions).set(sealed).where(eq(sessions.id, session_id))],
    };
  });
}

export async function finishInterruptedSeals(env: Env): Promise<void> {
  const closed = await database(env)
    .select({ id: sessions.id })
    .from(sessions)
    .where(
      and(
        lt(sessions.closed_at, new Date(Date.now() - INTERRUPTED_AFTER_MS).toISOString()),
        isNull(sessions.seal_index),
      ),
    )
    .limit(SEALS_PER_RUN);
  for (const { id } of closed) await sealSession(env, CRON_ACTOR, internalReceipt(), id).catch(toFailure);
}

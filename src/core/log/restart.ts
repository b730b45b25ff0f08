import { sql } from "drizzle-orm";
import type { EntryOf } from "../../schema/entries.ts";
import { select, selectAll } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure } from "../errors.ts";
import { keysOf } from "../keys.ts";
import { draftEntry } from "../ledger/commit.ts";
import { readEntry } from "../ledger/read.ts";
import { writeOnce } from "../ledger/write-once.ts";
import type { Call } from "../operation.ts";
import { askLog, divergedFailure, pinLog } from "./client.ts";
import type { LogState } from "./store.ts";

/** Checked first, because a restart gives up the old tree, and a ledger with holes could not start a new one. */
async function requireWholeLedger(env: Env): Promise<void> {
  const [[gap], [task]] = await selectAll<[{ idx: number }, { task_id: string }]>(env, [
    sql`SELECT idx FROM ledger l WHERE idx <> 0 AND NOT EXISTS (SELECT 1 FROM ledger WHERE idx = l.idx - 1) LIMIT 1`,
    sql`SELECT task_id FROM ledger l WHERE task_id IS NOT NULL AND task_seq IS NOT 0 AND NOT EXISTS (
      SELECT 1 FROM ledger WHERE task_id = l.task_id AND task_seq = l.task_seq - 1 AND idx < l.idx) LIMIT 1`,
  ]);
  if (!gap && !task) return;
  const hole = gap ? `before index ${gap.idx}` : `among the entries of task ${task?.task_id}`;
  throw new Failure("ERR_LOG_DIVERGED", `The ledger has a hole ${hole}. Restore D1 to a time before the damage first.`);
}

export async function restartLog(call: Call): Promise<{ state: LogState; index: number }> {
  const { env, principal } = call;
  const { name: origin } = (await keysOf(env)).signer;
  const written = await writeOnce(call, async (at) => {
    const old = await pinLog(env);
    // An empty log has signed nothing that a new one could contradict.
    const mayKeepName = old.size === 0 && old.divergence !== null;
    if ((old.origin === origin && !mayKeepName) || old.retiredOrigins.includes(origin)) {
      throw new Failure(
        "ERR_INVALID_TRANSITION",
        `The key name ${origin} has signed checkpoints that a new log could contradict. First set CAIRN_SIGNING_KEY to a new key with a new name, from \`cairn keygen\`.`,
      );
    }
    const [last] = await select<{ idx: number | null }>(env, sql`SELECT max(idx) AS idx FROM ledger`);
    await requireWholeLedger(env);
    return {
      // Two restarts at once could write the same bytes twice, which the log would take for a replay.
      staleIf: [sql`EXISTS (SELECT 1 FROM ledger WHERE idx > ${last?.idx ?? -1} AND kind = 'log.restarted')`],
      draft: await draftEntry(principal.actor, at, {
        kind: "log.restarted",
        origin,
        previous_checkpoint: old.checkpoint,
        previous_key: old.key,
      }),
    };
  });
  const index = written.index as number;
  const entry = await readEntry<EntryOf<"log.restarted">>(env, index);
  const state = await askLog(env, (log) => log.restart(entry?.origin ?? origin, index));
  if (state.divergence) throw divergedFailure(state.divergence);
  return { state, index };
}

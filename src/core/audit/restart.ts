import { sql } from "drizzle-orm";
import { writePermit } from "../../schema/tables.ts";
import { planEntry } from "../ledger/plan.ts";
import { ledgerSize, readEntry } from "../ledger/read.ts";
import { IS_RESTORING } from "../ledger/restoring.ts";
import { writeOnce } from "../ledger/write.ts";
import { askLog, divergedFailure, pinLog } from "../log/client.ts";
import { originSpent } from "../log/origins.ts";
import type { LogState } from "../log/store.ts";
import { Failure } from "../model/failure.ts";
import type { EntryOf } from "../model/registry.ts";
import type { Call } from "../operation/operation.ts";
import { selectAll } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { SCAN_ROWS } from "./verify/check.ts";

/** Where the first hole is among the next entries from index `from` on. */
async function findHole(workspace: Workspace, from: number): Promise<string | undefined> {
  const page = sql`(SELECT idx, task_id, task_seq FROM ledger WHERE idx >= ${from === 0 ? -Number.MAX_VALUE : from}
    ORDER BY idx LIMIT ${SCAN_ROWS}) l`;
  const [[gap], [task]] = await selectAll<[{ idx: number }, { task_id: string }]>(workspace, [
    sql`SELECT idx FROM ${page} WHERE idx <> 0 AND NOT EXISTS (SELECT 1 FROM ledger WHERE idx = l.idx - 1) LIMIT 1`,
    sql`SELECT task_id FROM ${page} WHERE task_id IS NOT NULL AND task_seq IS NOT 0 AND NOT EXISTS (
      SELECT 1 FROM ledger WHERE task_id = l.task_id AND task_seq = l.task_seq - 1 AND idx < l.idx) LIMIT 1`,
  ]);
  return gap ? `before index ${gap.idx}` : task && `among the entries of task ${task.task_id}`;
}

/** Checked first, because a restart gives up the old tree, and a ledger with holes could not start a new one. */
async function requireWholeLedger(workspace: Workspace, size: number): Promise<void> {
  for (let from = 0; from === 0 || from < size; from += SCAN_ROWS) {
    const hole = await findHole(workspace, from);
    if (hole)
      throw new Failure(
        "ERR_LOG_DIVERGED",
        `The ledger has a hole ${hole}. Restore D1 to a time before the damage first.`,
      );
  }
}

export async function restartLog(call: Call): Promise<{ state: LogState; index: number }> {
  const { workspace } = call;
  const { name: origin } = (await workspace.keys()).signer;
  const written = await writeOnce(call, async (author) => {
    const old = await pinLog(workspace);
    // An empty log has signed nothing that a new one could contradict.
    const mayKeepName = old.size === 0 && old.divergence !== null;
    if ((old.origin === origin && !mayKeepName) || old.retiredOrigins.includes(origin)) throw originSpent(origin);
    const size = await ledgerSize(workspace);
    await requireWholeLedger(workspace, size);
    return planEntry(author, undefined, {
      fields: { kind: "log.restarted", origin, previous_checkpoint: old.checkpoint, previous_key: old.key },
      despite: "another key",
      // From this entry on, an isolate that still holds the old key must not write.
      rows: [workspace.db.delete(writePermit)],
      // Two restarts at once could write the same bytes twice, which the log would take for a replay.
      guards: [sql`EXISTS (SELECT 1 FROM ledger WHERE idx >= ${size} AND kind = 'log.restarted')`, IS_RESTORING],
    });
  });
  const index = written.index as number;
  const entry = await readEntry<EntryOf<"log.restarted">>(workspace, index);
  const state = await askLog(workspace, (log) => log.restart(entry?.origin ?? origin, index));
  if (state.divergence) throw divergedFailure(state.divergence);
  return { state, index };
}

import { writePermit } from "../../schema/tables.ts";
import { historySize, readEntry } from "../history/lines.ts";
import { hasEntry } from "../history/sql.ts";
import { findHole } from "../history/storage.ts";
import { IS_PAUSED, requireNoRepair } from "../ledger/pause.ts";
import { planEntry } from "../ledger/plan.ts";
import { writeOnce } from "../ledger/write.ts";
import { askLog, divergedFailure, pinLog } from "../log/client.ts";
import { originSpent } from "../log/origins.ts";
import type { LogState } from "../log/store.ts";
import { ADVICE } from "../model/advice.ts";
import { Failure } from "../model/failure.ts";
import type { EntryOf } from "../model/registry.ts";
import type { Call } from "../operation/operation.ts";
import type { Workspace } from "../platform/workspace.ts";

/** Checked first, because a restart gives up the old tree, and a ledger with holes could not start a new one. */
async function requireWholeLedger(workspace: Workspace, size: number): Promise<void> {
  const hole = await findHole(workspace, size);
  if (!hole) return;
  const where = "index" in hole ? `before index ${hole.index}` : `among the entries of task ${hole.task_id}`;
  throw new Failure("ERR_LOG_DIVERGED", `The ledger has a hole ${where}. ${ADVICE.hole}`);
}

export async function restartLog(call: Call): Promise<{ state: LogState; index: number }> {
  const { workspace } = call;
  const { name: origin } = (await workspace.keys()).signer;
  const written = await writeOnce(call, async (author) => {
    await requireNoRepair(workspace);
    const old = await pinLog(workspace);
    // An empty log has signed nothing that a new one could contradict.
    const mayKeepName = old.size === 0 && old.divergence !== null;
    if ((old.origin === origin && !mayKeepName) || old.retiredOrigins.includes(origin)) throw originSpent(origin);
    const size = await historySize(workspace);
    await requireWholeLedger(workspace, size);
    return planEntry(author, undefined, {
      fields: { kind: "log.restarted", origin, previous_checkpoint: old.checkpoint, previous_key: old.key },
      despite: "another key",
      // From this entry on, an isolate that still holds the old key must not write.
      rows: [workspace.db.delete(writePermit)],
      // Two restarts at once could write the same bytes twice, which the log refuses as a duplicate.
      guards: [hasEntry("log.restarted", { after: size - 1 }), IS_PAUSED],
    });
  });
  const index = written.index as number;
  const entry = await readEntry<EntryOf<"log.restarted">>(workspace, index);
  const state = await askLog(workspace, (log) => log.restart(entry?.origin ?? origin, index));
  if (state.divergence) throw divergedFailure(state.divergence);
  return { state, index };
}

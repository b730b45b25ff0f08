import { pruneGrants } from "../access/grant-rows.ts";
import { verifyNextSlice } from "../audit/patrol.ts";
import { checkNextParts } from "../audit/patrol-events.ts";
import { backUp } from "../backup/copy.ts";
import { isPaused } from "../ledger/pause.ts";
import { pruneInternalReceipts } from "../ledger/receipts.ts";
import { askLog, pinLog } from "../log/client.ts";
import { runChore } from "../platform/faults.ts";
import { logEvent } from "../platform/logging.ts";
import { within } from "../platform/patience.ts";
import type { Workspace } from "../platform/workspace.ts";
import { followSearch } from "../search/search.ts";
import { finishInterruptedSeals } from "../sessions/seal.ts";
import { endWaits } from "../tasks/operations/waits.ts";
import { recheckReadiness } from "../tasks/readiness/rebuild.ts";
import { fillFinishTimes } from "../tasks/reading/finished.ts";
import { tendNotices, tendStatuses } from "./notices/client.ts";

const CHORES: Record<string, (workspace: Workspace) => Promise<unknown>> = {
  finish_seals: finishInterruptedSeals,
  catch_up_log: pinLog,
  back_up: backUp,
  end_ci_waits: endWaits,
  recheck_readiness: recheckReadiness,
  fill_finish_times: fillFinishTimes,
  prune_receipts: pruneInternalReceipts,
  prune_grants: pruneGrants,
  verify_slice: verifyNextSlice,
  check_transcripts: checkNextParts,
  tend_notices: tendNotices,
  tend_statuses: tendStatuses,
  catch_up_search: followSearch,
};

/** How long a chore has the run to itself. Then the next one starts beside it. */
const PATIENCE_MS = 5000;

/** Gives true if the work succeeded. */
async function succeeds(chore: string, work: () => Promise<unknown>): Promise<boolean> {
  let isDone = false;
  await runChore(chore, async () => {
    await work();
    isDone = true;
  });
  return isDone;
}

/**
 * The cron's work. A chore that fails or hangs doesn't keep the others from running.
 * One that uses up the run's CPU time or queries does, so each run that doesn't finish makes the next begin one chore later.
 */
export async function runUpkeep(workspace: Workspace): Promise<void> {
  workspace.settings.requireSecrets();
  // If D1 does not answer, each chore will say so.
  if (await isPaused(workspace).catch(() => false)) return;
  let unfinished = 0;
  const begin = async (): Promise<void> => {
    unfinished = await askLog(workspace, (log) => log.beginUpkeep());
  };
  await within(PATIENCE_MS, runChore("begin_upkeep", begin));

  const chores = Object.entries(CHORES);
  const first = unfinished % chores.length;
  const outcomes: Promise<boolean>[] = [];
  for (const [chore, run] of [...chores.slice(first), ...chores.slice(0, first)]) {
    const outcome = succeeds(chore, () => run(workspace));
    outcomes.push(outcome);
    if ((await within(PATIENCE_MS, outcome)) === undefined) logEvent("info", "chore_slow", { chore });
  }
  if ((await Promise.all(outcomes)).every(Boolean))
    await runChore("end_upkeep", () => askLog(workspace, (log) => log.endUpkeep()));
}

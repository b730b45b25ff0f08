import { pruneGrants } from "../access/grant-rows.ts";
import { verifyNextSlice } from "../audit/patrol.ts";
import { checkNextParts } from "../audit/patrol-events.ts";
import { backUp } from "../backup/copy.ts";
import { pruneInternalReceipts } from "../ledger/receipts.ts";
import { isRestoring } from "../ledger/restoring.ts";
import { pinLog } from "../log/client.ts";
import { runChore } from "../platform/faults.ts";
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

/** The cron's work. One chore failing doesn't keep the others from running. */
export async function runUpkeep(workspace: Workspace): Promise<void> {
  workspace.settings.requireSecrets();
  // If D1 does not answer, each chore will say so.
  if (await isRestoring(workspace).catch(() => false)) return;
  for (const [chore, run] of Object.entries(CHORES)) await runChore(chore, () => run(workspace));
}

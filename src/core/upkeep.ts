import type { Env } from "./env.ts";
import { toFailure } from "./faults.ts";
import { pruneInternalReceipts } from "./ledger/receipts.ts";
import { pinLog } from "./log/client.ts";
import { finishInterruptedSeals } from "./sessions/seal.ts";
import { requireSecrets } from "./settings.ts";

/** The cron's work. One chore failing doesn't keep the others from running. */
export async function runUpkeep(env: Env): Promise<void> {
  requireSecrets(env);
  await finishInterruptedSeals(env).catch(toFailure);
  await pinLog(env).catch(toFailure);
  await pruneInternalReceipts(env).catch(toFailure);
}

import { requireNoRepair } from "../ledger/pause.ts";
import { pinSoundLog } from "../log/client.ts";
import type { LogView } from "../log/log.ts";
import { readWitnessPolicy } from "../log/witness-policy.ts";
import { ADVICE } from "../model/advice.ts";
import { Failure } from "../model/failure.ts";
import type { Workspace } from "../platform/workspace.ts";
import { readTarget } from "./notices/target.ts";
import { readGithub } from "./statuses/github.ts";

/** Checks the settings, and has the log compare itself with D1. Throws if anything is wrong. */
export async function checkHealth(workspace: Workspace): Promise<LogView> {
  workspace.settings.check();
  readTarget(workspace.settings);
  readGithub(workspace.settings);
  await readWitnessPolicy(workspace.settings);
  await requireNoRepair(workspace);
  const view = await pinSoundLog(workspace, 503);
  if (view.audit.damaged.length === 0) return view;
  const first_bad_index = Math.min(...view.audit.damaged.map((step) => step.first_bad_index));
  const message = `Verification found damage at index ${first_bad_index}. audit_verify_chain says what it is. ${ADVICE.repair}`;
  throw new Failure("ERR_HISTORY_DAMAGED", message, {
    first_bad_index,
    last_pass_ended_at: view.audit.passEndedAt ?? null,
  });
}

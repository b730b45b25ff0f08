// The end of a repair: it lists what it took out, records that it ran, and says what is left to do.

import { sql } from "drizzle-orm";
import type { Gap, Removal, RepairOutcome } from "../../schema/repair.ts";
import { derivedParts, readinessRebuild, repairMarker, repairRemovals } from "../../schema/tables.ts";
import { verifyNextSlice } from "../audit/patrol.ts";
import { historySize } from "../history/lines.ts";
import { findHole } from "../history/storage.ts";
import { planEntry } from "../ledger/plan.ts";
import { counted } from "../model/counted.ts";
import { select } from "../platform/database.ts";
import { runChore } from "../platform/faults.ts";
import type { Workspace } from "../platform/workspace.ts";
import { randomHex } from "../proof/hash.ts";
import { recheckReadiness } from "../tasks/readiness/rebuild.ts";
import type { Advance, Step } from "./step.ts";
import { changedMeanwhile, commitStep, currentAuthor } from "./step.ts";

const PAGE_REMOVALS = 1000;
const PAGE_BYTES = 1_000_000;

export async function listRemovals({ workspace, place }: Step): Promise<Advance> {
  const page = await select<Removal & { seq: number }>(
    workspace,
    sql`SELECT seq, what, log_index, stored, text FROM ${repairRemovals} WHERE seq IN (SELECT seq FROM (
        SELECT seq, total(bytes) OVER (ORDER BY seq) - bytes AS bytes_before FROM (
          SELECT seq, coalesce(octet_length(stored), 0) + coalesce(octet_length(text), 0) AS bytes
          FROM ${repairRemovals} WHERE seq > ${place.index} ORDER BY seq LIMIT ${PAGE_REMOVALS})
      ) WHERE bytes_before < ${PAGE_BYTES}) ORDER BY seq`,
  );
  return { next: page.at(-1)?.seq, removed: page.map(({ seq: _seq, ...removal }) => removal) };
}

async function adviseOnEntries(workspace: Workspace, { count, first_index }: Gap): Promise<string> {
  const cause = `${counted(count, "signed entry", "signed entries")} could not be put back, from index ${first_index}, which neither the database nor a copy has. If an export has them, run \`cairn repair\` with it. D1's Time Travel may bring them back too.`;
  return (await findHole(workspace, await historySize(workspace)))
    ? `${cause} Otherwise only a restore will do, since the log cannot restart on a ledger with holes: restore the backup or an export into a new, empty database.`
    : `${cause} Otherwise only a restart of the log will do, which signs the ledger as it stands, even a forged entry: set a new CAIRN_SIGNING_KEY and POST /v1/log/restart. Then run \`cairn repair\` again, and repeat any revocation or redaction that was lost.`;
}

function adviseOnTexts({ count, first_index }: Gap): string {
  return `The text of ${counted(count, "entry", "entries")} could not be put back, from index ${first_index}. Either no copy has it, or an entry that was lost at a restart may have redacted it. If an export has it, run \`cairn repair\` with that. Otherwise redact each entry that verification names, with POST /v1/redactions, which records the loss.`;
}

export async function finishRepair(step: Step): Promise<RepairOutcome> {
  const { workspace, log, marker, place } = step;
  const { lostEntries, lostTexts } = place;
  if (log.divergence && !lostEntries) throw changedMeanwhile(log.divergence.index);
  const { db } = workspace;
  const { entries, texts, rows, repeated } = marker;
  const counts = { entries, texts, rows, repeated, removed: await db.$count(repairRemovals) };
  const next_step = lostEntries ? await adviseOnEntries(workspace, lostEntries) : lostTexts && adviseOnTexts(lostTexts);

  // While signed entries are lost the log signs nothing, and a new entry could take the index of one.
  const record = lostEntries
    ? undefined
    : await planEntry({ workspace, ...(await currentAuthor(step)) }, undefined, {
        fields: { kind: "log.repaired", ...counts, nonce: randomHex(8) },
      });
  const log_index = await commitStep(step, {
    drafts: record?.drafts,
    // Without the last two, the readiness of tasks is worked out afresh.
    rows: [repairMarker, repairRemovals, derivedParts, readinessRebuild].map((table) => db.delete(table)),
  });
  // The cron would do both within a minute. The second looks again where damage was known, so that health recovers.
  await runChore("recheck_readiness", () => recheckReadiness(workspace));
  await runChore("verify_slice", () => verifyNextSlice(workspace));
  return { ...counts, lost_entries: lostEntries, lost_texts: lostTexts, log_index, next_step };
}

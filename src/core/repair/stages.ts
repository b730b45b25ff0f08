// A repair goes through its stages one request at a time. Each step is safe to repeat, and so is the whole repair.

import type { RepairProgress, RepairStep } from "../../schema/repair.ts";
import { REPAIR_STAGES } from "../../schema/repair.ts";
import { repairMarker, writePermit } from "../../schema/tables.ts";
import { requireContinuation } from "../backup/copy.ts";
import { Folder } from "../backup/folder.ts";
import { pausedForRestore, readRestoreMarker } from "../ledger/pause.ts";
import { divergedFailure, pinLog } from "../log/client.ts";
import type { LogView } from "../log/log.ts";
import { Failure, invalidField } from "../model/failure.ts";
import type { Call } from "../operation/operation.ts";
import { openValue, signValue } from "../platform/keys.ts";
import { misconfigured } from "../platform/settings.ts";
import type { Workspace } from "../platform/workspace.ts";
import { randomHex } from "../proof/hash.ts";
import { mendEntries } from "./entries.ts";
import { finishRepair, listRemovals } from "./finish.ts";
import { removeDamagedReceipts } from "./receipts.ts";
import { mendRows } from "./rows.ts";
import type { Advance, Place, Step } from "./step.ts";
import { mendTail } from "./tail.ts";
import { mendTexts } from "./texts.ts";

const STAGES: Record<Exclude<Place["stage"], "finish">, (step: Step) => Promise<Advance>> = {
  entries: mendEntries,
  tail: mendTail,
  texts: mendTexts,
  rows: mendRows,
  receipts: removeDamagedReceipts,
  removals: listRemovals,
};

const NOTHING_SIGNED =
  "This log has signed nothing, so there is nothing to repair, and nothing was changed. To bring an earlier history here, use `cairn restore`, with an export or the file from `cairn backup get`.";

/** With entries lost, texts and rows may be all that is left of them, and a lost redaction could be undone. */
function stageAfter({ stage, lostEntries }: Place): Place["stage"] {
  if (stage === "tail" && lostEntries) return "removals";
  return REPAIR_STAGES[REPAIR_STAGES.indexOf(stage) + 1] as Place["stage"];
}

/** Throws unless the log can say which entries were signed. */
async function pinWholeLog(workspace: Workspace): Promise<LogView> {
  const log = await pinLog(workspace);
  const { divergence, size, adoptedBelow, inherited = 0 } = log;
  if (divergence?.isWrongKey) throw divergedFailure(divergence);
  // Just after a deploy the log can still hold its own key, while this Worker has another.
  if (log.key !== (await workspace.keys()).signer.verifierKey)
    throw misconfigured(`CAIRN_SIGNING_KEY is not the key of this log (${log.origin}). Put that key back`);
  if (!divergence || size >= Math.max(adoptedBelow, inherited)) return log;
  throw new Failure(
    "ERR_LOG_DIVERGED",
    `This log began on an existing ledger, and stopped at index ${size}. So it cannot tell which later entries were signed before, and nothing was changed. If its storage was lost after a change of key, only a restart of the log will do: POST /v1/log/restart. Otherwise restore the backup or an export into a new, empty database.`,
  );
}

/** A log that lost its storage rebuilds itself from a cut ledger, and finds nothing wrong. Only its backup knows better. */
async function requireAllThatWasBackedUp(workspace: Workspace): Promise<void> {
  if (!workspace.files) return;
  const folder = new Folder(workspace, (await workspace.keys()).signer.name);
  try {
    // Read before the log is pinned, or a copy that the cron has just made would be ahead of it.
    const { manifest } = await folder.readManifest();
    if (manifest) await requireContinuation(workspace, await pinLog(workspace), folder, manifest);
  } catch (error) {
    // A backup that cannot be read must not stop a repair from an export.
    if (error instanceof Failure && error.code === "ERR_LOG_DIVERGED") throw error;
  }
}

/** It takes over from an earlier repair, and keeps that one's counts and removals. */
async function start(workspace: Workspace): Promise<Place> {
  if (await readRestoreMarker(workspace)) throw pausedForRestore();
  const { size, divergence } = await pinWholeLog(workspace);
  const { db } = workspace;
  const earlier = await db.select().from(repairMarker).get();
  // A repair ends with an entry of its own, and a restore needs an empty ledger.
  if (size === 0 && !divergence && !earlier) throw new Failure("ERR_INVALID_TRANSITION", NOTHING_SIGNED);
  await requireAllThatWasBackedUp(workspace);
  const id = randomHex(16);
  // Without the permit nothing else commits, and the log grants none while the marker stands.
  await db.batch([db.delete(repairMarker), db.insert(repairMarker).values({ ...earlier, id }), db.delete(writePermit)]);
  return { repairId: id, stage: "entries", index: 0 };
}

async function resume(call: Call, { cursor = "", lines = [], looked_below = 0 }: RepairStep): Promise<Step> {
  const { workspace } = call;
  const place = await openValue<Place>(await workspace.keys(), "cursor", cursor);
  if (!place?.repairId) throw invalidField("cursor", "is not one of a repair, so start again without it");
  const marker = await workspace.db.select().from(repairMarker).get();
  if (marker?.id !== place.repairId) {
    const cause = marker ? "Another repair has taken over from this one." : "This repair has finished, or was stopped.";
    throw new Failure("ERR_INVALID_TRANSITION", cause);
  }
  const offered = Map.groupBy(lines, ({ index }) => index);
  return { call, workspace, log: await pinWholeLog(workspace), marker, place, offered, lookedBelow: looked_below };
}

async function report(
  workspace: Workspace,
  place: Place,
  { wanted = [], removed = [] }: Advance,
): Promise<RepairProgress> {
  const cursor = await signValue(await workspace.keys(), "cursor", place);
  return { stage: place.stage, index: place.index, cursor, wanted, removed, outcome: null };
}

export async function takeRepairStep(call: Call, input: RepairStep): Promise<RepairProgress> {
  if (input.cursor === undefined) return report(call.workspace, await start(call.workspace), {});
  const step = await resume(call, input);
  const { stage } = step.place;
  if (stage === "finish")
    return { stage, index: 0, cursor: null, wanted: [], removed: [], outcome: await finishRepair(step) };
  const { next, wanted, removed, ...reached } = await STAGES[stage](step);
  const place = { ...step.place, ...reached, index: next ?? 0 };
  return report(call.workspace, next === undefined ? { ...place, stage: stageAfter(place) } : place, {
    wanted,
    removed,
  });
}

/** What it has taken out stays, for the next repair to list. */
export async function stopRepair({ db }: Workspace): Promise<boolean> {
  return (await db.delete(repairMarker).returning()).length > 0;
}

// The first and the last step of a restore. Each is safe to repeat.

import type { Progress, Source } from "../../../schema/restore.ts";
import { restoreMarker, writePermit } from "../../../schema/tables.ts";
import { readEntry } from "../../history/lines.ts";
import { commitNow } from "../../ledger/commit.ts";
import { planEntry } from "../../ledger/plan.ts";
import { writeOnce } from "../../ledger/write.ts";
import type { Adopted, OldCheckpoint } from "../../log/adoption.ts";
import { askLog, pinLog, pinSoundLog } from "../../log/client.ts";
import { originSpent, spentOrigins } from "../../log/origins.ts";
import { Failure } from "../../model/failure.ts";
import type { Call } from "../../operation/operation.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { hasMovedFrom, openSource, readStage, requireUnderWay } from "./source.ts";

async function adopt(workspace: Workspace, old: OldCheckpoint): Promise<Adopted> {
  const { verifierKey } = (await workspace.keys()).signer;
  return askLog(workspace, (log) => log.adopt(old, verifierKey));
}

/** The final reply again, if the restore of this export has finished already. */
async function findFinished(workspace: Workspace, { size, note }: OldCheckpoint): Promise<Progress | undefined> {
  const last = await readEntry(workspace, size);
  if (last?.kind !== "log.restarted" || last.previous_checkpoint !== note) return undefined;
  const { origin, key, checkpoint } = await pinSoundLog(workspace);
  return { size, stored: size, restarted: { origin, key, checkpoint, log_index: size } };
}

function inUse(stored: number): Failure {
  const message = `This deployment is in use: its ledger has ${stored} ${stored === 1 ? "entry" : "entries"}. Nothing was written. Restore into a new, empty database, and create no token there first.`;
  return new Failure("ERR_INVALID_TRANSITION", message);
}

export async function startRestore(workspace: Workspace, source: Source, earlierOrigins: string[]): Promise<Progress> {
  const old = await openSource(source);
  const stage = await readStage(workspace);
  const { marked, stored } = stage;
  if (marked === null && stored > 0) {
    const finished = await findFinished(workspace, old);
    if (finished) return finished;
    throw inUse(stored);
  }
  const { name } = (await workspace.keys()).signer;
  // The log can be older than the database, if only that was replaced.
  const spentHere = marked === null ? spentOrigins(await pinLog(workspace)) : [];
  if ([old.origin, ...earlierOrigins, ...spentHere].includes(name)) throw originSpent(name);

  if (stored > 0) requireUnderWay(stage, old);
  else {
    const { db } = workspace;
    // Without the permit nothing else commits, and the log grants none while the marker stands.
    const rows = [
      db.delete(restoreMarker),
      db.insert(restoreMarker).values({ checkpoint: source.checkpoint, key: source.key }),
      db.delete(writePermit),
    ];
    await commitNow(workspace, [{ guards: [hasMovedFrom(stage)], drafts: [], rows }]);
  }
  await adopt(workspace, old);
  return { size: old.size, stored, restarted: null };
}

/** One commit writes `log.restarted` and removes the marker. The log notices by itself, so a crash after it loses nothing. */
export async function finishRestore(call: Call, source: Source): Promise<Progress> {
  const { workspace } = call;
  const old = await openSource(source);
  const stage = await readStage(workspace);
  const finished = stage.marked === null && (await findFinished(workspace, old));
  if (finished) return finished;
  requireUnderWay(stage, old);
  const { stored } = stage;
  if (stored !== old.size) {
    const message = `The ledger has ${stored} entries, and the export ${old.size}. Load the rest first.`;
    throw new Failure("ERR_INVALID_TRANSITION", message);
  }
  const adopted = await adopt(workspace, old);
  if (!adopted.isChecked) return { size: old.size, stored, checked: adopted.size, restarted: null };

  const { name: origin } = (await workspace.keys()).signer;
  const events_absent_below = (await workspace.db.select().from(restoreMarker).get())?.events_absent_below ?? undefined;
  await writeOnce(call, async (author) => {
    if (author.isRetry && (await readStage(workspace)).marked === null) return undefined;
    return planEntry(author, undefined, {
      fields: {
        kind: "log.restarted",
        origin,
        previous_checkpoint: old.note,
        previous_key: source.key,
        events_absent_below,
      },
      despite: "another key",
      guards: [hasMovedFrom(stage)],
      rows: [workspace.db.delete(restoreMarker)],
    });
  });
  return finishRestore(call, source);
}

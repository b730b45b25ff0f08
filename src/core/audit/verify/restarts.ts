import { parseEntry } from "../../history/lines.ts";
import { readRestarts } from "../../history/parts.ts";
import { askLog, continues } from "../../log/client.ts";
import type { SignedHead } from "../../log/store.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { openCheckpoint } from "../../proof/checkpoint.ts";
import { parseVerifier } from "../../proof/note.ts";

export interface Restart {
  index: number;
  at: string;
  actor: string;
  previousKey: string;
  previousCheckpoint: string;
  /** How many entries the old log had signed beyond those that the new one adopted. */
  lost: number;
}

/** Newest first. An entry that the log did not sign is no restart, and verification reports it. */
export async function readSignedRestarts(workspace: Workspace): Promise<Restart[]> {
  const stored = await readRestarts(workspace.unscoped());
  const isSigned = stored.length === 0 ? [] : await askLog(workspace, (log) => log.holds(stored));
  const restarts = stored.flatMap(({ index, entry: text }, position) => {
    const entry = parseEntry(text);
    if (!isSigned[position] || entry.kind !== "log.restarted") return [];
    const { at = "", actor = "", previous_key: previousKey = "", previous_checkpoint: previousCheckpoint = "" } = entry;
    const lost = Math.max(Number(previousCheckpoint.split("\n")[1]) - index, 0);
    return { index, at, actor, previousKey, previousCheckpoint, lost };
  });
  return restarts.sort((left, right) => right.index - left.index);
}

/** The latest restart that gave up signed entries. `lost` misses those whose indexes other writes had taken. */
export async function findLossyRestart(workspace: Workspace, log: SignedHead): Promise<Restart | undefined> {
  for (const restart of await readSignedRestarts(workspace)) {
    const previous = await openCheckpoint(restart.previousCheckpoint, await parseVerifier(restart.previousKey));
    if (!(await continues(workspace, log, previous))) return restart;
  }
  return undefined;
}

// The cron's check of transcripts' events: each new part once, and a few old ones each minute, round and round.

import type { StoredPart } from "../history/parts.ts";
import { placePart, readPartsBetween } from "../history/parts.ts";
import type { DamagedStep } from "../log/audit-notes.ts";
import { askLog, pinLog } from "../log/client.ts";
import { logEvent } from "../platform/logging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { deleteRedactedEvents } from "./redacted-events.ts";
import { openPart } from "./verify/events.ts";
import { START } from "./verify/walks.ts";

const NEW_PARTS = 100;
const OLD_PARTS = 5;

/** Where to go on after `parts`, which were read with `limit`. Undefined if there are no more. */
function indexAfter(parts: StoredPart[], limit: number): number | undefined {
  const last = parts[limit - 1];
  return last && last.index + 1;
}

export async function checkNextParts(workspace: Workspace): Promise<void> {
  if (!workspace.files) return;
  const { size, audit, divergence } = await pinLog(workspace);
  if (divergence) return;
  const { nextNew, nextOld } = audit.parts ?? { nextNew: 0, nextOld: 0 };
  const [fresh, old] = await Promise.all([
    readPartsBetween(workspace, nextNew, size, NEW_PARTS),
    readPartsBetween(workspace, nextOld, nextNew, OLD_PARTS),
  ]);
  if (fresh.length + old.length === 0 && nextOld === 0) return;
  const damaged: DamagedStep[] = [];
  for (const stored of [...fresh, ...old]) {
    const { task_id: taskId, transcript_id, part } = placePart(stored);
    const { fault } = await openPart(workspace, stored);
    if (!fault) continue;
    logEvent("error", "damage_found", { index: stored.index });
    damaged.push({
      taskId,
      position: { ...START, part: [transcript_id, part - 1] },
      length: 1,
      first_bad_index: stored.index,
    });
  }
  const parts = { nextNew: indexAfter(fresh, NEW_PARTS) ?? size, nextOld: indexAfter(old, OLD_PARTS) ?? 0 };
  await askLog(workspace, (log) => log.noteAudit({ pass: { parts }, damaged }));
  // In case a redaction was cut off before it had deleted its object.
  await deleteRedactedEvents(workspace, [...fresh, ...old]);
}

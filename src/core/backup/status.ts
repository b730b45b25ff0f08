// How far the backup has come. The log keeps a note of it, so that the status and the notices need not ask the bucket.

import type { BackupStatus } from "../../schema/backups.ts";
import { parseEntry, readStoredEntry } from "../history/lines.ts";
import { askLog } from "../log/client.ts";
import type { LogView } from "../log/log.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Manifest } from "./folder.ts";

export const STALE_MINUTES = 15;

/** Until there is a whole copy, the note has the size 0, and the time at which the first copy began or last got further. */
export async function noteProgress(workspace: Workspace, log: LogView, manifest: Manifest | undefined): Promise<void> {
  const noted = log.audit.backup;
  if (!manifest && noted?.size === 0) return;
  const { size, at } = manifest?.copy ?? { size: 0, at: manifest?.written_at ?? new Date().toISOString() };
  if (size !== noted?.size || at !== noted.at)
    await askLog(workspace, (each) => each.noteAudit({ pass: { backup: { size, at } } }));
}

/** 0 for a time that is missing, damaged or ahead. */
function secondsSince(time: unknown): number {
  return Math.max(Math.floor((Date.now() - Date.parse(String(time))) / 1000) || 0, 0);
}

/** The age is that of the oldest entry that the backup lacks, so an idle log's backup does not grow old. */
export async function readBackupStatus(workspace: Workspace, log: LogView): Promise<BackupStatus> {
  if (!workspace.files) return { state: "off", size: 0, copied_at: null, age_seconds: null };
  const { size = 0, at = null } = log.audit.backup ?? {};
  // What a new log adopted has waited only since the entry of its restart.
  const oldest = size < log.size ? await readStoredEntry(workspace, Math.max(size, log.adoptedBelow)) : undefined;
  const age_seconds = secondsSince(oldest && parseEntry(oldest.entry).at);
  // The first copy of a long history takes many runs. It is stale only if it has stopped getting further.
  const isUnderWay = size === 0 && at !== null && secondsSince(at) <= STALE_MINUTES * 60;
  const state = age_seconds > STALE_MINUTES * 60 && !isUnderWay ? "stale" : "on";
  return { state, size, copied_at: size > 0 ? at : null, age_seconds };
}

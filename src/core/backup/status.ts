import type { BackupStatus } from "../../schema/backups.ts";
import { parseEntry, readStoredEntry } from "../history/lines.ts";
import type { LogView } from "../log/log.ts";
import type { Workspace } from "../platform/workspace.ts";

export const STALE_MINUTES = 15;

/** The age is that of the oldest entry that the backup lacks, so an idle log's backup does not grow old. */
export async function readBackupStatus(workspace: Workspace, log: LogView): Promise<BackupStatus> {
  if (!workspace.files) return { state: "off", size: 0, copied_at: null, age_seconds: null };
  const { size = 0, at = null } = log.audit.backup ?? {};
  // What a new log adopted has waited only since the entry of its restart.
  const oldest = size < log.size ? await readStoredEntry(workspace, Math.max(size, log.adoptedBelow)) : undefined;
  const waitedMs = oldest && Date.now() - Date.parse(String(parseEntry(oldest.entry).at));
  const age_seconds = Math.max(Math.floor((waitedMs || 0) / 1000), 0);
  return { state: age_seconds > STALE_MINUTES * 60 ? "stale" : "on", size, copied_at: at, age_seconds };
}

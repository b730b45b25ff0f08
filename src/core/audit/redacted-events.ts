import { deleteEvents } from "../history/event-files.ts";
import type { StoredPart } from "../history/parts.ts";
import { placePart } from "../history/parts.ts";
import { askLog } from "../log/client.ts";
import type { Workspace } from "../platform/workspace.ts";
import { findRedacted } from "./verify/lines.ts";

/** Of those `parts` that are redacted. A deletion is for good, so the log must have signed both the part and its redaction. */
export async function deleteRedactedEvents(workspace: Workspace, parts: StoredPart[]): Promise<void> {
  const marked = parts.filter(({ is_redacted }) => is_redacted);
  if (!workspace.files || marked.length === 0) return;
  const indexes = marked.map(({ index }) => index);
  const redacted = await findRedacted(workspace, indexes);
  const isSigned = await askLog(workspace, (log) => log.holds(marked));
  const due = marked.filter(({ index }, position) => isSigned[position] && redacted.has(index));
  const hashes = due.map((stored) => placePart(stored).events_hash);
  await deleteEvents(workspace, hashes);
}

// Checks the events of transcripts' parts against their entries.

import { fetchEvents } from "../../history/event-files.ts";
import { parseEntry } from "../../history/lines.ts";
import type { StoredPart } from "../../history/parts.ts";
import { placePart, readRestarts, readTaskParts } from "../../history/parts.ts";
import type { PartKey } from "../../log/audit-notes.ts";
import { askLog } from "../../log/client.ts";
import type { EntryOf } from "../../model/registry.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { TextFinding } from "../../proof/check.ts";
import { checkEvents } from "../../proof/check.ts";
import type { Check, Step } from "./check.ts";
import { findRedacted } from "./lines.ts";

/** Exactly one of these is set. */
export interface OpenedPart {
  /** The object, which is the one that the entry binds. */
  text?: string;
  gap?: "redacted" | "absent";
  fault?: string;
}

const PARTS_A_STEP = 20;

/** Only a restart that the log signed can say so. */
export async function wasRestoredAbsent(workspace: Workspace, index: number): Promise<boolean> {
  const excusing = (await readRestarts(workspace.unscoped())).filter(
    ({ entry }) => index < ((parseEntry(entry) as Partial<EntryOf<"log.restarted">>).events_absent_below ?? 0),
  );
  return excusing.length > 0 && (await askLog(workspace, (log) => log.holds(excusing))).includes(true);
}

export function describeEventDamage(index: number, finding: TextFinding = "changed"): string {
  return finding === "missing"
    ? `Ledger entry ${index} has lost its transcript events, and no redaction names it.`
    : `Ledger entry ${index} has transcript events that were changed.`;
}

/** It takes the entry as it is. Whether that is the signed one is the caller's to check. */
export async function openPart(workspace: Workspace, stored: StoredPart): Promise<OpenedPart> {
  const { index } = stored;
  const isRedacted = async (): Promise<boolean> => (await findRedacted(workspace, [index])).has(index);
  // A redaction is committed before its object is deleted, and the events are served to nobody from then on.
  if (stored.is_redacted && (await isRedacted())) return { gap: "redacted" };
  const entry = placePart(stored);
  const text = await fetchEvents(workspace, entry.events_hash);
  const finding = await checkEvents(entry, text);
  if (!finding) return { text: text as string };
  if (finding === "missing" && (await isRedacted())) return { gap: "redacted" };
  if (finding === "missing" && (await wasRestoredAbsent(workspace, index))) return { gap: "absent" };
  return { fault: describeEventDamage(index, finding) };
}

/** A step through a task's parts, which follows those through its entries. */
export async function stepEvents({ workspace, report, pin }: Check, after: PartKey, length: number): Promise<Step> {
  if (!workspace.files) return {};
  const limit = Math.min(length, PARTS_A_STEP);
  const parts = await readTaskParts(workspace, pin.taskId as string, after, limit);
  for (const part of parts.filter(({ index }) => index < pin.size)) {
    const { gap, fault } = await openPart(workspace, part);
    if (fault) report.problem({ index: part.index, task_id: pin.taskId, message: fault });
    if (gap !== "absent") report.totals.unchecked_transcript_parts--;
  }
  const last = parts[limit - 1] && placePart(parts[limit - 1] as StoredPart);
  return { next: last && { index: 0, seq: 0, part: [last.transcript_id, last.part] } };
}

// Reads a transcript's events a page at a time, and serves none that fails its check.

import type { EventPage, Gap, ReadTranscript, TranscriptEvent } from "../../schema/transcripts.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { openPart } from "../audit/verify/events.ts";
import { requireBucket } from "../history/event-files.ts";
import type { StoredPart } from "../history/parts.ts";
import { placePart, readParts } from "../history/parts.ts";
import { findRow } from "../ledger/rows.ts";
import { askLog } from "../log/client.ts";
import { ADVICE } from "../model/advice.ts";
import { Failure, quote } from "../model/failure.ts";
import { taskNotFound } from "../model/task.ts";
import { missingNumbers } from "../model/transcript.ts";
import { withMemoryFor } from "../platform/memory.ts";
import type { Workspace } from "../platform/workspace.ts";

const PAGE_EVENTS = 1000;
const PAGE_PARTS = 50;
/** A page takes no further part once it has read this much. */
const PAGE_CHARACTERS = 1_000_000;

function damaged(index: number, message: string): Failure {
  return new Failure("ERR_HISTORY_DAMAGED", `${message} ${ADVICE.repair}`, { first_bad_index: index });
}

export async function requireSigned(workspace: Workspace, parts: StoredPart[]): Promise<void> {
  const isSigned = await askLog(workspace, (log) => log.holds(parts));
  const forged = parts[isSigned.indexOf(false)];
  if (forged) throw damaged(forged.index, `Ledger entry ${forged.index} is not the one that was signed.`);
}

async function readPage(workspace: Workspace, input: ReadTranscript): Promise<EventPage> {
  const { id, transcript_id, limit = PAGE_EVENTS, cursor = "c0-0" } = input;
  let [nextPart = 0, skipped = 0] = cursor.slice(1).split("-").map(Number);
  const stored = await readParts(workspace, id, transcript_id, { from: nextPart, limit: PAGE_PARTS + 1 });
  if (stored.length === 0) {
    if (!(await findRow(workspace, "task", id))) throw taskNotFound(id);
    const where = nextPart > 0 ? `part ${nextPart} of a ` : "";
    throw new Failure("ERR_NOT_FOUND", `Task ${id} has no ${where}transcript ${quote(transcript_id)}.`);
  }
  await requireSigned(workspace, stored);

  const [events, gaps]: [TranscriptEvent[], Gap[]] = [[], []];
  const endAt = (next_cursor: string | null): EventPage => ({ events, ...(gaps.length > 0 && { gaps }), next_cursor });
  let characters = 0;
  for (const [position, each] of stored.entries()) {
    const part = placePart(each);
    const room = Math.min(limit, PAGE_EVENTS) - events.length;
    if (room === 0 || position === PAGE_PARTS || characters > PAGE_CHARACTERS) return endAt(`c${nextPart}-0`);
    for (const number of missingNumbers([], nextPart, part.part))
      gaps.push({ part: number, cause: "missing", position: events.length });
    const opened = await openPart(workspace, each);
    if (opened.fault) throw damaged(each.index, opened.fault);
    if (opened.gap) gaps.push({ part: part.part, cause: opened.gap, position: events.length });
    const own: TranscriptEvent[] = opened.text ? JSON.parse(opened.text).events : [];
    events.push(...own.slice(skipped, skipped + room));
    if (skipped + room < own.length) return endAt(`c${part.part}-${skipped + room}`);
    characters += opened.text?.length ?? 0;
    [nextPart, skipped] = [part.part + 1, 0];
  }
  return endAt(null);
}

export function readEventPage(workspace: Workspace, input: ReadTranscript): Promise<EventPage> {
  requireBucket(workspace);
  return withMemoryFor(PAGE_CHARACTERS + LIMITS.partBytes, () => readPage(workspace, input));
}

// Stores one batch of an export in one transaction, so the size of the ledger says how far a restore has come.

import type { Progress, Source } from "../../../schema/restore.ts";
import { restoreMarker } from "../../../schema/tables.ts";
import { deleteEvents, storeEvents } from "../../history/event-files.ts";
import { parseDetail } from "../../history/lines.ts";
import { placePart, readPartsAt } from "../../history/parts.ts";
import { commitNow } from "../../ledger/commit.ts";
import type { Draft } from "../../ledger/draft.ts";
import { eraseText } from "../../ledger/erase.ts";
import { invalidField, quote } from "../../model/failure.ts";
import type { Entry } from "../../model/registry.ts";
import { isKnownKind } from "../../model/registry.ts";
import { isWellFormed, namesLaterRules } from "../../model/replay.ts";
import { isRolledBack, messageOf } from "../../platform/faults.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { canonicalJson } from "../../proof/hash.ts";
import type { JsonObject } from "../../proof/json.ts";
import { isObject } from "../../proof/json.ts";
import { openLine } from "../../proof/line.ts";
import type { Loaded } from "./rows.ts";
import { foldRows, liftRowGuards } from "./rows.ts";
import { hasMovedFrom, openSource, readStage, requireUnderWay } from "./source.ts";

/** A restored entry gets no MAC. The log accepts it by checking the root against the old checkpoint. */
const NO_MAC = "";

/** Each is a call to the bucket, of which a request can make only so many. */
const MAX_OBJECTS = 100;

interface OpenedLine extends Loaded {
  draft: Draft;
  /** For a transcript's part: its object, if the line has it. */
  object?: { hash: string; text: string };
  eventsLeftOut: boolean;
}

/** Events may come as JSON text, since a part can be as deep and as crowded as a body may be. */
function withParsedEvents(line: unknown): unknown {
  if (!isObject(line) || typeof line.transcript_events !== "string") return line;
  return { ...line, transcript_events: parseDetail(line.transcript_events) };
}

async function openLines(values: unknown[], size: number): Promise<OpenedLine[]> {
  const lines: OpenedLine[] = [];
  for (const [position, value] of values.map(withParsedEvents).entries()) {
    const refuse = (cause: string): never => {
      throw invalidField(`lines.${position}`, cause);
    };
    const { entry, location, eventsLeftOut } = await openLine(value).catch((error: Error) => refuse(error.message));
    const { index } = location;
    if (index < 0 || index >= size) refuse(`the checkpoint does not cover index ${index}`);
    if (index !== (lines[0]?.index ?? index) + position) refuse(`entry ${index} does not follow the line before it`);
    if (!isKnownKind(entry.kind) || namesLaterRules(entry)) {
      return refuse(`entry ${index} (${quote(String(entry.kind))}) is from a later release, so upgrade Cairn first`);
    }
    const { content, detail } = value as { content?: string | null; detail?: JsonObject | null };
    const draft = {
      text: canonicalJson(entry),
      mac: NO_MAC,
      detail: detail ? canonicalJson(detail) : undefined,
      // A redacted thought still has its record, with null for content.
      content: entry.kind === "thought" ? ((content ?? null) as string) : undefined,
    };
    const { transcript_events: events, transcript_salt: salt } = value as JsonObject;
    lines.push({
      index,
      entry: entry as unknown as Entry,
      prose: detail ?? undefined,
      isWellFormed: isWellFormed(entry),
      draft,
      object: events ? { hash: String(entry.events_hash), text: canonicalJson({ events, salt }) } : undefined,
      eventsLeftOut,
    });
  }
  return lines;
}

/** An export that ran beside a redaction can hold both the text and the entry that erased it. */
function redactedBy(lines: Loaded[]): number[] {
  return lines.flatMap(({ entry, isWellFormed }) => (isWellFormed && entry.kind === "redaction" ? entry.index : []));
}

/** Stores the objects of `lines`, and deletes those of the parts that they redact. It is safe to repeat. */
async function loadEvents(workspace: Workspace, lines: OpenedLine[]): Promise<void> {
  const redacted = redactedBy(lines);
  for (const { index, object } of lines)
    if (object && !redacted.includes(index)) await storeEvents(workspace, object.hash, object.text);
  if (!workspace.files || redacted.length === 0) return;
  await deleteEvents(
    workspace,
    (await readPartsAt(workspace, redacted)).map((stored) => placePart(stored).events_hash),
  );
}

export async function loadLines(workspace: Workspace, source: Source, values: unknown[]): Promise<Progress> {
  const old = await openSource(source);
  const stage = await readStage(workspace);
  requireUnderWay(stage, old);
  const progress = (stored: number): Progress => ({ size: old.size, stored, restarted: null });
  const due = (await openLines(values, old.size)).filter(({ index }) => index >= stage.stored);
  if (!due[0]) return progress(stage.stored);
  if (due[0].index > stage.stored) throw invalidField("lines", `must go on from index ${stage.stored}`);

  const end = due.filter(({ object }) => object)[MAX_OBJECTS]?.index ?? old.size;
  const { count, rows } = await foldRows(
    workspace,
    due.filter(({ index }) => index < end),
  );
  const lines = due.slice(0, count);
  await loadEvents(workspace, lines);
  const redacted = redactedBy(lines);
  const erasure = redacted.length > 0 ? eraseText(workspace, redacted) : [];
  const absent = lines.findLast(({ eventsLeftOut }) => eventsLeftOut);
  const noteAbsent = absent ? [workspace.db.update(restoreMarker).set({ events_absent_below: absent.index + 1 })] : [];
  const { lift, putBack } = await liftRowGuards(workspace);
  try {
    await commitNow(workspace, [
      { guards: [hasMovedFrom(stage)], drafts: [], rows: lift },
      {
        despite: "another key",
        drafts: lines.map(({ draft }) => draft),
        rows: [...rows, ...erasure, ...noteAbsent, ...putBack],
      },
    ]);
    return progress(stage.stored + count);
  } catch (error) {
    if (!isRolledBack(error)) throw error;
    const now = await readStage(workspace);
    requireUnderWay(now, old);
    if (now.stored > stage.stored) return progress(now.stored);
    throw invalidField("lines", `the database refused them, and stored none (${messageOf(error)})`);
  }
}

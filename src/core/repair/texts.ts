// Makes each entry's text, record and transcript events what the entry binds, or erases them if it was redacted.
// It runs only once every signed entry is in place, and so every redaction.

import type { SQL } from "drizzle-orm";
import { REPAIR_BATCH_LINES } from "../../schema/repair.ts";
import { deleteRedactedEvents } from "../audit/redacted-events.ts";
import { rangeOfPage } from "../audit/verify/check.ts";
import { openPart } from "../audit/verify/events.ts";
import { findRedacted } from "../audit/verify/lines.ts";
import { findLossyRestart } from "../audit/verify/restarts.ts";
import { fetchEvents, storeEvents } from "../history/event-files.ts";
import { fitInMemory, indexRange, parseEntry } from "../history/lines.ts";
import type { StoredPart } from "../history/parts.ts";
import { placePart, readPartsBetween } from "../history/parts.ts";
import type { StoredRow } from "../history/storage.ts";
import { findStrayRecords, readStoredRows } from "../history/storage.ts";
import type { Text } from "../ledger/mend.ts";
import { listTexts, NO_TEXT_YET, putDetailsBack, putRecordsBack, removeStrayRecords } from "../ledger/mend.ts";
import { askLog } from "../log/client.ts";
import { differingFields } from "../model/kinds/thoughts.ts";
import { checkEvents, checkLine } from "../proof/check.ts";
import type { JsonObject } from "../proof/json.ts";
import type { Advance, Step } from "./step.ts";
import { changedMeanwhile, commitStep, endPage } from "./step.ts";

/** Each is a call to the bucket, of which a request can make only so many. */
const MAX_PARTS = 100;

/** What is known of a page, and what was found to mend in it. */
interface Page {
  step: Step;
  redacted: Set<number>;
  /** A restart gave up signed entries, and any of them may have redacted a text below this index. */
  doubtfulBelow: number;
  puts: Record<Field, Text[]>;
  overwritten: Record<Field, number[]>;
  lacking: Set<number>;
}

type Field = "detail" | "content";

/** Null if there must be none, and undefined if neither the database nor a copy has it. */
async function rightText(
  page: Page,
  row: StoredRow,
  entry: JsonObject,
  field: Field,
): Promise<string | null | undefined> {
  const isBound = field === "content" || entry.detail_hash !== undefined;
  if (!isBound || page.redacted.has(row.index)) return null;
  const wasErased = row[field] === null && (field === "detail" || row.record?.id === entry.id);
  const copies = wasErased && row.index < page.doubtfulBelow ? [] : (page.step.offered.get(row.index) ?? []);
  for (const { [field]: text } of [row, ...copies]) {
    if (typeof text !== "string") continue;
    if (!(await checkLine({ entry, content: null, detail: null, [field]: text }))[field]) return text;
  }
  page.lacking.add(row.index);
  return undefined;
}

function put(page: Page, row: StoredRow, field: Field, text: string | null, isOwn: boolean): void {
  page.puts[field].push([row.index, text]);
  const isEvidence = isOwn && row[field] !== null && row[field] !== NO_TEXT_YET && row[field] !== text;
  if (isEvidence && !page.redacted.has(row.index)) page.overwritten[field].push(row.index);
}

async function compareTexts(page: Page, row: StoredRow): Promise<void> {
  const entry = parseEntry(row.entry) as JsonObject;
  const detail = await rightText(page, row, entry, "detail");
  if (detail !== undefined && (detail !== row.detail || row.isDetailBlob)) put(page, row, "detail", detail, true);
  if (entry.kind !== "thought") return;

  const { record } = row;
  const content = await rightText(page, row, entry, "content");
  const isSound = record && !row.hasBlobField && differingFields(record, entry).length === 0;
  const isOwn = record?.id === entry.id;
  if (content !== undefined) {
    if (!isSound || content !== row.content) put(page, row, "content", content, isOwn);
  } else if (!isSound && row.index < page.step.lookedBelow) {
    // With its record in place, a redaction can settle a thought whose content is lost. Null would read as erased.
    put(
      page,
      row,
      "content",
      isOwn && (row.content === null || typeof row.content === "string") ? row.content : "",
      isOwn,
    );
  }
}

/** Gives true if it put the part's events back. */
async function mendPart({ step, doubtfulBelow, lacking }: Page, part: StoredPart): Promise<boolean> {
  const { workspace, offered } = step;
  if (!(await openPart(workspace, part)).fault) return false;
  const entry = placePart(part);
  const mayBeRedacted = part.index < doubtfulBelow && (await fetchEvents(workspace, entry.events_hash)) === null;
  for (const { events } of mayBeRedacted ? [] : (offered.get(part.index) ?? [])) {
    if (events === undefined || (await checkEvents(entry, events))) continue;
    await storeEvents(workspace, entry.events_hash, events);
    return true;
  }
  lacking.add(part.index);
  return false;
}

/** The rows of the step's page, all of which the log signed, with the parts among them. */
async function readPage({ workspace, log, place }: Step): Promise<{ rows: StoredRow[]; parts: StoredPart[] }> {
  const most = Math.min(place.index + REPAIR_BATCH_LINES, log.size);
  const parts = workspace.files ? await readPartsBetween(workspace, place.index, most, MAX_PARTS + 1) : [];
  const { indexes } = await fitInMemory(workspace, indexRange(place.index, parts[MAX_PARTS]?.index ?? most));
  const rows = await readStoredRows(workspace, indexes);
  const isSigned = await askLog(workspace, (each) => each.holds(rows.map(({ index, entry }) => ({ index, entry }))));
  const changed = indexes.find((index, position) => rows[position]?.index !== index || !isSigned[position]);
  if (changed !== undefined) throw changedMeanwhile(changed);
  return { rows, parts: parts.filter(({ index }) => index < place.index + rows.length) };
}

async function planStrayRecords({ workspace, log, place }: Step, rows: StoredRow[], end: number): Promise<SQL[]> {
  const range = rangeOfPage(place.index, end < log.size ? end : undefined);
  const isMisplaced = ({ record, entry, hasBlobField }: StoredRow): boolean =>
    record !== null && (hasBlobField || record.id !== (parseEntry(entry) as JsonObject).id);
  const hasStrays = rows.some(isMisplaced) || (await findStrayRecords(workspace, range)).length > 0;
  return hasStrays ? removeStrayRecords(range.from, range.below) : [];
}

export async function mendTexts(step: Step): Promise<Advance> {
  const { workspace, place } = step;
  const { rows, parts } = await readPage(step);
  const page: Page = {
    step,
    redacted: await findRedacted(
      workspace,
      rows.map(({ index }) => index),
    ),
    doubtfulBelow: (await findLossyRestart(workspace, step.log))?.index ?? 0,
    puts: { detail: [], content: [] },
    overwritten: { detail: [], content: [] },
    lacking: new Set(),
  };
  for (const row of rows) await compareTexts(page, row);
  const mended = new Set([...page.puts.detail, ...page.puts.content].map(([index]) => index));
  for (const part of parts) if (await mendPart(page, part)) mended.add(part.index);
  await deleteRedactedEvents(workspace, parts);

  const end = place.index + rows.length;
  const strays = await planStrayRecords(step, rows, end);
  if (mended.size + strays.length > 0) {
    const { puts, overwritten } = page;
    const evidence = [listTexts("detail", overwritten.detail), listTexts("content", overwritten.content)];
    await commitStep(step, {
      rows: [...strays, ...evidence, ...putDetailsBack(puts.detail), ...putRecordsBack(puts.content)],
      counts: { texts: mended.size },
    });
  }
  const lacking = [...page.lacking].sort((left, right) => left - right);
  const { lost, ...advance } = endPage(step, end, lacking, place.lostTexts);
  return { ...advance, lostTexts: lost };
}

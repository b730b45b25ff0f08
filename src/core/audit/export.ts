import { base64 } from "@scure/base";
import { fetchEvents } from "../history/event-files.ts";
import { fitInMemory, indexRange, parseDetail, readLines, readRedactions, textOf } from "../history/lines.ts";
import { askLog, leafAt, pinSoundLog, reportDivergence, witnessedHead } from "../log/client.ts";
import type { SignedHead } from "../log/store.ts";
import { Failure, invalidField } from "../model/failure.ts";
import type { Entry } from "../model/registry.ts";
import type { PartEntry } from "../model/transcript.ts";
import { toFailure } from "../platform/faults.ts";
import { withMemoryFor } from "../platform/memory.ts";
import type { Workspace } from "../platform/workspace.ts";
import { sameBytes, utf8 } from "../proof/hash.ts";
import { leafHash } from "../proof/merkle.ts";
import { EXPORT_HEADER } from "../proof/verify-export.ts";
import { wasRestoredAbsent } from "./verify/events.ts";

/** One call to D1 for the lines, and one to the log for their hashes. */
const CALLS_TO_READ_PAGE = 2;

export interface ExportRequest {
  from?: number;
  witnessed?: boolean;
  transcripts?: boolean;
}

/** Text for the file, with the index of the last redaction that it needs to hold. */
interface Piece {
  bytes: Uint8Array;
  lastRedaction: number;
}

/** A line that is yet to get its events. */
interface PartLine {
  index: number;
  entry: PartEntry;
  leaf_hash: string;
}

/** Formats the lines at `indexes`, after checking each against the log. Events are left to be fetched one part at a time. */
async function readPage(
  workspace: Workspace,
  indexes: number[],
  header: string,
  withEvents: boolean,
): Promise<(Piece | PartLine)[]> {
  const [lines, leaves] = await Promise.all([
    readLines(workspace, indexes),
    askLog(workspace, (log) => log.leaves(indexes)),
  ]);
  const pieces: (Piece | PartLine)[] = [];
  let [text, lastRedaction] = [header, -1];
  for (const [position, index] of indexes.entries()) {
    const line = lines[position];
    const leaf = leafAt(leaves, position);
    if (line?.index !== index || !sameBytes(await leafHash(String(line.entry)), leaf)) {
      throw await reportDivergence(workspace, index);
    }
    const entry = JSON.parse(line.entry) as Entry;
    const exported = { index, entry, ...textOf(line, entry), leaf_hash: base64.encode(leaf) };
    lastRedaction = Math.max(lastRedaction, line.redacted_by ?? -1);
    if (entry.kind !== "transcript") text += `${JSON.stringify(exported)}\n`;
    else if (line.redacted_by !== null) text += `${JSON.stringify({ ...exported, transcript_events: null })}\n`;
    else if (!withEvents) text += `${JSON.stringify(exported)}\n`;
    else {
      pieces.push({ bytes: utf8(text), lastRedaction }, { ...exported, entry });
      text = "";
    }
  }
  return [...pieces, { bytes: utf8(text), lastRedaction }];
}

/** Damage is exported as it is, for the verifier to name: a lost object as null, and an unreadable one as no events. */
async function addEvents(workspace: Workspace, line: PartLine): Promise<Piece> {
  const text = await fetchEvents(workspace, line.entry.events_hash);
  const [redaction] = text === null ? await readRedactions(workspace, [line.index]) : [];
  const isAbsent = text === null && !redaction && (await wasRestoredAbsent(workspace, line.index));
  const { events, salt } = parseDetail(text) ?? {};
  const carried = isAbsent ? {} : { transcript_events: text === null ? null : (events ?? []), transcript_salt: salt };
  return { bytes: utf8(`${JSON.stringify({ ...line, ...carried })}\n`), lastRedaction: redaction?.index ?? -1 };
}

/** The checkpoint that the export will end on. It covers every write acknowledged so far. */
async function pinEnd(workspace: Workspace, { from = 0, witnessed }: ExportRequest): Promise<SignedHead> {
  const log = await pinSoundLog(workspace);
  if (from > log.size) throw invalidField("from", `is past the end of the log, which has ${log.size} entries`);
  return witnessed ? witnessedHead(workspace, log.size) : log;
}

/** Returns the checkpoint that it ended on, which is `end` unless a redaction came meanwhile. */
export async function* exportPieces(
  workspace: Workspace,
  request: ExportRequest,
  end: SignedHead,
): AsyncGenerator<Uint8Array, SignedHead> {
  const { from = 0, witnessed, transcripts = true } = request;
  let [log, calls] = [end, 0];
  const requireBudget = (next: number): void => {
    if (calls < workspace.settings.exportBudget()) return;
    const query = `?from=${next}${witnessed ? "&witnessed=true" : ""}${transcripts ? "" : "&transcripts=false"}`;
    const message = `One request cannot carry the whole export. Go on with ${query}, or use \`cairn export\`.`;
    throw new Failure("ERR_TOO_LARGE", message, { next_from: next });
  };
  let header = from === 0 ? `${JSON.stringify(EXPORT_HEADER)}\n` : "";
  for (let next = from; next < log.size; ) {
    requireBudget(next);
    const page = await fitInMemory(workspace, indexRange(next, log.size));
    calls += page.queries + CALLS_TO_READ_PAGE;
    const withEvents = transcripts && workspace.files !== undefined;
    for (const each of await withMemoryFor(page.bytes, () => readPage(workspace, page.indexes, header, withEvents))) {
      if ("entry" in each) {
        // Every request must get somewhere, however small the budget.
        if (each.index > from) requireBudget(each.index);
        calls++;
      }
      const { bytes, lastRedaction } = "entry" in each ? await addEvents(workspace, each) : each;
      // Text was redacted after the export began. The file verifies only with that redaction, so its end moves on.
      if (lastRedaction >= log.size) log = await pinEnd(workspace, request);
      if (bytes.length > 0) yield bytes;
    }
    header = "";
    next += page.indexes.length;
  }
  yield utf8(`${header}${JSON.stringify({ checkpoint: log.checkpoint })}\n`);
  return log;
}

export async function streamExport(
  workspace: Workspace,
  request: ExportRequest,
  requestId: string,
): Promise<ReadableStream<Uint8Array>> {
  return streamPieces(exportPieces(workspace, request, await pinEnd(workspace, request)), requestId);
}

/** A failure in the first piece is thrown. A later one ends the stream with an error line, and no checkpoint. */
export async function streamPieces(
  pieces: AsyncGenerator<Uint8Array>,
  requestId: string,
): Promise<ReadableStream<Uint8Array>> {
  // The first page is read now, so that its failure is thrown. It is kept in an array so that it can be freed once sent.
  const unsent = [await pieces.next()];
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    try {
      const { done, value } = unsent.pop() ?? (await pieces.next());
      if (done) controller.close();
      else controller.enqueue(value);
    } catch (error) {
      controller.enqueue(utf8(`${JSON.stringify({ error: toFailure(error, requestId).body })}\n`));
      controller.close();
    }
  };
  return new ReadableStream({ pull }, { highWaterMark: 0 });
}

/**
 * The export without transcripts' events, with its length. workerd ends a stream that fails as if it were complete, so only a length tells a
 * browser that a download was cut. Finding it takes a first reading, which also throws on damage before anything is sent.
 */
export async function streamMeasuredExport(
  workspace: Workspace,
  requestId: string,
  witnessed?: boolean,
): Promise<ReadableStream<Uint8Array>> {
  const request = { transcripts: false, witnessed };
  const measured = exportPieces(workspace, request, await pinEnd(workspace, request));
  let [length, piece] = [0, await measured.next()];
  for (; !piece.done; piece = await measured.next()) length += piece.value.length;

  const pieces = exportPieces(workspace, request, piece.value);
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const { done, value } = await pieces.next().catch((error: unknown) => {
      throw toFailure(error, requestId);
    });
    if (done) controller.close();
    else controller.enqueue(value);
  };
  return new ReadableStream({ pull }, { highWaterMark: 0 }).pipeThrough(new FixedLengthStream(length));
}

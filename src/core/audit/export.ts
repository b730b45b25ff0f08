import { base64 } from "@scure/base";
import { fitInMemory, indexRange, readLines, textOf } from "../history/lines.ts";
import { askLog, leafAt, pinSoundLog, reportDivergence, witnessedHead } from "../log/client.ts";
import type { SignedHead } from "../log/store.ts";
import { Failure, invalidField } from "../model/failure.ts";
import type { Entry } from "../model/registry.ts";
import { toFailure } from "../platform/faults.ts";
import { withMemoryFor } from "../platform/memory.ts";
import type { Workspace } from "../platform/workspace.ts";
import { sameBytes, utf8 } from "../proof/hash.ts";
import { leafHash } from "../proof/merkle.ts";
import { EXPORT_HEADER } from "../proof/verify-export.ts";

/** One call to D1 for the lines, and one to the log for their hashes. */
const CALLS_TO_READ_PAGE = 2;

export interface ExportRequest {
  from?: number;
  witnessed?: boolean;
}

/** Formats the lines at `indexes`, after checking each against the log. */
async function readPage(
  workspace: Workspace,
  indexes: number[],
  header: string,
): Promise<{ bytes: Uint8Array; lastRedaction: number }> {
  const [lines, leaves] = await Promise.all([
    readLines(workspace, indexes),
    askLog(workspace, (log) => log.leaves(indexes)),
  ]);
  let [text, lastRedaction] = [header, -1];
  for (const [position, index] of indexes.entries()) {
    const line = lines[position];
    const leaf = leafAt(leaves, position);
    if (line?.index !== index || !sameBytes(await leafHash(String(line.entry)), leaf)) {
      throw await reportDivergence(workspace, index);
    }
    const entry = JSON.parse(line.entry) as Entry;
    text += `${JSON.stringify({ index, entry, ...textOf(line, entry), leaf_hash: base64.encode(leaf) })}\n`;
    lastRedaction = Math.max(lastRedaction, line.redacted_by ?? -1);
  }
  return { bytes: utf8(text), lastRedaction };
}

/** The checkpoint that the export will end on. It covers every write acknowledged so far. */
async function pinEnd(workspace: Workspace, { from = 0, witnessed }: ExportRequest): Promise<SignedHead> {
  const log = await pinSoundLog(workspace);
  if (from > log.size) throw invalidField("from", `is past the end of the log, which has ${log.size} entries`);
  return witnessed ? witnessedHead(workspace, log.size) : log;
}

/** Returns the checkpoint that it ended on, which is `end` unless a redaction came meanwhile. */
async function* exportPieces(
  workspace: Workspace,
  request: ExportRequest,
  end: SignedHead,
): AsyncGenerator<Uint8Array, SignedHead> {
  const { from = 0, witnessed } = request;
  let log = end;
  let header = from === 0 ? `${JSON.stringify(EXPORT_HEADER)}\n` : "";
  for (let next = from, queries = 0; next < log.size; ) {
    if (queries >= workspace.settings.exportBudget()) {
      const message = `One request cannot carry the whole export. Go on with ?from=${next}${witnessed ? "&witnessed=true" : ""}, or use \`cairn export\`.`;
      throw new Failure("ERR_TOO_LARGE", message, { next_from: next });
    }
    const page = await fitInMemory(workspace, indexRange(next, log.size));
    queries += page.queries + CALLS_TO_READ_PAGE;
    const { bytes, lastRedaction } = await withMemoryFor(page.bytes, () => readPage(workspace, page.indexes, header));
    // Text was redacted after the export began. The file verifies only with that redaction, so its end moves on.
    if (lastRedaction >= log.size) log = await pinEnd(workspace, request);
    yield bytes;
    header = "";
    next += page.indexes.length;
  }
  yield utf8(`${header}${JSON.stringify({ checkpoint: log.checkpoint })}\n`);
  return log;
}

/** A failure in the first page is thrown. A later one ends the stream with an error line, and no checkpoint. */
export async function streamExport(
  workspace: Workspace,
  request: ExportRequest,
  requestId: string,
): Promise<ReadableStream<Uint8Array>> {
  const pieces = exportPieces(workspace, request, await pinEnd(workspace, request));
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
 * The whole export, with its length. workerd ends a stream that fails as if it were complete, so only a length tells a
 * browser that a download was cut. Finding it takes a first reading, which also throws on damage before anything is sent.
 */
export async function streamMeasuredExport(
  workspace: Workspace,
  requestId: string,
): Promise<ReadableStream<Uint8Array>> {
  const measured = exportPieces(workspace, {}, await pinEnd(workspace, {}));
  let [length, piece] = [0, await measured.next()];
  for (; !piece.done; piece = await measured.next()) length += piece.value.length;

  const pieces = exportPieces(workspace, {}, piece.value);
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const { done, value } = await pieces.next().catch((error: unknown) => {
      throw toFailure(error, requestId);
    });
    if (done) controller.close();
    else controller.enqueue(value);
  };
  return new ReadableStream({ pull }, { highWaterMark: 0 }).pipeThrough(new FixedLengthStream(length));
}

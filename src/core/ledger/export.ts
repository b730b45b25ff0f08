import { base64 } from "@scure/base";
import { sql } from "drizzle-orm";
import type { Entry } from "../../schema/entries.ts";
import { select } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure, invalidField } from "../errors.ts";
import { toFailure } from "../faults.ts";
import { askLog, leafAt, pinSoundLog, reportDivergence } from "../log/client.ts";
import { sameBytes, utf8 } from "../proof/hash.ts";
import { leafHash } from "../proof/merkle.ts";
import { EXPORT_HEADER } from "../proof/verify-export.ts";
import { queryBudget } from "../settings.ts";
import { atIndexes, fitInMemory, indexRange, type StoredLine, selectLines, textOf } from "./read.ts";

/** Formats the lines at `indexes`, after checking each against the log. */
async function readPage(env: Env, indexes: number[]): Promise<{ text: string; lastRedaction: number }> {
  const [lines, leaves] = await Promise.all([
    select<StoredLine>(env, selectLines(atIndexes(sql`l.idx`, indexes))),
    askLog(env, (log) => log.leaves(indexes)),
  ]);
  let [text, lastRedaction] = ["", -1];
  for (const [position, index] of indexes.entries()) {
    const line = lines[position];
    const leaf = leafAt(leaves, position);
    if (line?.index !== index || !sameBytes(await leafHash(String(line.entry)), leaf)) {
      throw await reportDivergence(env, index);
    }
    const entry = JSON.parse(line.entry) as Entry;
    text += `${JSON.stringify({ index, entry, ...textOf(line, entry), leaf_hash: base64.encode(leaf) })}\n`;
    lastRedaction = Math.max(lastRedaction, line.redacted_by ?? -1);
  }
  return { text, lastRedaction };
}

async function* exportText(env: Env, from: number): AsyncGenerator<string> {
  let log = await pinSoundLog(env);
  if (from > log.size) throw invalidField("from", `is past the end of the log, which has ${log.size} entries`);
  let header = from === 0 ? `${JSON.stringify(EXPORT_HEADER)}\n` : "";
  for (let next = from, queries = 0; next < log.size; ) {
    if (queries >= queryBudget(env)) {
      const message = `One request cannot carry the whole export. Go on with ?from=${next}, or use \`cairn export\`.`;
      throw new Failure("ERR_TOO_LARGE", message, { next_from: next });
    }
    const fitted = await fitInMemory(env, indexRange(next, log.size));
    const { text, lastRedaction } = await readPage(env, fitted.indexes);
    // Text was erased after the size was pinned. The file must also hold the entry that excuses that.
    if (lastRedaction >= log.size) log = await pinSoundLog(env);
    yield header + text;
    header = "";
    next += fitted.indexes.length;
    queries += fitted.queries + 2;
  }
  yield `${header}${JSON.stringify({ checkpoint: log.checkpoint })}\n`;
}

/** A failure in the first page is thrown. A later one ends the stream with an error line, and no checkpoint. */
export async function streamExport(env: Env, from: number, requestId: string): Promise<ReadableStream<Uint8Array>> {
  const pieces = exportText(env, from);
  const first = await pieces.next();
  return new ReadableStream({
    start: (controller) => controller.enqueue(utf8(first.value)),
    async pull(controller) {
      try {
        const { done, value } = await pieces.next();
        if (done) controller.close();
        else controller.enqueue(utf8(value));
      } catch (error) {
        controller.enqueue(utf8(`${JSON.stringify({ error: toFailure(error, requestId).body })}\n`));
        controller.close();
      }
    },
  });
}

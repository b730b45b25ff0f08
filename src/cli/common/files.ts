import { readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { DamageFound } from "../../core/proof/damage.ts";
import { CHECKPOINT_FILE, requireHistory, requireKind } from "./file-kind.ts";
import { CliError, EXIT } from "./output.ts";

// Far above the longest line that Cairn writes. It bounds the memory that a hostile file can take.
const MAX_VALUE_LENGTH = 8_000_000;

/** Either the whole new content is at `path` afterwards, or the old content still is. */
export async function writeWhole(
  path: string,
  content: string | Uint8Array | AsyncIterable<string>,
  mode?: number,
): Promise<void> {
  const temporary = `${path}.${process.pid}.partial`;
  try {
    await writeFile(temporary, content, { mode, flush: true });
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}

export async function requirePlainExport(path: string, work: "restore" | "repair"): Promise<void> {
  if (path === "-" || !(await stat(path)).isFile())
    throw new CliError(EXIT.usage, `A ${work} reads its export twice, so it needs a plain file. Save it to one first.`);
}

/** Undoes what editors and shells do to a saved checkpoint: a BOM, CRLF, and white space at the ends of lines. */
export async function readNote(path: string): Promise<string> {
  const bytes = await readFile(path);
  requireKind(bytes, CHECKPOINT_FILE, path);
  return `${bytes
    .toString()
    .trim()
    .replace(/[ \t\r]+\n/g, "\n")}\n`;
}

function tooLong(): DamageFound {
  return new DamageFound("a line is longer than any that Cairn writes");
}

/** Yields the lines of each chunk together. It splits at LF only: readline would also split inside JSON strings. */
export async function* readLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string[]> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const decode = (chunk?: Uint8Array): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw new DamageFound("the file is not valid UTF-8: it was damaged, cut short, or saved in another encoding");
    }
  };
  let rest = "";
  for await (const chunk of chunks) {
    const lines = (rest + decode(chunk)).split("\n");
    rest = lines.pop() as string;
    if (rest.length > MAX_VALUE_LENGTH) throw tooLong();
    yield lines;
  }
  yield [rest + decode()];
}

const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

/** Of a repeated key JSON.parse keeps the last value, and a person reads the first. Dropping one drops a string. */
function parseUnambiguous(text: string, lineNumber: number): unknown {
  let value: unknown;
  let rewritten: string;
  try {
    value = JSON.parse(text);
    rewritten = JSON.stringify(value);
  } catch {
    throw new DamageFound(`line ${lineNumber} is not a whole JSON value, so the file was edited or cut short`);
  }
  if (rewritten === text || rewritten.match(JSON_STRING)?.length === text.match(JSON_STRING)?.length) return value;
  throw new DamageFound(`line ${lineNumber} has a key twice, so it can be read in two ways`);
}

/** Yields each JSON value of an export or a proof: one a line, or spread over lines as jq prints them. */
export async function* readJsonValues(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<unknown> {
  let [spread, lineNumber] = ["", 0];
  const parse = (text: string): unknown => parseUnambiguous(text, lineNumber);
  for await (const lines of readLines(requireHistory(chunks))) {
    for (const raw of lines) {
      lineNumber++;
      const line = raw.trimEnd();
      if (spread === "" && line !== "{") {
        if (line !== "") yield parse(line);
        continue;
      }
      spread += `${line}\n`;
      if (spread.length > MAX_VALUE_LENGTH) throw tooLong();
      // Only the brace that closes the outermost object is not indented.
      if (line !== "}") continue;
      yield parse(spread);
      spread = "";
    }
  }
  if (spread !== "") yield parse(spread);
}

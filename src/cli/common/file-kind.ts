// Tells a file that was never Cairn's from one that is damaged. Only the second may be reported as tampering.
import { CliError, EXIT } from "./output.ts";

const OPENING_BYTES = 65_536;

export interface FileKind {
  name: string;
  /** Any one of several signs will do, so that damage to one place does not make the file a stranger. */
  signs: RegExp;
}

export const HISTORY_FILE: FileKind = {
  name: "an export or a proof of Cairn",
  signs: /^\s*\{\s*"format"\s*:\s*"cairn|"cairn-(export|proof|task-proof)"|"entry"\s*:\s*\{|"checkpoint"\s*:\s*"/,
};

/** The signs are the line with the size and the line of a signature. */
export const CHECKPOINT_FILE: FileKind = { name: "a checkpoint", signs: /^(\d+\s*$|— )/m };

export function requireKind(opening: Buffer, { name, signs }: FileKind, subject: string): void {
  const text = opening.toString();
  if (signs.test(text)) return;
  const refuse = (cause: string): CliError => new CliError(EXIT.usage, `${subject} ${cause}. Nothing was checked.`);
  if (text.trim() === "") throw refuse("is empty");
  // UTF-16 puts a zero byte beside each ASCII character.
  if (signs.test(text.replaceAll("\0", ""))) throw refuse("seems to be UTF-16, and must be saved as UTF-8");
  throw refuse(`is not ${name}`);
}

/** Passes the chunks on, once the opening has shown that they are an export or a proof. */
export async function* requireHistory(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let opening: Buffer | undefined = Buffer.alloc(0);
  for await (const chunk of chunks) {
    if (!opening) {
      yield chunk;
      continue;
    }
    opening = Buffer.concat([opening, chunk]);
    if (opening.length < OPENING_BYTES) continue;
    requireKind(opening, HISTORY_FILE, "The file");
    yield opening;
    opening = undefined;
  }
  if (!opening) return;
  requireKind(opening, HISTORY_FILE, "The file");
  yield opening;
}

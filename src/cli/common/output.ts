// What the command prints, and how it ends.

export const EXIT = { broken: 1, usage: 2, unanswered: 3 } as const;

/** Ends the command with `exitCode`. With --json, `fields` are printed too. */
export class CliError extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
    readonly fields: object = {},
  ) {
    super(message);
  }
}

export interface JsonOption {
  json?: boolean;
}

/** Ids and messages come from files and servers. Control characters in them must not reach a terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The cut can fall inside a character, whose half is then replaced. */
export function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

export function printLines(lines: string[], stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

export function printResult({ json }: JsonOption, result: object, lines: string[]): void {
  printLines(json ? [JSON.stringify(result)] : lines);
}

/** Reports on stderr once work has run for a while: in place on a terminal, and sparingly in a log. */
export async function withProgress<T>(describe: () => string, work: () => Promise<T>): Promise<T> {
  const { isTTY } = process.stderr;
  const clearLine = isTTY ? "\r\x1b[K" : "";
  const timer = setInterval(
    () => process.stderr.write(`${clearLine}${describe()}${isTTY ? "" : "\n"}`),
    isTTY ? 500 : 5000,
  );
  try {
    return await work();
  } finally {
    clearInterval(timer);
    process.stderr.write(clearLine);
  }
}

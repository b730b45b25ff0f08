// Makes text fit to be kept: without secrets or colour codes, and of a bounded length.
import { findSecrets, looksSecret, type Range } from "./secrets.ts";

const MASK = "[secret]";
/** A long text keeps this many characters at each end. */
const END_LENGTH = 4000;
/** The scan reads this far past a cut, so that it sees the whole of a secret that the cut would split. */
const MARGIN = 8000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's codes start with one.
const TERMINAL_CODE = /\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)/g;

/** `given` and the values of secret-looking variables, also as JSON and URLs spell them. The longest comes first. */
export function knownSecrets(given: (string | undefined)[]): string[] {
  const variables = Object.entries(process.env).map(([name, value = ""]) => (looksSecret(name, value) ? value : ""));
  return [...given, ...variables]
    .flatMap((value) => (value ? [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value)] : []))
    .sort((left, right) => right.length - left.length);
}

async function maskedSlice(text: string, start: number, end: number): Promise<string> {
  const offset = Math.max(start - MARGIN, 0);
  const found = await findSecrets(text.slice(offset, end + MARGIN));
  const ranges = found.map(([from, to]): Range => [from + offset, to + offset]).sort(([left], [right]) => left - right);
  let [masked, position] = ["", start];
  for (const [from, to] of ranges) {
    if (to <= position || from >= end) continue;
    if (from > position || masked === "") masked += text.slice(position, from) + MASK;
    position = to;
  }
  return (masked + text.slice(position, end)).toWellFormed();
}

export async function scrubText(raw: string, known: string[]): Promise<string> {
  const text = known.reduce((rest, secret) => rest.replaceAll(secret, MASK), raw.replace(TERMINAL_CODE, ""));
  const leftOut = text.length - 2 * END_LENGTH;
  if (leftOut <= 0) return maskedSlice(text, 0, text.length);
  const head = await maskedSlice(text, 0, END_LENGTH);
  const tail = await maskedSlice(text, text.length - END_LENGTH, text.length);
  return `${head}\n[${leftOut} characters left out]\n${tail}`;
}

/** A line for each field, with its text as it is. In JSON's escapes a secret could hide from the scanner. */
export function asText(value: unknown, name = ""): string {
  if (typeof value === "object" && value !== null)
    return Object.entries(value)
      .map(([key, inner]) => asText(inner, Array.isArray(value) ? name : key))
      .join("\n");
  const text = String(value ?? "");
  return name ? `${name}: ${looksSecret(name, text) ? MASK : text}` : text;
}

const MAX_FIELDS = 12;

/** A tool's input keeps its fields if they are few and plainly named. What is nested in them becomes text. */
export async function scrubInput(input: unknown, known: string[]): Promise<unknown> {
  const fields = typeof input === "object" && input !== null && !Array.isArray(input) && Object.entries(input);
  if (!fields || fields.length > MAX_FIELDS || !fields.every(([name]) => /^[a-zA-Z_-]{1,30}$/.test(name)))
    return scrubText(asText(input), known);
  const scrubField = async (name: string, value: unknown): Promise<unknown> => {
    if (value === null || typeof value === "number" || typeof value === "boolean") return value;
    const text = asText(value);
    return looksSecret(name, text) ? MASK : scrubText(text, known);
  };
  return Object.fromEntries(
    await Promise.all(fields.map(async ([name, value]) => [name, await scrubField(name, value)])),
  );
}

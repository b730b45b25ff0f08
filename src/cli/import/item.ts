// What every format is read into, and the helpers that the readers share.
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { isObject, type JsonObject } from "../../core/proof/json.ts";
import type { State } from "../../schema/vocabulary.ts";
import { CliError, EXIT } from "../common/output.ts";

/** Far more than any backlog has, and far less than would overflow the stack. */
export const MAX_NESTING = 200;

export interface SourceComment {
  author: string;
  date: string;
  text: string;
}

/** A reason why the source does not offer an item as work. Items under one parent share its very objects. */
export interface Hold {
  cause: string;
  /** When it ends by itself. */
  until?: number;
  /** The item that it waits for. A dependency on that one says the same. */
  blocker?: string;
}

/** Text that the source lacks is "". */
export interface Item {
  /** What the source, and the links of other items, call it. Several items may share one. */
  name: string;
  /** The id that its task should have, before that is made valid and unique. */
  wantedId: string;
  title: string;
  /** The source's own word. */
  status: string;
  /** Set where the format, and not only the word, decides. */
  state?: State;
  priority: string;
  assignees: string[];
  labels: string[];
  /** The first is the main text, and needs no heading. */
  sections: [heading: string, text: string][];
  created: string;
  /** Authors, dates and whatever else is only quoted. */
  facts: [name: string, value: string][];
  /** Where the format nests items, this says more than a name, which may be doubled. */
  nestedIn?: Item;
  parents: string[];
  blockers: string[];
  holds: Hold[];
  comments: SourceComment[];
}

/** One line of the closing list. */
export interface Note {
  item: string;
  action: "skipped" | "changed";
  reason: string;
}

export class Notes {
  readonly all: Note[] = [];

  skipped(item: string, reason: string): void {
    this.all.push({ item, action: "skipped", reason });
  }

  changed(item: string, reason: string): void {
    this.all.push({ item, action: "changed", reason });
  }
}

export function asText(value: unknown): string {
  if (Array.isArray(value)) return value.map(asText).join("\n");
  return (isObject(value) ? JSON.stringify(value) : String(value ?? "")).toWellFormed().trim();
}

/** A word from a fixed set, such as a status, however it was typed: "In-Progress" reads as "inprogress". */
export function asKeyword(value: unknown): string {
  return asText(value)
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");
}

export function asList(value: unknown): string[] {
  return [value].flat().map(asText).filter(Boolean);
}

export function asObjects(value: unknown): JsonObject[] {
  return [value].flat().filter(isObject);
}

/** The fields of `source` that `names` lists, each under its name for people. */
export function pick(source: JsonObject, names: Record<string, string>): [string, string][] {
  return Object.entries(names).map(([field, name]) => [name, asText(source[field])]);
}

/** A section for the fields that no reader knows, so that their text is not lost. */
export function otherFields(source: JsonObject, known: string[]): [heading: string, text: string] {
  const lines = Object.entries(source).flatMap(([name, value]) => {
    const text = known.includes(name) || value === false ? "" : asText(value);
    return text === "" || text === "{}" ? [] : [`- ${asText(name)}: ${text.replaceAll("\n", "\n  ")}`];
  });
  return ["Other fields", lines.join("\n")];
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isTooDeep(value: unknown, levels = MAX_NESTING): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isTooDeep(inner, levels - 1));
}

/** The first of `places` under `path` that exists, so that PATH may be the repository, or any folder on the way. */
export async function locate(path: string, places: string[]): Promise<string> {
  if (!(await stat(path)).isDirectory()) return path;
  for (const place of places) if (await stat(join(path, place)).catch(() => false)) return join(path, place);
  throw new CliError(EXIT.usage, `${path} holds no ${places[0]}.`);
}

export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new CliError(EXIT.usage, `${path} is not valid UTF-8. Save it as UTF-8.`);
  }
}

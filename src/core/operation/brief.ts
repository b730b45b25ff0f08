// The brief view spares a model's context. Each operation that has one says what it keeps.
import { utf8 } from "../proof/hash.ts";
import type { JsonObject } from "../proof/json.ts";

const EXCERPT_LENGTH = 600;

export function jsonBytes(value: unknown): number {
  return utf8(JSON.stringify(value)).length;
}

/** Leaves out fields that are null, empty lists or empty text. */
export function withoutEmpty(value: object): JsonObject {
  const isEmpty = (field: unknown): boolean =>
    field == null || field === "" || (Array.isArray(field) && field.length === 0);
  return Object.fromEntries(Object.entries(value).filter(([, field]) => !isEmpty(field)));
}

/** Text is not cut for less than this, since the remark about the cut takes room too. */
const SLACK = 100;

function cutAt(text: string, length: number, wholeText: string): string {
  const kept = text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
  return `${kept}… [cut: ${wholeText} has all ${text.length} characters]`;
}

/** Cuts long text, and says so in the text itself, where a reader cannot miss it. `wholeText` names who has all of it. */
export function excerpt(text: string, wholeText: string): string {
  return text.length <= EXCERPT_LENGTH + SLACK ? text : cutAt(text, EXCERPT_LENGTH, wholeText);
}

/** The same for a budget in bytes of JSON, where a character takes up to six. */
export function excerptOfBytes(text: string, wholeText: string, limit = EXCERPT_LENGTH): string {
  let [length, bytes] = [0, 0];
  for (const character of text) {
    bytes += jsonBytes(character) - jsonBytes("");
    if (bytes > limit + SLACK) return cutAt(text, length, wholeText);
    if (bytes <= limit) length += character.length;
  }
  return text;
}

// What makes a line of history sound. Exports, proofs, the server's verification and the pages all ask here, and each
// puts the findings in its own words. Nothing here knows where a line came from.

import { GENESIS_HASH, type HashedFields, recordHash, sha256Hex } from "./hash.ts";
import type { JsonObject } from "./json.ts";

export const ENTRY_VERSION = 1;

const THOUGHT_FIELDS = ["id", "type", "task_id", "timestamp", "prev_hash", "hash"] as const;

/** Text that is `missing` is no damage if a redaction names the entry, which only the caller can know. */
export type TextFinding = "missing" | "changed" | "unbound";

/** A sound line has none of these. */
export interface LineFindings {
  entry?: "unknown version" | "incomplete";
  content?: TextFinding;
  detail?: TextFinding;
}

export interface LineToCheck {
  entry: JsonObject;
  /** Null where there is none. */
  content: unknown;
  /** The detail's canonical JSON, or null where there is none. */
  detail: unknown;
}

export function bindsText(entry: { kind?: unknown; detail_hash?: unknown }): boolean {
  return entry.kind === "thought" || entry.detail_hash !== undefined;
}

async function checkText(
  text: unknown,
  isBound: boolean,
  matches: (text: string) => Promise<boolean>,
): Promise<TextFinding | undefined> {
  if (text === null) return isBound ? "missing" : undefined;
  if (!isBound) return "unbound";
  return typeof text === "string" && (await matches(text)) ? undefined : "changed";
}

/** All that one line can show by itself: its shape, and that its entry binds its text. */
export async function checkLine({ entry, content, detail }: LineToCheck): Promise<LineFindings> {
  const isThought = entry.kind === "thought";
  const isIncomplete = isThought && THOUGHT_FIELDS.some((field) => typeof entry[field] !== "string");
  const isRecordHash = async (text: string): Promise<boolean> =>
    (await recordHash({ ...(entry as object as HashedFields), content: text })) === entry.hash;
  const isDetailHash = async (text: string): Promise<boolean> => (await sha256Hex(text)) === entry.detail_hash;
  return {
    entry: entry.v !== ENTRY_VERSION ? "unknown version" : isIncomplete ? "incomplete" : undefined,
    content: await checkText(content, isThought, isRecordHash),
    detail: await checkText(detail, entry.detail_hash !== undefined, isDetailHash),
  };
}

/** The object of a transcript's part, whose hash its entry has. It is canonical JSON if `eventsJson` is. */
export function eventsText(eventsJson: string, salt: string): string {
  return `{"events":${eventsJson},"salt":${JSON.stringify(salt)}}`;
}

/** `text` is null where there is none. */
export function checkEvents(
  entry: { kind?: unknown; events_hash?: unknown },
  text: unknown,
): Promise<TextFinding | undefined> {
  return checkText(text, entry.kind === "transcript", async (found) => (await sha256Hex(found)) === entry.events_hash);
}

/** Whether an entry may follow the one with `lastSeq` in its task. A task's first entry follows none. */
export function isNextInTask(lastSeq: number | undefined, task_seq: unknown): task_seq is number {
  return task_seq === (lastSeq ?? -1) + 1;
}

/** Whether a thought links to the one with the hash `tip`. A task's first thought follows none. */
export function isNextInChain(tip: unknown, { prev_hash }: { prev_hash?: unknown }): boolean {
  return prev_hash === (tip ?? GENESIS_HASH);
}

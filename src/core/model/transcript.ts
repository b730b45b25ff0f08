// A transcript is the sum of its parts' entries.

import type { Gap, Transcript } from "../../schema/transcripts.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { isObject } from "../proof/json.ts";
import { counted } from "./counted.ts";
import { groupBy } from "./group-by.ts";
import type { EntryOf } from "./registry.ts";
import type { Part, Sentence } from "./sentence.ts";
import { listOf } from "./sentence.ts";
import { describeUsage, sumUsage, usageByModel } from "./usage.ts";

export type PartEntry = EntryOf<"transcript">;
export type PlacedPart = PartEntry & { log_index: number };

/** The numbers from `from`, and below `to`, that are not among `present`. */
export function missingNumbers(present: number[], from: number, to: number): number[] {
  const known = new Set(present);
  // The limit keeps an edited entry from asking for any amount of memory.
  const length = Math.min(to - from, LIMITS.transcriptParts);
  return Array.from({ length }, (_, offset) => from + offset).filter((part) => !known.has(part));
}

/** `parts` are of one transcript, and at least one. */
export function summarise(parts: PlacedPart[]): Transcript {
  const ordered = parts.toSorted((left, right) => left.part - right.part);
  const { transcript_id, actor, program } = ordered[0] as PlacedPart;
  const numbers = ordered.map(({ part }) => part);
  const missing_parts = missingNumbers(numbers, 0, numbers.at(-1) as number);
  return {
    transcript_id,
    actor,
    program,
    parts: parts.length,
    events: parts.reduce((count, { events }) => count + events, 0),
    usage: usageByModel(ordered.flatMap(({ usage = [] }) => usage)),
    commits: [...new Set(ordered.flatMap(({ commits = [] }) => commits))],
    ...(missing_parts.length > 0 && { missing_parts }),
    log_index: Math.min(...parts.map(({ log_index }) => log_index)),
  };
}

/** In the order in which they began. */
export function summariseEach(parts: PlacedPart[]): Transcript[] {
  const transcripts = groupBy(parts, ({ transcript_id }) => transcript_id).map(summarise);
  return transcripts.sort((left, right) => left.log_index - right.log_index);
}

/** What its actor did, in place of the sentences of all its parts. */
export function describeTranscript({ transcript_id, program, events, usage, commits }: Transcript): Part[] {
  const used = sumUsage(usage);
  const made = commits.slice(0, 5).map((hash): Sentence => [{ is: "commit", hash }]);
  if (commits.length > made.length) made.push([`${commits.length - made.length} more`]);
  const sentence: Sentence = [
    `ran ${program}, as `,
    { is: "transcript", id: transcript_id },
    `: ${counted(events, "event")}`,
    used && `; ${describeUsage(used)}`,
    made.length > 0 && "; committed ",
    ...listOf(made),
  ];
  return sentence.flatMap((part) => part || []);
}

const GAP_ENDINGS: Record<Gap["cause"], string> = {
  missing: "never arrived",
  redacted: "got redacted",
  absent: "came from a restore that had no events",
};

/** A sentence for each cause among gaps that stand together. */
export function describeGaps(gaps: Gap[]): string[] {
  return groupBy(gaps, ({ cause }) => cause).map(
    (own) =>
      `${own.length === 1 ? "Part" : "Parts"} ${own.map(({ part }) => part).join(", ")} ${GAP_ENDINGS[own[0].cause]}.`,
  );
}

/** A tool's input as text. Where `isBrief`, a command or a file's path stands for all of it. */
export function inputText(input: unknown, { isBrief = false } = {}): string {
  if (typeof input === "string") return input;
  const main = isObject(input) ? (input.command ?? input.cmd ?? input.file_path) : undefined;
  return isBrief && typeof main === "string" ? main : (JSON.stringify(input, null, isBrief ? 0 : 2) ?? "");
}

export function describeUnchecked(parts: number): string {
  return `The events of ${counted(parts, "transcript part")} were not checked.`;
}

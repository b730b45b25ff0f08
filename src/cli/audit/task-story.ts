// Tells what a task's proof shows: who did what, and what let DONE through.

import type { Evidence } from "../../core/model/gates.ts";
import type { Entry, EntryOf } from "../../core/model/registry.ts";
import type { Replay } from "../../core/model/replay.ts";
import { isWellFormed } from "../../core/model/replay.ts";
import type { PartEntry } from "../../core/model/transcript.ts";
import { describeTranscript, summariseEach } from "../../core/model/transcript.ts";
import type { JsonObject } from "../../core/proof/json.ts";
import type { LineWithText } from "../../core/proof/verify-task-proof.ts";
import type { Transcript } from "../../schema/transcripts.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { plainText, proseOf, sentenceOf } from "../common/history.ts";
import { shortened } from "../common/output.ts";
import { ownPulls, type Proven } from "./proven-lines.ts";
import { type Standing, standingsIn } from "./standing.ts";

const TEXT_CHARACTERS = 160;

export const TASK_PROOF_LIMITS =
  "This proof cannot show that the task has no later entry, or that no other CI result or policy exists. Its sessions, parent and subtasks are not judged, nor is the right to supersede a record whose author's token it lacks. An export shows all of those.";

export interface Step extends Standing {
  index: number;
  at: string;
  actor: string;
  did: string;
}

function said(text: unknown): string {
  if (typeof text !== "string") return REDACTED;
  return JSON.stringify(shortened(text, TEXT_CHARACTERS));
}

/** Undefined for a renewal, which a reader can do without, and for a transcript's later parts. */
function describe(
  { entry: signed, content, detail, location }: LineWithText,
  transcripts: Transcript[],
): string | undefined {
  const entry = signed as unknown as Entry;
  if (entry.kind === "transcript") {
    const begun = transcripts.find(({ log_index }) => log_index === location.index);
    return begun && plainText(describeTranscript(begun), { hashDigits: 64 });
  }
  if (entry.kind === "task.claimed" && entry.renewed) return undefined;
  const texts = proseOf({ kind: entry.kind, content, detail }).map((text) =>
    content === null || detail === null ? text : said(text),
  );
  return `${sentenceOf(entry, { hashDigits: 64 })}${texts.length > 0 ? `: ${texts.join(", ")}` : ""}`;
}

function describeEvidence(
  { gates, thought, reflection, ci = [], approval, merged, independent, policy }: Evidence,
  lines: LineWithText[],
): string {
  const entryAt = (index: number): JsonObject => lines.find(({ location }) => location.index === index)?.entry ?? {};
  const by = (what: string, index?: number): string[] =>
    index === undefined ? [] : [`${what} #${index} by ${entryAt(index).actor}`];
  const parts = [
    ...by("the thought", thought),
    ...by("the reflection", reflection),
    ...ci.map((index) => `the check ${said(entryAt(index).name)} #${index} (${entryAt(index).conclusion})`),
    ...by("the approval", approval),
    ...by("the independent approval", independent),
    ...by("the merge", merged),
    ...by("under the policy", policy),
  ];
  return `With ${gates.length > 0 ? `the gates ${gates.join(", ")}` : "no gates"}, that rested on ${parts.join(", ")}`;
}

function pullStep(event: Proven<EntryOf<"pull_request">>): Step {
  const { index, at, actor, review, prose = {} } = event;
  const [person, url] = review ? [prose.reviewer, prose.review_url ?? prose.url] : [prose.merged_by, prose.url];
  const did = [sentenceOf(event, { hashDigits: 64 }), person && `, by ${said(person)}`, url && `: ${url}`];
  return { index, at, actor, did: did.filter(Boolean).join("") };
}

/** `replay` has seen `lines`. Entries that broke a rule are only named, since they may be malformed. */
export function tellStory(lines: LineWithText[], replay: Replay, broken: Set<number>): Step[] {
  const parts = lines.filter(
    ({ entry, location }) => entry.kind === "transcript" && !broken.has(location.index) && isWellFormed(entry),
  );
  const transcripts = summariseEach(
    parts.map(({ entry, location }) => ({ ...(entry as unknown as PartEntry), log_index: location.index })),
  );
  const pullEvents = new Map(ownPulls(lines).flatMap((events) => events.map((event) => [event.index, event] as const)));
  const standingAt = standingsIn(lines, replay);
  return lines.flatMap((line): Step[] => {
    const { entry, location } = line;
    const pullEvent = pullEvents.get(location.index);
    if (pullEvent) return [pullStep(pullEvent)];
    if (entry.task_id === undefined) return [];
    const did = broken.has(location.index)
      ? `wrote a ${entry.kind} entry that broke a rule`
      : describe(line, transcripts);
    if (did === undefined) return [];
    const actor = String(entry.actor);
    const evidence = broken.has(location.index) ? undefined : (entry.evidence as Evidence | undefined);
    const step = { index: location.index, at: String(entry.at), actor, ...standingAt(actor, location.index) };
    return [{ ...step, did: evidence ? `${did}. ${describeEvidence(evidence, lines)}` : did }];
  });
}

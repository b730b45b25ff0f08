// Tells what a task's proof shows: who did what, and what let DONE through.

import type { Evidence } from "../core/model/gates.ts";
import type { Entry } from "../core/model/registry.ts";
import type { Replay } from "../core/model/replay.ts";
import type { JsonObject } from "../core/proof/json.ts";
import type { ToldLine } from "../core/proof/verify-task-proof.ts";
import { REDACTED } from "../schema/vocabulary.ts";
import { describeUpdate } from "./history.ts";

const TEXT_CHARACTERS = 160;

export const TASK_PROOF_LIMITS =
  "This proof cannot show that the task has no later entry, or that no other CI result or policy exists. Its sessions, parent and subtasks are not judged, nor is the right to supersede a record whose author's token it lacks. An export shows all of those.";

export interface Step {
  index: number;
  at: string;
  actor: string;
  role?: string;
  did: string;
}

function said(text: unknown): string {
  if (typeof text !== "string") return REDACTED;
  return JSON.stringify(text.length > TEXT_CHARACTERS ? `${text.slice(0, TEXT_CHARACTERS).toWellFormed()}…` : text);
}

/** Undefined for what a reader can do without. */
function describe({ entry: signed, content, detail }: ToldLine): string | undefined {
  const entry = signed as unknown as Entry;
  const because = (field: string): string => (entry.detail_hash === undefined ? "" : `: ${said(detail?.[field])}`);
  switch (entry.kind) {
    case "task.created":
      return `created it as ${said(detail?.title)}${entry.gates?.length ? `, with the gates ${entry.gates.join(", ")}` : ""}`;
    case "task.updated":
      return describeUpdate(entry, (name) => `changed the ${name} to ${said(detail?.[name])}`);
    case "thought":
      return `recorded ${entry.type === "analysis" ? "an" : "a"} ${entry.type}: ${said(content)}`;
    case "task.claimed":
      return entry.renewed
        ? undefined
        : `${entry.resumed ? "resumed its claim" : "claimed it"}${entry.forced ? " by force" : ""}`;
    case "task.released":
      return `released it${entry.forced ? " by force" : ""}${entry.wait_for ? ` to wait for ${entry.wait_for}` : ""}${because("reason")}`;
    case "task.commented":
      return `${entry.question ? "asked" : entry.answers ? "answered" : "commented"}${because("text")}`;
    case "task.approved":
      return `approved ${entry.commit ? `commit ${entry.commit}` : "it"}${because("comment")}`;
    case "task.reworked":
      return `sent it back to ${entry.status}${because("comment")}`;
    case "task.reopened":
      return `reopened it${because("reason")}`;
    case "task.woken":
      return `ended its wait, since CI came to ${entry.verdict}`;
    case "task.deleted":
      return "deleted it";
    case "redaction":
      return `redacted the text of #${entry.index}${because("reason")}`;
    default:
      return `wrote an entry of kind ${entry.kind}`;
  }
}

function describeEvidence(
  { gates, thought, reflection, ci = [], approval, policy }: Evidence,
  lines: ToldLine[],
): string {
  const entryAt = (index: number): JsonObject => lines.find(({ location }) => location.index === index)?.entry ?? {};
  const by = (what: string, index?: number): string[] =>
    index === undefined ? [] : [`${what} #${index} by ${entryAt(index).actor}`];
  const grounds = [
    ...by("the thought", thought),
    ...by("the reflection", reflection),
    ...ci.map((index) => `the check ${said(entryAt(index).name)} #${index} (${entryAt(index).conclusion})`),
    ...by("the approval", approval),
    ...by("under the policy", policy),
  ];
  return `With ${gates.length > 0 ? `the gates ${gates.join(", ")}` : "no gates"}, that rested on ${grounds.join(", ")}`;
}

/** `replay` has seen `lines`. Entries that broke a rule are only named, since they may be malformed. */
export function tellStory(lines: ToldLine[], replay: Replay, broken: Set<number>): Step[] {
  return lines.flatMap((line): Step[] => {
    const { entry, location } = line;
    if (entry.task_id === undefined) return [];
    const did = broken.has(location.index) ? `wrote a ${entry.kind} entry that broke a rule` : describe(line);
    if (did === undefined) return [];
    const actor = String(entry.actor);
    const evidence = broken.has(location.index) ? undefined : (entry.evidence as Evidence | undefined);
    const step = { index: location.index, at: String(entry.at), actor, role: replay.stateOf("token", actor)?.role };
    return [{ ...step, did: evidence ? `${did}. ${describeEvidence(evidence, lines)}` : did }];
  });
}

// Whoever passes a task's proof on can drop its related entries. That must never read as a rule that somebody broke.

import { DamageFound } from "../proof/damage.ts";
import type { JsonObject } from "../proof/json.ts";
import type { Line } from "../proof/line.ts";
import { quote } from "./failure.ts";
import { EVIDENCE } from "./gates.ts";
import type { BrokenRule } from "./replay.ts";

/** It fails a check, but says nothing against the history or anyone in it. */
export class IncompleteProof extends DamageFound {}

/** `finding` is what a replay of the proof made of `line`. `entries` are all that the proof holds, by index. */
export function requireEnoughToJudge(
  { entry, location }: Line,
  finding: BrokenRule | undefined,
  entries: Map<number, JsonObject>,
): void {
  const lacking = (what: string): IncompleteProof => new IncompleteProof(`the proof lacks entries: ${what}`, location);
  const { ci = [], merged = [], policy = [] } = EVIDENCE.safeParse(entry.evidence).data ?? {};
  const absent = [ci, merged, policy].flat().find((index) => !entries.has(index));
  if (absent !== undefined) throw lacking(`entry ${location.index} rests on entry ${absent}, which is not there`);

  const wanted = finding?.unlessThereIs;
  if (wanted === "token") throw lacking(`the token ${quote(String(entry.actor))} is not there`);
  // No other result could excuse a DONE that itself names one which had not passed.
  const namesUnpassed = ci.some((index) => ["failure", "pending"].includes(String(entries.get(index)?.status)));
  if (wanted && !namesUnpassed)
    throw lacking(`entry ${location.index} is allowed only by a ${wanted} that is not there, if there is one`);
}

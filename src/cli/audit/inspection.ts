import { ADVICE } from "../../core/model/advice.ts";
import { counted } from "../../core/model/counted.ts";
import { quote } from "../../core/model/failure.ts";
import type { Inspected } from "../../core/model/inspection.ts";
import { describeUnchecked } from "../../core/model/transcript.ts";
import { EXIT } from "../common/output.ts";

export function verdictOf(inspected: Inspected): { valid: boolean | null; headline: string; exitCode: number } {
  if (inspected.broken_rule_count)
    return { valid: false, headline: "NOT VALID. Nothing was changed, but rules were broken", exitCode: EXIT.broken };
  if (inspected.later_rules_count) {
    const headline = "NO VERDICT. Nothing was changed, but it takes a newer cairn to judge the rules";
    return { valid: null, headline, exitCode: EXIT.unanswered };
  }
  return { valid: true, headline: "Valid", exitCode: 0 };
}

/** One line for a whole report, if any of its replays found a broken rule. */
export function adviseOnRules(all: Inspected[]): string[] {
  return all.some(({ broken_rule_count }) => broken_rule_count) ? [ADVICE.brokenRule] : [];
}

/** The lines that tell what a replay found. */
export function describeInspection(inspected: Inspected): string[] {
  const { broken_rules = [], broken_rule_count = 0, not_judged_count, unsigned_fields } = inspected;
  const lines = broken_rules.map(
    ({ index, task_id, rule, message }) =>
      `RULE BROKEN at index ${index}${task_id === undefined ? "" : `, task ${task_id}`} (${rule}): ${message}`,
  );
  if (broken_rule_count > lines.length)
    lines.push(`And ${counted(broken_rule_count - lines.length, "more broken rule")}.`);
  if (not_judged_count) {
    lines.push(
      `Not judged: ${counted(not_judged_count, "entry", "entries")} of a kind or rules that this version does not know.`,
    );
  }
  if (inspected.unchecked_transcript_parts)
    lines.push(`${describeUnchecked(inspected.unchecked_transcript_parts)} The file has only their hashes and totals.`);
  if (unsigned_fields) lines.push(`Not signed, and so not to be trusted: ${unsigned_fields.map(quote).join(", ")}.`);
  return lines;
}

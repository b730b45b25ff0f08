// A verification, which can take several requests. On a task's page, each step's form carries what the earlier ones found.

import type { JSX } from "hono/jsx/jsx-runtime";
import { auditVerifyChain } from "../../core/audit/verify-operations.ts";
import { ADVICE, adviceOn, damageCount } from "../../core/model/advice.ts";
import { counted } from "../../core/model/counted.ts";
import { MAX_PAGE_FINDINGS, withEarlierFindings } from "../../core/model/findings.ts";
import { describeUnchecked } from "../../core/model/transcript.ts";
import { parseInput } from "../../core/operation/input.ts";
import type { Caller } from "../../core/operation/operation.ts";
import { invoke } from "../../core/operation/operation.ts";
import { type Problem, type Verification, verification } from "../../schema/log.ts";
import { type AppContext, callerOf } from "../context.ts";
import { Advised } from "./advice.tsx";
import { Findings } from "./findings.tsx";
import { PostForm } from "./forms.tsx";

export const WRONG_KEY_HEADLINE = "The history cannot be verified under this signing key.";

const LISTS = verification.pick({ problems: true, broken_records: true, broken_rules: true });

/** A page has room for more findings than a reply. */
export function verifierOf(c: AppContext): Caller {
  return { ...callerOf(c), maxFindings: MAX_PAGE_FINDINGS };
}

/** The verdict and the counts come from the signed cursor, so the form can change only what is listed. */
export async function verifyStep(c: AppContext, task_id?: string, form?: URLSearchParams): Promise<Verification> {
  const result = await invoke(auditVerifyChain, verifierOf(c), { task_id, cursor: form?.get("cursor") });
  const earlier = form?.has("found") ? parseInput(LISTS, form.get("found")) : undefined;
  return withEarlierFindings(result, earlier);
}

/** `isDamaged` is for a page that has seen more than the verification did. */
export function adviceAfter(result: Verification, isDamaged = damageCount(result) > 0): string {
  // A sound entry can seem to break a rule while one that it relies on is damaged.
  const onRules = result.broken_rule_count > 0 && !isDamaged ? ADVICE.brokenRule : "";
  return `${adviceOn({ isDamaged, isWrongKey: result.wrong_key })} ${onRules}`;
}

export function findingsOf({ broken_records, problems, broken_rules }: Verification): Problem[] {
  const ofRules = broken_rules.map((broken) => ({ ...broken, message: `A rule was broken. ${broken.message}` }));
  return [...broken_records, ...problems, ...ofRules];
}

export function Verdict({ c, result, action }: { c: AppContext; result: Verification; action: string }): JSX.Element {
  const {
    valid,
    record_count,
    redacted_count,
    broken_count,
    problem_count,
    broken_rule_count,
    not_judged_count,
    next_cursor,
    wrong_key,
  } = result;
  const findings = findingsOf(result);
  const damage = damageCount(result);
  const unlisted = broken_count + problem_count + broken_rule_count - findings.length;
  const thoughts = counted(record_count, "thought");
  return (
    <div class={`notice ${valid === null ? "warn" : valid ? "good" : "bad"}`} role="status">
      {valid === true && (
        <p>
          <strong>The history holds.</strong> Every entry matches the signed log. It has {thoughts}
          {redacted_count > 0 && `, ${redacted_count} of them redacted`}.
        </p>
      )}
      {valid === null && <p>No damage so far, in {thoughts}.</p>}
      {damage + broken_rule_count > 0 && (
        <p>
          <strong>{damage > 0 ? "The history is damaged." : "Rules were broken."}</strong> Damaged thoughts:{" "}
          {broken_count}. Other damage: {damage - broken_count}. Broken rules: {broken_rule_count}.
        </p>
      )}
      {wrong_key && (
        <p>
          <strong>{WRONG_KEY_HEADLINE}</strong>
        </p>
      )}
      {valid === false && (
        <p>
          <Advised text={adviceAfter(result)} />
        </p>
      )}
      {not_judged_count > 0 && (
        <p>{counted(not_judged_count, "entry", "entries")} of a newer release could not be judged.</p>
      )}
      {result.unchecked_transcript_parts && (
        <p>{describeUnchecked(result.unchecked_transcript_parts)} Verifying one task checks those that are stored.</p>
      )}
      {next_cursor && (
        <PostForm c={c} action={action} hidden={{ cursor: next_cursor, found: JSON.stringify(LISTS.parse(result)) }}>
          There is more to check. <button type="submit">Go on verifying</button>
        </PostForm>
      )}
      <Findings problems={findings} />
      {unlisted > 0 && (
        <p>
          {counted(unlisted, "more finding is", "more findings are")} not listed. A task's page marks each damaged
          entry.
        </p>
      )}
    </div>
  );
}

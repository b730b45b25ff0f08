// What stands between a task and DONE: the writeback rule, and the gates that add to it.

import * as z from "zod";
import type { Approval, TaskRow } from "../../schema/tables.ts";
import { GATES } from "../../schema/vocabulary.ts";
import type { Breach, Unmet } from "./breach.ts";
import type { PlacedResult } from "./ci/result.ts";
import { judgeResults } from "./ci/verdict.ts";
import { judgeResultsByRules1 } from "./ci/verdict-rules1.ts";
import type { Facts, Trail } from "./facts.ts";
import { quote } from "./failure.ts";
import { judgeIndependence } from "./independence.ts";
import { judgeMerged } from "./pulls/gate.ts";
import { unmetSubtasks } from "./subtasks.ts";

/** The `evidence` of a DONE: what let it through. The numbers are ledger indexes. */
export const EVIDENCE = z.object({
  gates: z.array(z.enum(GATES)),
  thought: z.int(),
  reflection: z.int().optional(),
  ci: z.array(z.int()).optional(),
  approval: z.int().optional(),
  merged: z.int().optional(),
  independent: z.int().optional(),
  /** The setting that the ci gate read. Rules 1 did not record it. */
  required_checks: z.array(z.string()).optional(),
  /** The entry that had set the policy of the task's project, if any had. */
  policy: z.int().optional(),
});
export type Evidence = z.infer<typeof EVIDENCE>;

export const NEEDS_THOUGHT: Unmet = {
  field: "thought_record",
  cause: "The task has no thought record.",
  remedy: "Call thought_record with what you decided and why.",
};

/** What a DONE is judged by, other than history. Its entry records both. */
export interface Terms {
  rules: number;
  required_checks: string[];
}

type Finding = { unmet: Unmet } | { met: Partial<Evidence> };

function toFinding(gate: "merged" | "independent", found: number | Unmet): Finding {
  return typeof found === "number" ? { met: { [gate]: found } } : { unmet: found };
}

function judgeReflection({ rework_seq }: TaskRow, { reflection }: Trail): Finding {
  if (reflection && reflection.task_seq > (rework_seq ?? -1)) return { met: { reflection: reflection.index } };
  const cause = `The task has no reflection${rework_seq === null ? "" : " since its last rework"}.`;
  return { unmet: { field: "reflection", cause, remedy: 'Call thought_record with type "reflection".' } };
}

function judgeCi({ commit }: TaskRow, results: readonly PlacedResult[], { rules, required_checks }: Terms): Finding {
  if (commit === null) {
    const remedy = "Call task_update with patch.commit, then let CI pass on it.";
    return { unmet: { field: "ci", cause: "The task names no commit.", remedy } };
  }
  const { status, counted, missing_checks } = (rules === 1 ? judgeResultsByRules1 : judgeResults)(
    results,
    required_checks,
  );
  if (status === "success") return { met: { ci: counted.map(({ index }) => index) } };
  const names = (wanted: string): string[] =>
    counted.filter((result) => result.status === wanted).map(({ name }) => name);
  const causes = Object.entries({
    failed: names("failure"),
    pending: names("pending"),
    "required but not passed": missing_checks,
  })
    .filter(([, list]) => list.length > 0)
    .map(([state, list]) => `${state}: ${list.slice(0, 10).map(quote).join(", ")}`);
  const cause = `CI has not passed on ${commit.slice(0, 12)} (${causes.join("; ") || "no check has passed"}).`;
  const remedy =
    status === "pending"
      ? 'Park the task until CI ends: call task_release with wait_for "ci", or in VERIFY with finish.'
      : "Rerun CI, or push a fix and set the new commit with task_update.";
  return { unmet: { field: "ci", cause, remedy, ...(status === "pending" && { can_wait: true }) } };
}

/** An approval counts unless its approver is among the `authors` of the task's thoughts. */
export function countingApprovals(approvals: Approval[], authors: string[] = []): Approval[] {
  return approvals.filter(({ actor }) => !authors.includes(actor));
}

/** The index of the latest approval that counts. */
export function validApproval({ approvals }: TaskRow, trail: Trail): number | undefined {
  return countingApprovals(approvals, trail.authors)
    .flatMap(({ task_seq }) => trail.approvals?.[task_seq] ?? [])
    .at(-1);
}

function judgeApproval(task: TaskRow, trail: Trail): Finding {
  const { id, commit } = task;
  const approval = validApproval(task, trail);
  if (approval !== undefined) return { met: { approval } };
  const body = commit === null ? "" : ` with {"commit": "${commit}"}`;
  return {
    unmet: {
      field: "approval",
      cause: "The task has no valid approval from a lead who wrote no thought on it.",
      remedy: `Move it to VERIFY, and call task_release with finish or wait_for "approval". A lead approves in the web view, or with POST /v1/tasks/${id}/approval${body}.`,
      can_wait: true,
    },
  };
}

/** Judges DONE on `task` as it would stand. `evidence` counts only if nothing is unmet. */
export function judgeDone(
  task: TaskRow,
  { trail = {}, ciResults = [], pulls, policy, openSubtasks = 0 }: Omit<Facts, "principal">,
  settings: Terms,
): { unmet: Unmet[]; evidence: Evidence } {
  const { gates } = task;
  const findings: Finding[] = [
    trail.thought === undefined ? { unmet: NEEDS_THOUGHT } : { met: { thought: trail.thought } },
  ];
  const required_checks = policy?.required_checks ?? settings.required_checks;
  const terms = { ...settings, required_checks };
  if (policy) findings.push({ met: { policy: policy.policy_index } });
  if (openSubtasks > 0) findings.push({ unmet: unmetSubtasks(openSubtasks) });
  if (gates.includes("ci") && required_checks.length > 0) findings.push({ met: { required_checks } });
  if (gates.includes("reflection")) findings.push(judgeReflection(task, trail));
  if (gates.includes("ci")) findings.push(judgeCi(task, ciResults, terms));
  if (gates.includes("approval")) findings.push(judgeApproval(task, trail));
  if (gates.includes("merged")) findings.push(toFinding("merged", judgeMerged(task, { pulls, policy, trail })));
  if (gates.includes("independent")) findings.push(toFinding("independent", judgeIndependence(task, trail)));
  return {
    unmet: findings.flatMap((finding) => ("unmet" in finding ? finding.unmet : [])),
    evidence: Object.assign(
      { gates, thought: -1 },
      ...findings.map((finding) => ("met" in finding ? finding.met : {})),
    ),
  };
}

export function needsAllMet(task_id: string, unmet: Unmet[]): Breach | undefined {
  if (unmet.length === 0) return undefined;
  const fields = unmet.map(({ field }) => field);
  // Colibri's clients expect the writeback refusal to name exactly one field. `unmet` has the rest.
  const lacksThought = fields.includes("thought_record");
  return {
    rule: "gate",
    code: lacksThought ? "ERR_WRITEBACK_REQUIRED" : "ERR_GATE_FAILED",
    cause: `Task ${task_id} had not earned DONE. ${unmet.map(({ cause }) => cause).join(" ")}`,
    message: `Task ${task_id} cannot be DONE yet. ${unmet.map(({ cause, remedy }) => `${cause} ${remedy}`).join(" ")}`,
    fields: { task_id, missing_fields: lacksThought ? ["thought_record"] : fields, unmet },
  };
}

/** A wait for the gates is pointless while one of them needs an agent. */
export function needsOnlyWaiting(task_id: string, unmet: Unmet[]): Breach | undefined {
  return needsAllMet(
    task_id,
    unmet.filter(({ can_wait }) => !can_wait),
  );
}

/** The parts of a DONE's evidence that are not what was found. Rules 1 promised no more of it than the right gates. */
export function untrueEvidence(named: Evidence | undefined, found: Evidence, { rules }: Terms): (keyof Evidence)[] {
  const parts = rules === 1 ? (["gates"] as const) : EVIDENCE.keyof().options;
  return parts.filter((part) => String(named?.[part]) !== String(found[part]));
}

export function needsTrueEvidence(task_id: string, untrue: (keyof Evidence)[]): Breach | undefined {
  if (untrue.length === 0) return undefined;
  const cause = `The evidence for the DONE of task ${task_id} is not what the ledger held, as to ${untrue.join(", ")}.`;
  return { rule: "gate", code: "ERR_GATE_FAILED", cause };
}

// What a project's policy asks of its tasks.

import type { ProjectRow, TaskRow } from "../../schema/tables.ts";
import { gateSet } from "../../schema/task-fields.ts";
import type { Gate } from "../../schema/vocabulary.ts";
import type { Breach } from "./breach.ts";
import { counted } from "./counted.ts";
import type { Facts } from "./facts.ts";
import { needsRole } from "./roles.ts";

export function hasPolicy(project: ProjectRow | undefined): boolean {
  if (!project) return false;
  const { gates, required_checks, max_attempts, leads_only, repositories } = project;
  return (
    gates.length > 0 || [required_checks, max_attempts, leads_only, repositories].some((setting) => setting !== null)
  );
}

/** For a task that is made, moved or reopened. `defaults` is what its entry records of CAIRN_DEFAULT_GATES. */
export function needsPolicyGates({ id, gates }: TaskRow, { policy }: Facts, defaults: Gate[] = []): Breach | undefined {
  const missing = gateSet([...defaults, ...(policy?.gates ?? [])]).filter((gate) => !gates.includes(gate));
  if (missing.length === 0) return undefined;
  return {
    rule: "policy",
    code: "ERR_GATE_FAILED",
    cause: `Task ${id} lacks a gate that it must get: ${missing.join(", ")}.`,
    unlessThereIs: missing.some((gate) => defaults.includes(gate)) ? undefined : "policy",
  };
}

export function needsLeadToMove({ principal, policy, formerPolicy }: Facts): Breach | undefined {
  if (!hasPolicy(policy) && !hasPolicy(formerPolicy)) return undefined;
  const breach = needsRole(principal, "lead", "Moving a task into or out of a project that has a policy");
  return breach && { ...breach, unlessThereIs: "policy" };
}

/** For a new claim. `mayOverrule` is true of a lead who names the task. */
export function needsAttemptLeft(
  { id, attempts }: TaskRow,
  policy: ProjectRow | undefined,
  mayOverrule: boolean,
): Breach | undefined {
  const max_attempts = policy?.max_attempts ?? Number.POSITIVE_INFINITY;
  if (mayOverrule || (attempts ?? 0) < max_attempts) return undefined;
  return {
    rule: "attempts",
    code: "ERR_INVALID_TRANSITION",
    cause: `Task ${id} has had ${counted(attempts ?? 0, "attempt")}, and its project allows ${max_attempts}.`,
    remedy:
      "Unless its last attempt finishes it, a lead is asked what to do. Call task_claim without id for other work.",
    fields: { task_id: id, attempts, max_attempts },
    unlessThereIs: "policy",
  };
}

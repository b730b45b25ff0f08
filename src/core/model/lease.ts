// Who may write to a claimed task. Time is always the entry's own `at`.

import type { TaskRow } from "../../schema/tables.ts";
import type { LeaseProof } from "../../schema/tasks.ts";
import type { Breach } from "./breach.ts";
import { enforce } from "./breach.ts";
import type { Facts } from "./facts.ts";
import { quote } from "./failure.ts";
import type { Stamp } from "./kind.ts";
import type { Principal } from "./roles.ts";
import { needsRole } from "./roles.ts";

export function isLeased({ claim_expires_at }: TaskRow, at: string): boolean {
  return claim_expires_at !== null && claim_expires_at > at;
}

function holderOf(task: TaskRow, at: string): Record<string, unknown> {
  return {
    task_id: task.id,
    ...(isLeased(task, at) && { holder: task.claim_actor, expires_at: task.claim_expires_at }),
  };
}

/** `task` is left out where no task has that claim_id. */
export function staleClaim(task?: TaskRow, at = ""): Breach {
  return {
    rule: "lease",
    code: "ERR_CLAIMED",
    cause: "This claim_id is stale: its lease lapsed, was released or passed to another agent.",
    remedy: task
      ? `Stop work. To take the same task again, call task_claim with id ${quote(task.id)} and without claim_id.`
      : "Stop work. To take the same task again, call task_claim with its id and without claim_id.",
    fields: task && holderOf(task, at),
  };
}

export function heldByAnother(task: TaskRow, { actor, at }: Pick<Stamp, "actor" | "at">): Breach {
  const regain =
    task.claim_agent_id === actor
      ? "pass force, and from now on claim under an agent_id of your own, which lets you resume"
      : "call task_claim with resume and the agent_id that you claimed under";
  const next =
    actor === task.claim_actor
      ? `If the claim is yours, pass its claim_id. If you lost that, ${regain}. Otherwise take`
      : "Take";
  return {
    rule: "lease",
    code: "ERR_CLAIMED",
    cause: `Task ${task.id} is claimed by ${task.claim_actor} (agent ${task.claim_agent_id}) until ${task.claim_expires_at}.`,
    remedy: `${next} another task with task_claim.`,
    fields: holderOf(task, at),
  };
}

/** The part of the check that a verifier can repeat: the entry is the holder's, or a lead forced it. */
export function needsLease(
  task: TaskRow,
  entry: Pick<Stamp, "actor" | "at"> & { forced?: true },
  { principal }: Facts,
): Breach | undefined {
  if (!isLeased(task, entry.at) || entry.actor === task.claim_actor) return undefined;
  return entry.forced ? needsRole(principal, "lead", "Overriding another actor's claim") : heldByAnother(task, entry);
}

/**
 * Agents share tokens, so a writer also asks for the claim_id, which later entries do not record.
 * Throws unless the caller may write, and returns the field that records a forced write.
 */
export function passLease(task: TaskRow, principal: Principal, at: string, proof: LeaseProof): { forced?: true } {
  const { claim_id, force } = proof;
  const { actor } = principal;
  const isRunning = isLeased(task, at);
  if (claim_id !== undefined && (!isRunning || claim_id !== task.claim_id)) enforce(staleClaim(task, at));
  if (!isRunning || (actor === task.claim_actor && claim_id !== undefined)) return {};
  enforce(force ? needsLease(task, { actor, at, forced: true }, { principal }) : heldByAnother(task, { actor, at }));
  return { forced: true };
}

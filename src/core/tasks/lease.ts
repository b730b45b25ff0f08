import { sql } from "drizzle-orm";
import type { ClaimTask, LeaseProof } from "../../schema/tasks.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { requireRole } from "../access/principal.ts";
import { Failure } from "../errors.ts";
import { blockersOf, selectBlockers } from "./dependencies.ts";
import { isFinal } from "./state.ts";
import type { Decision, Turn } from "./turn.ts";

export function staleClaim(fields: Record<string, unknown> = {}): Failure {
  return new Failure(
    "ERR_CLAIMED",
    "This claim_id is stale: its lease lapsed, was released or passed to another agent. Stop work, and call task_claim without claim_id to start again.",
    fields,
  );
}

/** Throws unless the caller may write to the task. Returns the fields that record a forced write. */
export function passLease({ task, principal, at }: Turn, { claim_id, force }: LeaseProof): { forced?: true } {
  const isRunning = task.claim_expires_at !== null && task.claim_expires_at > at;
  const holder = {
    task_id: task.id,
    ...(isRunning && { holder: task.claim_actor, expires_at: task.claim_expires_at }),
  };
  if (claim_id !== undefined && (!isRunning || claim_id !== task.claim_id)) throw staleClaim(holder);
  const isHoldersActor = principal.actor === task.claim_actor;
  if (!isRunning || (isHoldersActor && claim_id !== undefined)) return {};
  if (!force) {
    const next = isHoldersActor ? "If the claim is yours, pass its claim_id. Otherwise take" : "Take";
    throw new Failure(
      "ERR_CLAIMED",
      `Task ${task.id} is claimed by ${task.claim_actor} (agent ${task.claim_agent_id}) until ${task.claim_expires_at}. ${next} another task with task_claim.`,
      holder,
    );
  }
  if (!isHoldersActor) requireRole(principal, "lead", "Overriding another actor's claim");
  return { forced: true };
}

export async function judgeClaim(turn: Turn, input: ClaimTask, newClaimId: string): Promise<Decision> {
  const { env, task, principal, at } = turn;
  const { forced } = passLease(turn, input);
  if (isFinal(task.status)) {
    throw new Failure(
      "ERR_INVALID_TRANSITION",
      `Task ${task.id} is ${task.status}. Call task_claim without id for other work.`,
    );
  }
  if (input.project_id !== undefined && input.project_id !== task.project_id) {
    throw new Failure("ERR_NOT_FOUND", `Task ${task.id} is not in that project. Leave out id or project_id.`);
  }
  const expires_at = new Date(
    Date.parse(at) + (input.lease_seconds ?? LIMITS.defaultLeaseSeconds) * 1000,
  ).toISOString();
  if (input.claim_id !== undefined && !forced) {
    const agent_id = input.agent_id ?? task.claim_agent_id ?? principal.actor;
    return { change: { kind: "task.claimed", claim_id: input.claim_id, agent_id, expires_at, renewed: true } };
  }

  const blocked_by = await blockersOf(env, task.depends_on);
  if (blocked_by.length > 0) {
    throw new Failure(
      "ERR_INVALID_TRANSITION",
      `Task ${task.id} is blocked by ${blocked_by.join(", ")}. Finish that first, or remove it from depends_on.`,
      { task_id: task.id, blocked_by },
    );
  }
  return {
    change: {
      kind: "task.claimed",
      claim_id: newClaimId,
      agent_id: input.agent_id ?? principal.actor,
      expires_at,
      forced,
    },
    staleIf: task.depends_on.length > 0 ? [sql`EXISTS (${selectBlockers(JSON.stringify(task.depends_on))})`] : [],
  };
}

export function judgeRelease(turn: Turn, proof: LeaseProof): Decision | undefined {
  const forced = passLease(turn, proof);
  const { claim_id } = turn.task;
  return claim_id === null ? undefined : { change: { kind: "task.released", claim_id, ...forced } };
}

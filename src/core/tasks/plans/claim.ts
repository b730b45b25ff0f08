// Plans a claim. The model's rule says who may hold a lease. Blocking and readiness are checked only here.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import type { ClaimTask } from "../../../schema/tasks.ts";
import { LIMITS } from "../../../schema/vocabulary.ts";
import { planEntry } from "../../ledger/plan.ts";
import { enforce } from "../../model/breach.ts";
import { Failure } from "../../model/failure.ts";
import { canResume } from "../../model/kinds/claims.ts";
import { passLease } from "../../model/lease.ts";
import { needsAttemptLeft } from "../../model/policy.ts";
import type { EntryFields } from "../../model/registry.ts";
import { select } from "../../platform/database.ts";
import type { Blocker } from "../readiness/graph.ts";
import { blockersQuery, readBlockers } from "../readiness/graph.ts";
import { readinessAt } from "../readiness/readiness.ts";
import type { Wanted } from "../reading/backlog.ts";
import { isOpenTo } from "../reading/backlog.ts";
import type { TaskContext, TaskPlan } from "./context.ts";
import { policyFacts } from "./facts.ts";

export interface ClaimCommand extends ClaimTask {
  newClaimId: string;
  /** Set where the dispatcher chose the task, which must then still be ready and wanted. */
  wanted?: Wanted;
}

type Lease = Pick<EntryFields<"task.claimed">, "claim_id" | "agent_id" | "renewed" | "resumed" | "forced">;

function chooseLease({ task, principal, at }: TaskContext, input: ClaimCommand): Lease {
  const { actor } = principal;
  const { newClaimId, claim_id, agent_id = actor } = input;
  if (input.resume && !input.wanted && canResume(task, { actor, agent_id, at }))
    return { claim_id: newClaimId, agent_id, resumed: true };
  const { forced } = passLease(task, principal, at, input);
  if (claim_id === undefined || forced) return { claim_id: newClaimId, agent_id, forced };
  return { claim_id, agent_id: input.agent_id ?? task.claim_agent_id ?? actor, renewed: true };
}

function requireWanted(task: TaskRow, { project_id, assignee, parent_id, label }: ClaimTask): void {
  const refuse = (cause: string, field: string): never => {
    throw new Failure("ERR_NOT_FOUND", `Task ${task.id} ${cause}. Leave out id or ${field}.`);
  };
  if (project_id !== undefined && project_id !== task.project_id) refuse("is not in that project", "project_id");
  if (assignee !== undefined && assignee !== task.assignee) refuse("does not have that assignee", "assignee");
  if (parent_id !== undefined && parent_id !== task.parent_id) refuse("is not under that parent", "parent_id");
  if (label !== undefined && !task.labels.includes(label)) refuse("does not have that label", "label");
}

function blockedFailure(task_id: string, blockers: Blocker[]): Failure {
  const advice = blockers.slice(0, 10).map(({ id, status, needed_by }) => {
    const list = needed_by === task_id ? "depends_on" : `the depends_on of its ancestor ${needed_by}`;
    if (status === null) return `${id} is outside your projects.`;
    if (status === "deleted") return `${id} was deleted, so remove it from ${list}.`;
    if (status === "CANCELLED") return `${id} was cancelled, so remove it from ${list}, or ask a lead to reopen it.`;
    return `Finish ${id} first, or remove it from ${list}.`;
  });
  const blocked_by = [...new Set(blockers.map(({ id }) => id))];
  const message = `Task ${task_id} is blocked by ${blocked_by.join(", ")}. ${advice.join(" ")}`;
  return new Failure("ERR_INVALID_TRANSITION", message, { task_id, blocked_by });
}

/** The dispatcher has just read that the task is ready, so only a retry reads it again. */
async function requireReady({ workspace, task, principal, at, isRetry }: TaskContext): Promise<SQL[]> {
  const isReady = sql`EXISTS (SELECT 1 FROM tasks WHERE id = ${task.id} AND ${readinessAt(at)} = 'ready' AND ${isOpenTo([principal.actor], at)})`;
  if (isRetry && (await select(workspace, sql`SELECT 1 WHERE ${isReady}`)).length === 0) {
    throw new Failure("ERR_INVALID_TRANSITION", `Task ${task.id} is no longer ready.`);
  }
  return [sql`NOT ${isReady}`];
}

async function requireUnblocked({ workspace, task, principal }: TaskContext): Promise<SQL[]> {
  const blockers = await readBlockers(workspace.seenBy(principal), task);
  if (blockers.length > 0) throw blockedFailure(task.id, blockers);
  const query = blockersQuery(task);
  return query ? [sql`EXISTS (${query})`] : [];
}

export async function planClaim(context: TaskContext, input: ClaimCommand): Promise<TaskPlan> {
  const { task, at, entryKey } = context;
  const lease = chooseLease(context, input);
  const expires_at = new Date(
    Date.parse(at) + (input.lease_seconds ?? LIMITS.defaultLeaseSeconds) * 1000,
  ).toISOString();
  const { facts, guards } = policyFacts(context);
  const plan = await planEntry(context, task, {
    fields: { kind: "task.claimed", ...entryKey, ...lease, expires_at },
    facts,
  });
  requireWanted(task, input);
  if (lease.renewed || lease.resumed) return plan;
  // A lead may name a task that has used up its attempts, but is not handed one.
  enforce(needsAttemptLeft(task, facts.policy, !input.wanted));
  return { ...plan, guards: [...guards, ...(await (input.wanted ? requireReady : requireUnblocked)(context))] };
}

import * as z from "zod";
import type { TaskRow } from "../../../schema/tables.ts";
import type { Breach } from "../breach.ts";
import { FLAG } from "../kind.ts";
import { heldByAnother, isLeased, needsLease, staleClaim } from "../lease.ts";
import { isFinal, needsOpen } from "../moves.ts";
import { needsAttemptLeft } from "../policy.ts";
import { hasRole, WAITS_ACTOR } from "../roles.ts";
import { defineTaskChange, UNCLAIMED } from "../task.ts";
import { needsPossibleWait, withoutWaitFor } from "../waiting.ts";

function needsClaimable({ id, status }: TaskRow): Breach | undefined {
  if (!isFinal(status)) return undefined;
  const remedy = "Call task_claim without id for other work.";
  return { rule: "move", code: "ERR_INVALID_TRANSITION", cause: `Task ${id} is ${status}.`, remedy };
}

/** Agents share tokens, so only a label of its own tells one agent's claim from another's. */
export function canResume(
  task: TaskRow,
  { actor, agent_id, at }: Record<"actor" | "agent_id" | "at", string>,
): boolean {
  return isLeased(task, at) && task.claim_actor === actor && task.claim_agent_id === agent_id && agent_id !== actor;
}

export const taskClaimed = defineTaskChange({
  shape: {
    claim_id: z.string(),
    agent_id: z.string(),
    expires_at: z.string(),
    renewed: FLAG,
    resumed: FLAG,
    forced: FLAG,
  },
  prose: [],
  describe: ({ renewed, resumed, expires_at }) => [
    renewed ? "renewed the claim" : resumed ? "resumed the claim" : "claimed it",
    " until ",
    { is: "time", at: expires_at },
  ],
  role: ["agent", "Claiming a task"],
  fold: (task, { actor, at, claim_id, agent_id, expires_at, renewed, resumed }) => ({
    ...task,
    started_at: task.started_at ?? at,
    ...(!renewed && !resumed && { waiting: null, attempts: (task.attempts ?? 0) + 1 }),
    claim_id,
    claim_actor: actor,
    claim_agent_id: agent_id,
    claim_expires_at: expires_at,
  }),
  rule(task, entry, facts) {
    const isRunning = isLeased(task, entry.at);
    if (entry.renewed && (!isRunning || entry.claim_id !== task.claim_id)) return staleClaim(task, entry.at);
    if (entry.resumed && !canResume(task, entry)) return staleClaim(task, entry.at);
    if (isRunning && !entry.renewed && !entry.resumed && !entry.forced) return heldByAnother(task, entry);
    const isNew = !entry.renewed && !entry.resumed;
    return (
      needsLease(task, entry, facts) ??
      needsClaimable(task) ??
      (isNew ? needsAttemptLeft(task, facts.policy, hasRole(facts.principal, "lead")) : undefined)
    );
  },
});

export const taskReleased = defineTaskChange({
  shape: {
    /** Null where a task that nobody held was only parked. */
    claim_id: z.string().nullable(),
    forced: FLAG,
    wait_for: z.enum(["ci", "approval", "time", "gates"]).optional(),
    wait_until: z.string().optional(),
  },
  prose: ["reason"],
  describe: ({ claim_id, wait_for, wait_until }) => [
    claim_id === null ? "parked it" : "released ",
    claim_id !== null && { is: "claim" },
    wait_for === "ci" && ", to wait for CI",
    wait_for === "approval" && ", to wait for approval",
    wait_for === "gates" && ", to be finished once its gates are met",
    wait_until && " until ",
    wait_until && { is: "time", at: wait_until },
  ],
  role: ["agent", "Releasing a task"],
  fold: (task, { at, wait_for, wait_until }) => ({
    ...task,
    ...UNCLAIMED,
    waiting: wait_for ? { for: wait_for, since: at, ...(wait_until && { until: wait_until }) } : task.waiting,
  }),
  rule: (task, entry, facts) =>
    (entry.claim_id === task.claim_id ? needsLease(task, entry, facts) : staleClaim(task, entry.at)) ??
    needsOpen(task) ??
    (entry.wait_for && needsPossibleWait(task, entry.wait_for)),
});

/** CI has come to a `verdict` on the task's commit, or a task that waited for its gates needs an agent again. */
export const taskWoken = defineTaskChange({
  shape: { commit: z.string().nullable(), verdict: z.enum(["success", "failure"]).optional() },
  prose: [],
  describe: ({ verdict }) => [
    "ended the wait, since ",
    verdict ? `CI ${verdict === "success" ? "passed" : "failed"}` : "the task needs an agent",
  ],
  role: ["auditor", "Ending a wait"],
  fold: (task) => withoutWaitFor(task, "ci", "gates"),
  rule(task, { actor, commit, verdict }) {
    const isWaiting = task.waiting?.for === "gates" || (task.waiting?.for === "ci" && verdict !== undefined);
    if (actor === WAITS_ACTOR && isWaiting && task.commit === commit) return undefined;
    return {
      rule: "wait",
      code: "ERR_FORBIDDEN",
      cause: `Task ${task.id} had no wait for CI or its gates that ${actor} could end.`,
    };
  },
});

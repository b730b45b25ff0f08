// Plans a wait for a task's gates, and its two ends: DONE, or back to the agents with the reason.

import type { ReleaseTask } from "../../../schema/tasks.ts";
import { findLastBriefing } from "../../history/commits.ts";
import { planEntry } from "../../ledger/plan.ts";
import { saveRow } from "../../ledger/rows.ts";
import type { Unmet } from "../../model/breach.ts";
import { enforce } from "../../model/breach.ts";
import { counted } from "../../model/counted.ts";
import { judgeDone, needsOnlyWaiting } from "../../model/gates.ts";
import { isLeased, passLease } from "../../model/lease.ts";
import { needsAttemptLeft } from "../../model/policy.ts";
import { findPullNews } from "../../model/pulls/gate.ts";
import { isOpen } from "../../model/subtasks.ts";
import { readPulls } from "../../pulls/events.ts";
import type { TaskContext, TaskPlan } from "./context.ts";
import { planUpdate } from "./edit.ts";
import { currentTerms, joinFacts, policyFacts, readGates, subtaskFacts } from "./facts.ts";
import { planComment } from "./review.ts";

async function readUnmet(context: TaskContext): Promise<Unmet[]> {
  const { workspace, task } = context;
  const { facts } = joinFacts([await readGates(workspace, task), policyFacts(context), subtaskFacts(context)]);
  return judgeDone(task, facts, currentTerms(workspace)).unmet;
}

async function readPullNews({ workspace, task, policy }: TaskContext): Promise<string | undefined> {
  const pulls = await readPulls(workspace, task.commit);
  if (pulls.length === 0) return undefined;
  return findPullNews(task, { pulls, policy }, await findLastBriefing(workspace, task.id));
}

/** It needs no guard on the gates, since the writer settles the wait as soon as it has begun. */
export async function planFinish(context: TaskContext, input: ReleaseTask): Promise<TaskPlan> {
  const { task, principal, at, entryKey } = context;
  const { reason } = input;
  const plan = await planEntry(context, task, {
    fields: {
      kind: "task.released",
      ...entryKey,
      claim_id: task.claim_id,
      ...passLease(task, principal, at, input),
      wait_for: "gates",
    },
    prose: reason === undefined ? {} : { reason },
  });
  enforce(needsOnlyWaiting(task.id, await readUnmet(context)));
  return task.waiting?.for === "gates" && reason === undefined ? undefined : plan;
}

/** Undefined while the task should go on waiting. */
export async function planEndOfGateWait(context: TaskContext): Promise<TaskPlan> {
  const { task, entryKey } = context;
  const unmet = await readUnmet(context);
  if (unmet.length === 0) return planUpdate(context, { id: task.id, patch: { status: "DONE" } });
  const needed = unmet.filter(({ can_wait }) => !can_wait);
  const reasons = needed.map(({ cause, remedy }) => `${cause} ${remedy}`).join(" ") || (await readPullNews(context));
  if (!reasons) return undefined;

  const hasFailed = task.commit !== null && needed.some(({ field }) => field === "ci");
  const woken = await planEntry(context, task, {
    fields: { kind: "task.woken", ...entryKey, commit: task.commit, verdict: hasFailed ? "failure" : undefined },
  });
  // A comment, since that is what the next claim shows.
  const text = `This task came back before it could be finished. ${reasons}`;
  const explained = await planEntry(context, woken.result.after, {
    fields: { kind: "task.commented", ...entryKey, task_seq: entryKey.task_seq + 1 },
    prose: { text },
  });
  return {
    ...explained,
    drafts: [...woken.drafts, ...explained.drafts],
    rows: saveRow(context.workspace, "task", task, explained.result.after),
  };
}

/** Asks a lead about a task that has used up its attempts, unless a question is open already. */
export async function planAttemptsQuestion(context: TaskContext, _input: object): Promise<TaskPlan> {
  const { task, policy, at } = context;
  // The last attempt may yet finish it, and a question would prevent that.
  if (isLeased(task, at) || task.waiting?.for === "gates") return undefined;
  if (task.question || !isOpen(task) || !needsAttemptLeft(task, policy, false)) return undefined;
  const text = `This task is not finished after ${counted(task.attempts ?? 0, "attempt")}, which is all that its project allows. What should change? An answer hands it out again.`;
  return planComment(context, { id: task.id, text, question: true });
}

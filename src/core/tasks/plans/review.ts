// Plans what people say and decide about a task.

import type { CommentOnTask } from "../../../schema/tasks.ts";
import { readTrail } from "../../history/records.ts";
import { planEntry } from "../../ledger/plan.ts";
import { reworkState } from "../../model/moves.ts";
import { hasRole } from "../../model/roles.ts";
import type { TaskContext, TaskPlan } from "./context.ts";
import { startingGates } from "./edit.ts";
import { joinFacts, policyFacts, readParent } from "./facts.ts";

interface Reviewed {
  if_revision?: number;
}

export function planComment(context: TaskContext, { text, url, sha256, question }: CommentOnTask): Promise<TaskPlan> {
  const { task, principal, entryKey } = context;
  const answers = !question && task.question !== null && hasRole(principal, "lead");
  return planEntry(context, task, {
    fields: {
      kind: "task.commented",
      ...entryKey,
      sha256,
      question: question || undefined,
      answers: answers || undefined,
      reviews_change: (task.unreviewed_change !== null && hasRole(principal, "lead")) || undefined,
    },
    prose: url ? { text, url } : { text },
  });
}

export async function planApproval(
  context: TaskContext,
  { commit = null, comment }: Reviewed & { commit?: string | null; comment?: string },
): Promise<TaskPlan> {
  const { workspace, task, principal, entryKey } = context;
  const plan = await planEntry(context, task, {
    fields: { kind: "task.approved", ...entryKey, commit },
    prose: comment === undefined ? {} : { comment },
    facts: { trail: await readTrail(workspace, task, principal.actor) },
  });
  return comment === undefined && task.approvals.some(({ actor }) => actor === principal.actor) ? undefined : plan;
}

export function planRework(context: TaskContext, { comment }: Reviewed & { comment: string }): Promise<TaskPlan> {
  const { task, entryKey } = context;
  const fields = { kind: "task.reworked" as const, ...entryKey, from_status: task.status, status: reworkState(task) };
  return planEntry(context, task, { fields, prose: { comment } });
}

export async function planReopening(
  context: TaskContext,
  { reason }: Reviewed & { reason: string },
): Promise<TaskPlan> {
  const { workspace, task, entryKey } = context;
  const read = joinFacts([await readParent(workspace, task.parent_id), policyFacts(context)]);
  const gates = startingGates(workspace, task.gates, read.facts.policy);
  const fields = {
    kind: "task.reopened" as const,
    ...entryKey,
    from_status: task.status,
    status: "INIT" as const,
    ...gates,
  };
  return planEntry(context, task, { fields, prose: { reason }, ...read });
}

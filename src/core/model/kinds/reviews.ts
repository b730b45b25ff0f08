// What a lead decides about a task.

import * as z from "zod";
import type { TaskRow } from "../../../schema/tables.ts";
import type { State } from "../../../schema/vocabulary.ts";
import { GATES, STATES } from "../../../schema/vocabulary.ts";
import type { Breach } from "../breach.ts";
import type { Facts } from "../facts.ts";
import { needsOpen, reworkState } from "../moves.ts";
import { needsPolicyGates } from "../policy.ts";
import { needsRoomUnderParent } from "../subtasks.ts";
import { defineTaskChange, reworked } from "../task.ts";
import { withoutWaitFor } from "../waiting.ts";

function needsIndependence({ id }: TaskRow, actor: string, { trail }: Facts): Breach | undefined {
  if (!trail?.authors?.includes(actor)) return undefined;
  const cause = `${actor} wrote a thought on task ${id}, so another lead must approve it.`;
  return { rule: "approval", code: "ERR_FORBIDDEN", cause };
}

/** The approver names the commit, or an agent could swap it between the review and the approval. */
function needsCurrentCommit({ id, commit }: TaskRow, reviewed: string | null): Breach | undefined {
  if (reviewed === commit) return undefined;
  const [cause, remedy] =
    commit === null
      ? [`Task ${id} names no commit.`, "Approve it without one, or have its commit set first."]
      : [`An approval must name the task's current commit, which is ${commit}.`, 'Review it, and send it as "commit".'];
  const fields = { task_id: id, missing_fields: ["commit"], commit };
  return { rule: "approval", code: "ERR_GATE_FAILED", cause, remedy, fields };
}

export const taskApproved = defineTaskChange({
  shape: { commit: z.string().nullable() },
  prose: ["comment"],
  describe: ({ commit }) => (commit ? ["approved commit ", { is: "commit", hash: commit }] : ["approved the task"]),
  role: ["lead", "Approving a task"],
  fold(task, { actor, commit, at, task_seq }) {
    const others = task.approvals.filter((approval) => approval.actor !== actor);
    const approvals = [...others, { actor, commit, at, task_seq }];
    return withoutWaitFor({ ...task, approvals, unreviewed_change: null }, "approval");
  },
  rule: (task, { actor, commit }, facts) =>
    needsOpen(task) ?? needsIndependence(task, actor, facts) ?? needsCurrentCommit(task, commit),
});

function needsState({ id, status }: TaskRow, wanted: State[], from_status: State, action: string): Breach | undefined {
  if (wanted.includes(status) && from_status === status) return undefined;
  const cause = `Task ${id} is at ${status}, and only one at ${wanted.join(" or ")} can be ${action}.`;
  return { rule: "move", code: "ERR_INVALID_TRANSITION", cause, fields: { task_id: id, from: status } };
}

/** A lead who sends a task back or reopens it has looked at it, and gives it a new start. */
const NEW_START = { attempts: 0, unreviewed_change: null };

const MOVE = { from_status: z.enum(STATES), status: z.enum(STATES) };

/** Like an approval, it is allowed during another actor's lease, and does not end it. */
export const taskReworked = defineTaskChange({
  shape: MOVE,
  prose: ["comment"],
  describe: ({ status }) => [`sent it back to ${status}`],
  role: ["lead", "Sending a task back"],
  fold: (task, { task_seq }) => reworked({ ...task, ...NEW_START, status: reworkState(task) }, task_seq),
  rule: (task, { from_status }) => needsState(task, ["VERIFY"], from_status, "sent back"),
});

export const taskReopened = defineTaskChange({
  shape: { ...MOVE, gates: z.array(z.enum(GATES)), default_gates: z.array(z.enum(GATES)).optional() },
  prose: ["reason"],
  describe: ({ from_status }) => [`reopened it from ${from_status}`],
  role: ["lead", "Reopening a task"],
  fold: (task, { gates, task_seq }) =>
    reworked({ ...task, ...NEW_START, status: "INIT", gates, finished_at: null }, task_seq),
  rule(task, { from_status, gates, default_gates }, facts) {
    const after: TaskRow = { ...task, status: "INIT", gates };
    return (
      needsState(task, ["DONE", "CANCELLED"], from_status, "reopened") ??
      needsRoomUnderParent(after, facts) ??
      needsPolicyGates(after, facts, default_gates)
    );
  },
});

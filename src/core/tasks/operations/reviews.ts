import * as shape from "../../../schema/tasks.ts";
import type { Entry } from "../../model/registry.ts";
import { withoutEmpty } from "../../operation/brief.ts";
import { ADDS, CHANGES, defineInternal, defineOperation } from "../../operation/operation.ts";
import type { Command } from "../plans/commands.ts";
import { briefOutcome } from "../reading/brief.ts";
import { toComment } from "../reading/briefing.ts";
import { changeTask, runCommand } from "../writer/client.ts";

/** A command of its own, so that a writer which still runs release 1.1 refuses it, where it would pass over a field. */
function ifSeen(seen: number | undefined, command: Command): Command {
  return seen === undefined ? command : { type: "ifSeen", input: { seen, command } };
}

export const taskComment = defineOperation({
  name: "task_comment",
  title: "Comment or ask",
  description:
    "Leaves a note on a task, or asks a lead a question. Needs no claim. It is no thought, so it meets no gate.",
  role: "agent",
  tool: true,
  hints: ADDS,
  rest: { method: "POST", path: "/tasks/{id}/comments", status: 201 },
  input: shape.commentOnTask,
  output: shape.comment.extend({ waiting: shape.task.shape.waiting }),
  brief: ({ text: _text, url: _url, kind: _kind, ...comment }) => withoutEmpty(comment),
  async handler(call, input) {
    const { task, entry, index } = await changeTask(call, input.id, { type: "comment", input });
    // A repeat has the same input, so the text needs no reading back.
    return { ...toComment(index as number, entry as Entry, input), waiting: task.waiting };
  },
});

export const taskApprove = defineOperation({
  name: "task_approve",
  title: "Approve a task",
  description:
    "Approves a task as it stands. The approver must have written no thought on it. Rework, or a new commit, title or description, voids the approval.",
  role: "lead",
  tool: false,
  hints: ADDS,
  rest: { method: "POST", path: "/tasks/{id}/approval" },
  input: shape.approveTask,
  output: shape.task,
  brief: briefOutcome,
  handler: (call, input) => runCommand(call, input.id, ifSeen(input.if_seen, { type: "approve", input })),
});

/** How a lead's page sets DONE: over any lease, and only on what the page showed. */
export const pageFinish = defineInternal({
  name: "page_finish",
  role: "lead",
  input: shape.updateTask.pick({ id: true, if_revision: true, idempotency_key: true }).extend(shape.ifSeen),
  handler: (call, { if_seen: seen, ...input }) =>
    runCommand(
      call,
      input.id,
      ifSeen(seen, { type: "update", input: { ...input, patch: { status: "DONE" }, force: true } }),
    ),
});

export const taskRework = defineOperation({
  name: "task_rework",
  title: "Send a task back",
  description:
    "Moves a task from VERIFY to APPLY, or to GATHER if it is stepwise. That voids its approvals, and ends a wait for one.",
  role: "lead",
  tool: false,
  hints: CHANGES,
  rest: { method: "POST", path: "/tasks/{id}/rework" },
  input: shape.reworkTask,
  output: shape.task,
  brief: briefOutcome,
  handler: (call, input) => runCommand(call, input.id, { type: "rework", input }),
});

export const taskReopen = defineOperation({
  name: "task_reopen",
  title: "Reopen a task",
  description:
    "Returns a DONE or CANCELLED task to INIT, as rework. It gets the gates that a new task of its project would.",
  role: "lead",
  tool: false,
  hints: CHANGES,
  rest: { method: "POST", path: "/tasks/{id}/reopen" },
  input: shape.reopenTask,
  output: shape.task,
  brief: briefOutcome,
  handler: (call, input) => runCommand(call, input.id, { type: "reopen", input }),
});

import { base32crockford } from "@scure/base";
import type * as z from "zod";
import * as shape from "../../../schema/tasks.ts";
import { LIMITS } from "../../../schema/vocabulary.ts";
import { Failure } from "../../model/failure.ts";
import { isLive, taskNotFound } from "../../model/task.ts";
import { withoutEmpty } from "../../operation/brief.ts";
import { ADDS, type Call, CHANGES, defineOperation, READS } from "../../operation/operation.ts";
import { pageLimits } from "../../platform/paging.ts";
import { type Names, withWarnings } from "../../projects/known-names.ts";
import { briefOutcome, briefPage, briefTask } from "../reading/brief.ts";
import { briefEntry, type History, readHistory } from "../reading/history.ts";
import { listTasks } from "../reading/list.ts";
import { findTask, fitToCaller, viewTask } from "../reading/view.ts";
import { runCommand } from "../writer/client.ts";

const MAX_ID_ATTEMPTS = 5;
const SUFFIX_LENGTH = 4;

function newTaskId(parentId: string | undefined): string {
  if (parentId === undefined) return crypto.randomUUID();
  const suffix = base32crockford.encode(crypto.getRandomValues(new Uint8Array(5))).slice(0, SUFFIX_LENGTH);
  return `${parentId.slice(0, LIMITS.labelCharacters - SUFFIX_LENGTH - 1)}-${suffix.toLowerCase()}`;
}

async function create(call: Call, input: z.output<typeof shape.createTask>): Promise<shape.Task> {
  for (let attempt = 1; ; attempt++) {
    const { id = newTaskId(input.parent_id) } = input;
    try {
      return await runCommand(call, id, { type: "create", input: { ...input, id } });
    } catch (error) {
      const isOwnIdTaken = error instanceof Failure && error.code === "ERR_TASK_EXISTS" && input.id === undefined;
      if (!isOwnIdTaken || attempt === MAX_ID_ATTEMPTS) throw error;
    }
  }
}

export function namesInTask(fields: { project_id?: string | null; labels?: string[]; add_labels?: string[] }): Names {
  const { project_id, labels = [], add_labels = [] } = fields;
  return { project: project_id ? [project_id] : [], label: [...labels, ...add_labels] };
}

function briefWritten({ warnings, ...task }: shape.Task): object {
  return { ...briefOutcome(task), ...(warnings && { warnings }) };
}

export const taskCreate = defineOperation({
  name: "task_create",
  title: "Create a task",
  description:
    "Adds a task to the shared list, at INIT unless you give an open status. To work on it, call task_claim.",
  role: "agent",
  tool: true,
  hints: ADDS,
  rest: { method: "POST", path: "/tasks", status: 201 },
  input: shape.createTask,
  output: shape.task,
  brief: briefWritten,
  handler: (call, input) => withWarnings(call, namesInTask(input), () => create(call, input)),
});

export const taskGet = defineOperation({
  name: "task_get",
  title: "Get a task",
  description: "Returns one task, with its claim, gates, approvals and CI results.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/tasks/{id}" },
  input: shape.taskId,
  output: shape.task,
  brief: briefTask,
  async handler(call, { id }) {
    const found = await findTask(call.workspace, id);
    if (!found || !isLive(found.task)) throw taskNotFound(id);
    return fitToCaller(call, await viewTask(call.workspace, found));
  },
});

export const taskUpdate = defineOperation({
  name: "task_update",
  title: "Update a task",
  description:
    "Changes a task's fields or status. Status moves forward, and back only from VERIFY. DONE needs a thought_record on the task, its gates met and its subtasks finished. Only a lead reopens a task.",
  role: "agent",
  tool: true,
  hints: CHANGES,
  rest: { method: "PATCH", path: "/tasks/{id}", flatten: "patch" },
  input: shape.updateTask,
  output: shape.task,
  brief: briefWritten,
  handler(call, input) {
    const editsLists = Object.keys(input.patch).some((name) => /^(add|remove)_/.test(name));
    return withWarnings(call, namesInTask(input.patch), () =>
      runCommand(call, input.id, { type: editsLists ? "editLists" : "update", input }),
    );
  },
});

export const taskList = defineOperation({
  name: "task_list",
  title: "List tasks",
  description: "Lists tasks, oldest first by default. If next_cursor is set, pass it as cursor to go on.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/tasks" },
  input: shape.listTasks,
  output: shape.taskPage,
  brief: briefPage,
  handler: listTasks,
});

export const taskNextActions = defineOperation({
  name: "task_next_actions",
  title: "List open tasks",
  description: "Lists unfinished tasks, oldest first, without claiming any. If next_offset is set, pass it as offset.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/next-actions" },
  input: shape.nextActions,
  output: shape.taskPage,
  brief: briefPage,
  handler: (call, input) => listTasks(call, { ...input, open: true }),
});

export const taskHistory = defineOperation({
  name: "task_history",
  title: "Read a task's history",
  description:
    "Lists a task's changes, thoughts, claims, approvals and CI results, oldest first. If next_cursor is set, pass it as cursor.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/tasks/{id}/history" },
  input: shape.taskHistory,
  output: shape.historyPage as z.ZodType as z.ZodType<History>,
  brief: ({ entries, ...rest }) => ({ entries: entries.map(briefEntry), ...withoutEmpty(rest) }),
  handler: (call, { id, limit, cursor }) => readHistory(call.workspace, id, pageLimits(call, limit), cursor),
});

export const taskDelete = defineOperation({
  name: "task_delete",
  title: "Delete a task",
  description: "Marks a task as deleted. It keeps its id and its trail, which is still verified.",
  role: "lead",
  tool: false,
  hints: CHANGES,
  rest: { method: "DELETE", path: "/tasks/{id}" },
  input: shape.deleteTask,
  output: shape.task,
  brief: briefOutcome,
  handler: (call, { id }) => runCommand(call, id, { type: "delete", input: {} }),
});

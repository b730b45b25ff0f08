// A finished parent has no open child.

import type { TaskRow } from "../../schema/tables.ts";
import type { Breach, Unmet } from "./breach.ts";
import type { Facts } from "./facts.ts";
import { invalidField, quote } from "./failure.ts";
import { isFinal } from "./moves.ts";
import { isInScope } from "./scope.ts";
import { isLive, noSuchTask } from "./task.ts";

export function isOpen(task: Pick<TaskRow, "status" | "deleted_at">): boolean {
  return task.deleted_at === null && !isFinal(task.status);
}

export function unmetSubtasks(count: number): Unmet {
  return {
    field: "subtasks",
    cause: `The task has ${count} open subtask${count === 1 ? "" : "s"}.`,
    remedy:
      "Finish or cancel them first: task_list with parent_id lists them. One that is outside your projects is not listed, so ask an admin.",
  };
}

/** For cancelling and deleting. DONE lists open subtasks with its other gates. */
export function needsNoOpenSubtasks({ id }: TaskRow, { openSubtasks = 0 }: Facts): Breach | undefined {
  if (openSubtasks === 0) return undefined;
  const { cause, remedy } = unmetSubtasks(openSubtasks);
  const fields = { task_id: id, open_subtasks: openSubtasks };
  return { rule: "subtasks", code: "ERR_INVALID_TRANSITION", cause: `Task ${id} cannot end. ${cause}`, remedy, fields };
}

/** For a task that is added, moved or reopened under a parent. */
export function needsRoomUnderParent(child: TaskRow, { parent, principal }: Facts): Breach | undefined {
  const breach = needsOpenParent(child, parent);
  if (!breach || !parent || isInScope(principal, parent.project_id)) return breach;
  // The caller is not told whether a hidden parent is done, cancelled or deleted. An auditor is.
  return {
    ...breach,
    code: "ERR_INVALID_TRANSITION",
    message: `The parent of ${child.id} is outside your projects, and takes no open subtask. Ask an admin, or create a new task.`,
    fields: { task_id: child.id, parent_id: child.parent_id },
  };
}

function needsOpenParent(child: TaskRow, parent: Facts["parent"]): Breach | undefined {
  const { id, parent_id } = child;
  if (parent_id === null) return undefined;
  if (!isLive(parent)) {
    const cause = `The parent of ${id} would be ${quote(parent_id)}, but there is no such task, or it was deleted.`;
    return {
      ...noSuchTask(parent_id),
      cause,
      remedy: "Choose another parent, or for a finished subtask, create a new task.",
    };
  }
  if (isOpen(parent) || !isOpen(child)) return undefined;
  return {
    rule: "subtasks",
    code: "ERR_INVALID_TRANSITION",
    cause: `Task ${parent_id} is ${parent.status}, and a finished task has no open subtask.`,
    remedy: "Ask a lead to reopen it first.",
    fields: { task_id: id, parent_id },
  };
}

export function needsParentsProject({ parent_id, project_id }: TaskRow, { parent }: Facts): Breach | undefined {
  if (parent_id === null || !parent || parent.project_id === project_id) return undefined;
  const { code, message, fields } = invalidField(
    "project_id",
    `a subtask starts in the project of ${parent_id}, so leave this out, and move it later if need be`,
  );
  return { rule: "subtasks", code, cause: message, fields };
}

import type { ProjectRow, TaskRow } from "../../../schema/tables.ts";
import type { Task } from "../../../schema/tasks.ts";
import type { Author, Folded, Planned } from "../../ledger/plan.ts";
import type { Write } from "../../ledger/receipts.ts";
import type { Attempt } from "../../ledger/write.ts";
import type { TaskKindName } from "../../model/registry.ts";
import type { Principal } from "../../model/roles.ts";

/** What every write to a task carries to its writer. */
export interface TaskWrite extends Write {
  taskId: string;
  principal: Principal;
  requestId: string;
}

/** What a command sees when it is planned: the task as D1 holds it right now. */
export interface TaskContext extends Author, Attempt {
  task: TaskRow;
  subtasks: Task["subtasks"];
  /** Of the project that the task is in now. */
  policy: ProjectRow | undefined;
  /** The fields that make the command's entry the next one of its task. */
  entryKey: { task_id: string; task_seq: number };
}

/** Undefined if the command would change nothing. A command throws a Failure to refuse. */
export type TaskPlan = Planned<Folded<Exclude<TaskKindName, "thought">>> | undefined;

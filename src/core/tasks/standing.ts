import type { Task } from "../../schema/tasks.ts";
import type { Env } from "../env.ts";
import { blockersOf } from "./dependencies.ts";
import { judgeDone, type Unmet } from "./gates.ts";
import { findTask, taskNotFound, viewTask } from "./queries.ts";
import { isFinal } from "./state.ts";

export interface Standing {
  task: Task;
  isOpen: boolean;
  unmet: Unmet[];
  blockers: string[];
}

/** A task, deleted or not, with what keeps it from being claimed and from being DONE. */
export async function readStanding(env: Env, id: string): Promise<Standing> {
  const row = await findTask(env, id);
  if (!row) throw taskNotFound(id);
  const task = await viewTask(env, row);
  if (isFinal(row.status) || row.deleted_at !== null) return { task, isOpen: false, unmet: [], blockers: [] };
  const [{ unmet }, blockers] = await Promise.all([judgeDone(env, row), blockersOf(env, row.depends_on)]);
  return { task, isOpen: true, unmet, blockers };
}

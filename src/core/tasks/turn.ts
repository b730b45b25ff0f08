import type { Prose, TaskChange } from "../../schema/entries.ts";
import type { TaskRow } from "../../schema/tables.ts";
import type { Principal } from "../access/principal.ts";
import type { Env } from "../env.ts";
import type { Plan } from "../ledger/write-once.ts";

/** What a rule sees when a write's turn comes: the task as D1 holds it right now. */
export interface Turn {
  env: Env;
  principal: Principal;
  at: string;
  task: TaskRow;
}

/** What a rule allows. Rules throw a Failure to refuse, and return undefined when nothing would change. */
export interface Decision extends Omit<Plan, "draft"> {
  change: TaskChange;
  prose?: Prose;
}

import type { TaskRow, Waiting } from "../../schema/tables.ts";
import type { Breach } from "./breach.ts";
import { isLeased } from "./lease.ts";

/** What the task waits for at `now`. An open question outlives claims, and parks the task whenever nobody holds it. */
export function waitOf(task: TaskRow, now: string): Waiting | null {
  const { waiting, question } = task;
  if (waiting && (waiting.until === undefined || waiting.until > now)) return waiting;
  return question && !isLeased(task, now) ? { for: "answer", since: question.since } : null;
}

/** The task with a wait of one of these kinds ended, and any other left as it is. */
export function withoutWaitFor(task: TaskRow, ...ended: Waiting["for"][]): TaskRow {
  return task.waiting && ended.includes(task.waiting.for) ? { ...task, waiting: null } : task;
}

/** Refuses a wait that nothing could end. */
export function needsPossibleWait({ id, status, commit, question }: TaskRow, wait: Waiting["for"]): Breach | undefined {
  const refusal = { rule: "wait", code: "ERR_INVALID_TRANSITION", fields: { task_id: id, wait_for: wait } } as const;
  if (wait === "ci" && commit === null) {
    return {
      ...refusal,
      cause: `Task ${id} names no commit, so no CI can end a wait.`,
      remedy: "Set patch.commit with task_update first.",
    };
  }
  if ((wait === "approval" || wait === "gates") && status !== "VERIFY") {
    return {
      ...refusal,
      cause: `Task ${id} is at ${status}, and only VERIFY waits for ${wait === "gates" ? "its gates" : wait}.`,
      remedy: "Move it there with task_update first.",
    };
  }
  if (wait === "gates" && question) {
    return {
      ...refusal,
      cause: `Task ${id} has an open question, which finishing would leave unanswered.`,
      remedy: "Release it without finish. It comes back once a lead has answered.",
    };
  }
  return undefined;
}

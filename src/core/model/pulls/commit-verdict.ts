// Whether a commit may land, as `cairn ci gate` and the status on GitHub both say it.

import type { JudgedTask } from "../../../schema/project-gates.ts";

/** The name of Cairn's own commit status. */
export const STATUS_CONTEXT = "cairn";

export type CommitObstacle = { is: "unnamed" } | { is: "cancelled" | "unmet"; task: JudgedTask };

/** `tasks` are those that name the commit. Undefined if it passes. */
export function findCommitObstacle(tasks: JudgedTask[]): CommitObstacle | undefined {
  const [first] = tasks;
  if (!first) return { is: "unnamed" };
  if (tasks.every(({ status }) => status === "CANCELLED")) return { is: "cancelled", task: first };
  const task = tasks.find(({ unmet }) => unmet.length > 0);
  return task && { is: "unmet", task };
}

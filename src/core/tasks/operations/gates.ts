// What a project's gates will ask of a new task, and what they still ask of the tasks that name a commit.

import { and, eq, gt, isNull } from "drizzle-orm";
import * as shape from "../../../schema/project-gates.ts";
import type { TaskRow } from "../../../schema/tables.ts";
import { tasks } from "../../../schema/tables.ts";
import { gateSet } from "../../../schema/task-fields.ts";
import type { Gate } from "../../../schema/vocabulary.ts";
import { readTrail } from "../../history/records.ts";
import { TASK_COLUMNS } from "../../ledger/rows.ts";
import type { Unmet } from "../../model/breach.ts";
import { judgeDone } from "../../model/gates.ts";
import { isFinal, needsLegalMove } from "../../model/moves.ts";
import { defineOperation, READS } from "../../operation/operation.ts";
import { indexAfter } from "../../platform/paging.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { findPolicy } from "../../projects/policies.ts";
import { startingGates } from "../plans/edit.ts";
import { currentTerms } from "../plans/facts.ts";

/** Each task costs a call to D1. */
const TASKS_PER_PAGE = 10;

const FINAL_REMEDIES: Record<string, string> = {
  DONE: "It was finished without that gate. Ask a lead to reopen it.",
  CANCELLED: "It was cancelled, and still names the commit. Ask a lead to delete or reopen it.",
};

/** The stepwise gate is kept move by move, so it is met by a task that has it and has no step left but DONE. */
function judgeSteps(task: TaskRow): Unmet[] {
  if (!task.gates.includes("stepwise")) {
    const cause = "The task lacks the stepwise gate, so nothing held it to one step at a time.";
    return [{ field: "stepwise", cause, remedy: "Add the gate with task_update." }];
  }
  const breach = isFinal(task.status) ? undefined : needsLegalMove(task, "DONE", task.gates);
  return breach ? [{ field: "stepwise", cause: breach.cause, remedy: "Take it step by step to VERIFY." }] : [];
}

/** A task that is older than the policy lacks its gates, and is held to them all the same. A DONE task has met those that it had. */
async function judgeGates(workspace: Workspace, task: TaskRow, projectGates: Gate[]): Promise<Unmet[]> {
  const settled: Gate[] = task.status === "DONE" ? task.gates : [];
  const gates: Gate[] = gateSet([...projectGates, ...task.gates]).filter(
    (gate) => gate !== "ci" && gate !== "merged" && !settled.includes(gate),
  );
  if (gates.length === 0) return [];
  const trail = await readTrail(workspace, task);
  const { unmet } = judgeDone({ ...task, gates }, { trail }, currentTerms(workspace));
  return [...judgeSteps(task), ...unmet]
    .filter(({ field }) => gates.some((gate) => gate === field))
    .map((each) => ({ ...each, remedy: FINAL_REMEDIES[task.status] ?? each.remedy }));
}

export const projectGates = defineOperation({
  name: "project_gates",
  title: "Get a project's gates",
  description: "Returns the gates that a new task of this project gets: its policy's, and CAIRN_DEFAULT_GATES.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/projects/{id}/gates" },
  input: shape.projectId,
  output: shape.startingGates,
  handler: async ({ workspace }, { id }) => ({
    gates: startingGates(workspace, [], await findPolicy(workspace, id)).gates,
  }),
});

export const projectJudgeCommit = defineOperation({
  name: "project_judge_commit",
  title: "Judge a commit's tasks",
  description:
    "Lists a project's tasks that name a commit, each with the gates other than ci and merged that it has not met: the project's and its own. If next_cursor is set, pass it as cursor.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/projects/{id}/commits/{commit}" },
  input: shape.judgeCommit,
  output: shape.judgedTasks,
  async handler({ workspace }, { id, commit, cursor, limit = TASKS_PER_PAGE }) {
    const size = Math.min(limit, TASKS_PER_PAGE);
    const names = and(eq(tasks.commit, commit), eq(tasks.project_id, id), isNull(tasks.deleted_at));
    const [policy, found] = await Promise.all([
      findPolicy(workspace, id),
      workspace.db
        .select(TASK_COLUMNS)
        .from(tasks)
        .where(and(names, gt(tasks.log_index, indexAfter(cursor))))
        .orderBy(tasks.log_index)
        .limit(size + 1),
    ]);
    const page = found.slice(0, size);
    const judged = page.map(async (task) => ({
      id: task.id,
      title: task.title,
      status: task.status,
      unmet: await judgeGates(workspace, task, policy?.gates ?? []),
    }));
    return { tasks: await Promise.all(judged), next_cursor: found.length > size ? `c${page.at(-1)?.log_index}` : null };
  },
});

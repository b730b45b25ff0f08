// What a project's gates will ask of a new task, and what they still ask of the tasks that name a commit.

import * as shape from "../../../schema/project-gates.ts";
import type { ProjectRow } from "../../../schema/tables.ts";
import type { Gate } from "../../../schema/vocabulary.ts";
import { namesRepository } from "../../model/pulls/gate.ts";
import { defineOperation, READS } from "../../operation/operation.ts";
import { indexAfter } from "../../platform/paging.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { findPolicy, readRepositoryPolicies } from "../../projects/policies.ts";
import { readPulls } from "../../pulls/events.ts";
import { findMergeGroup, findQueuedPull } from "../../pulls/merge-groups.ts";
import { startingGates } from "../plans/edit.ts";
import { countNamingTasks, findNamingTasks, judgeTasks } from "./commit-gates.ts";

/** Each task costs a call to D1. */
const TASKS_PER_PAGE = 10;

/** The gates of every project that names the commit's repository. Until a pull request shows which that is, it may be any of the policy's. */
async function readSharedGates(workspace: Workspace, policy: ProjectRow | undefined, commit: string): Promise<Gate[]> {
  if (!policy?.repositories) return policy?.gates ?? [];
  const whole = workspace.unscoped();
  const [pulls, policies] = await Promise.all([readPulls(whole, commit), readRepositoryPolicies(whole)]);
  const seen = pulls.flatMap(([event]) => (event && namesRepository(policy, event.repository) ? event.repository : []));
  const repositories = seen.length > 0 ? seen : policy.repositories;
  return policies.flatMap((other) => (repositories.some((name) => namesRepository(other, name)) ? other.gates : []));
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
    "Lists a project's tasks that name a commit, each with the gates other than ci and merged that it has not met: its own, the project's, and those of other projects that name the same repository. A GitHub merge group's commit stands for the head of its pull request. If next_cursor is set, pass it as cursor.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/projects/{id}/commits/{commit}" },
  input: shape.judgeCommit,
  output: shape.judgedTasks,
  async handler({ workspace }, { id, commit: asked, cursor, limit = TASKS_PER_PAGE }) {
    const size = Math.min(limit, TASKS_PER_PAGE);
    const [policy, group] = await Promise.all([findPolicy(workspace, id), findMergeGroup(workspace, asked)]);
    const queued = group && (await findQueuedPull(workspace, group));
    const commit = queued?.head ?? asked;
    const [gates, found, namedBy] = await Promise.all([
      readSharedGates(workspace, policy, commit),
      findNamingTasks(workspace, commit, [id], size + 1, indexAfter(cursor)),
      countNamingTasks(workspace, commit),
    ]);
    // A task could name the group's own commit, which says nothing of the pull request in it.
    const page = group && !queued ? [] : found.slice(0, size);
    return {
      tasks: await judgeTasks(workspace, page, gates),
      next_cursor: page.length === size && found.length > size ? `c${page.at(-1)?.log_index}` : null,
      ...(namedBy > 1 && { shared_by: namedBy }),
      ...(group && { merge_group: { pull_request: queued ? { number: queued.number, head: queued.head } : null } }),
    };
  },
});

// Turns a task's row into what callers see.

import { eq, sql } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import { tasks } from "../../../schema/tables.ts";
import { fieldsOf } from "../../../schema/task-fields.ts";
import type { Check, Task } from "../../../schema/tasks.ts";
import { presentVerdict, resultsByCommit } from "../../ci/results.ts";
import { type CommitLines, readCommitLines } from "../../history/commits.ts";
import { attemptsOf, FINISHED_AT, STARTED_AT } from "../../history/sql.ts";
import { TASK_COLUMNS } from "../../ledger/rows.ts";
import { isLeased } from "../../model/lease.ts";
import { presentPull } from "../../model/pulls/state.ts";
import { revisionOf } from "../../model/revision.ts";
import { waitOf } from "../../model/waiting.ts";
import type { Caller } from "../../operation/operation.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readRequiredChecks } from "../../projects/policies.ts";
import { pullsByHead } from "../../pulls/events.ts";

/** Over MCP a commit with hundreds of checks must not fill the model's context. */
const MAX_MODEL_CHECKS = 20;

export interface FoundTask {
  task: TaskRow;
  subtasks: Task["subtasks"];
}

export const FOUND_COLUMNS = {
  task: {
    ...TASK_COLUMNS,
    attempts: sql<number>`coalesce(tasks.attempts, ${attemptsOf(sql`tasks.id`)})`.as("attempts"),
    started_at: STARTED_AT.as("started_at"),
    finished_at: FINISHED_AT.as("finished_at"),
  },
  subtasks:
    sql`(SELECT json_object('open', count(*) FILTER (WHERE child.status NOT IN ('DONE', 'CANCELLED')), 'total', count(*))
    FROM tasks child WHERE child.parent_id = tasks.id AND child.deleted_at IS NULL)`
      .mapWith((text: string) => JSON.parse(text) as Task["subtasks"])
      .as("subtasks"),
};

/** Finds deleted tasks too. */
export function findTask({ db }: Workspace, id: string): Promise<FoundTask | undefined> {
  return db.select(FOUND_COLUMNS).from(tasks).where(eq(tasks.id, id)).get();
}

type CommitView = Pick<Task, "ci" | "pull_requests" | "commit_shared_with">;

export const NO_COMMIT: CommitView = { ci: null, pull_requests: [] };

/** Returns what gives each task its part of `lines`. */
export function commitViewer([resultLines, pullLines, naming]: CommitLines): (
  task: Pick<Task, "id" | "commit">,
  requiredChecks: string[],
) => CommitView {
  const [results, pullsAt] = [resultsByCommit(resultLines), pullsByHead(pullLines)];
  return ({ id, commit }, requiredChecks) => {
    if (commit === null) return NO_COMMIT;
    const others = naming.flatMap((other) => (other.commit === commit && other.id !== id ? other.id : []));
    return {
      ci: presentVerdict(results.get(commit) ?? [], requiredChecks),
      pull_requests: pullsAt(commit).map(presentPull),
      ...(others.length > 0 && { commit_shared_with: others }),
    };
  };
}

/** Leaves out `claim_id`: an agent that could read it here would take it for its own. */
export function presentTask({ task: row, subtasks }: FoundTask, ofCommit: CommitView): Task {
  const { id, title, description, created_at, updated_at, deleted_at, question } = row;
  const { claim_actor: actor, claim_agent_id: agent_id, claim_expires_at: expires_at } = row;
  const isClaimed = actor !== null && agent_id !== null && expires_at !== null;
  const now = new Date().toISOString();
  return {
    id,
    title,
    description,
    ...fieldsOf(row),
    created_at,
    updated_at,
    started_at: row.started_at,
    finished_at: row.finished_at,
    deleted_at,
    claim: isClaimed ? { actor, agent_id, expires_at, lapsed: !isLeased(row, now) } : null,
    ...ofCommit,
    approvals: row.approvals.map(({ actor, commit, at }) => ({ actor, commit, at })),
    waiting: waitOf(row, now),
    ...(question && { question }),
    revision: revisionOf(row),
    subtasks,
    attempts: row.attempts ?? 0,
    ...(row.unreviewed_change && { unreviewed_change: row.unreviewed_change }),
    ...(row.usage && { usage: row.usage }),
  };
}

export async function viewTasks(workspace: Workspace, found: FoundTask[]): Promise<Task[]> {
  const committed = found.map(({ task }) => task).filter(({ commit }) => commit !== null);
  const [lines, requiredChecks] = await Promise.all([
    readCommitLines(
      workspace,
      committed.map(({ commit }) => commit as string),
    ),
    readRequiredChecks(
      workspace,
      committed.map(({ project_id }) => project_id),
    ),
  ]);
  const viewCommit = commitViewer(lines);
  return found.map((each) => presentTask(each, viewCommit(each.task, requiredChecks(each.task.project_id))));
}

export async function viewTask(workspace: Workspace, found: FoundTask): Promise<Task> {
  return (await viewTasks(workspace, [found]))[0] as Task;
}

/** For a model, keeps the checks that need attention before those that passed. */
export function fitToCaller({ forModel, isBrief }: Caller, task: Task): Task {
  const { ci } = task;
  if (!(forModel || isBrief) || !ci || ci.checks.length <= MAX_MODEL_CHECKS) return task;
  const urgency = ({ status }: Check): number => ["failure", "pending", "success", "skipped"].indexOf(status);
  const checks = ci.checks.toSorted((left, right) => urgency(left) - urgency(right)).slice(0, MAX_MODEL_CHECKS);
  return { ...task, ci: { ...ci, checks, checks_omitted: ci.checks.length - checks.length } };
}

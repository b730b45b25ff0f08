// Turns a task's row into what callers see.

import { eq, sql } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import { tasks } from "../../../schema/tables.ts";
import { fieldsOf } from "../../../schema/task-fields.ts";
import type { Check, CiVerdict, Task } from "../../../schema/tasks.ts";
import { presentVerdict, readResults } from "../../ci/results.ts";
import { attemptsOf } from "../../history/sql.ts";
import { TASK_COLUMNS } from "../../ledger/rows.ts";
import { isLeased } from "../../model/lease.ts";
import { revisionOf } from "../../model/revision.ts";
import { waitOf } from "../../model/waiting.ts";
import type { Caller } from "../../operation/operation.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readRequiredChecks } from "../../projects/policies.ts";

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

/** Leaves out `claim_id`: an agent that could read it here would take it for its own. */
export function presentTask({ task: row, subtasks }: FoundTask, ci: CiVerdict | null): Task {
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
    deleted_at,
    claim: isClaimed ? { actor, agent_id, expires_at, lapsed: !isLeased(row, now) } : null,
    ci,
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
  const [results, requiredChecks] = await Promise.all([
    readResults(
      workspace,
      committed.map(({ commit }) => commit as string),
    ),
    readRequiredChecks(
      workspace,
      committed.map(({ project_id }) => project_id),
    ),
  ]);
  return found.map((each) => {
    const { commit, project_id } = each.task;
    return presentTask(
      each,
      commit === null ? null : presentVerdict(results.get(commit) ?? [], requiredChecks(project_id)),
    );
  });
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

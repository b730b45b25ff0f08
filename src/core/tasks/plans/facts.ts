// Reads from D1 the facts that the model's rules ask for.
// A task's own entries need no guard: the `task_seq` trigger keeps them as they were until the commit.

import type { SQL } from "drizzle-orm";
import { and, eq, isNull, sql } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import { TASK_IS_OPEN, tasks } from "../../../schema/tables.ts";
import { ciChangedSince, readResults } from "../../ci/results.ts";
import { readTrail } from "../../history/records.ts";
import { findStart } from "../../history/timeline.ts";
import type { Facts } from "../../model/facts.ts";
import type { Terms } from "../../model/gates.ts";
import { RULES } from "../../model/kind.ts";
import { isOpen } from "../../model/subtasks.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { findPolicy, policyChanged } from "../../projects/policies.ts";
import { readPulls } from "../../pulls/events.ts";
import { selectOpenSubtasks } from "../readiness/graph.ts";
import type { FoundTask } from "../reading/view.ts";
import type { TaskContext } from "./context.ts";

/** Facts, with the guards that keep them true until the commit. */
export interface GuardedFacts {
  facts: Omit<Facts, "principal">;
  guards: SQL[];
}

export function joinFacts(all: (GuardedFacts | false)[]): GuardedFacts {
  const some = all.filter((each) => each !== false);
  const trail = Object.assign({}, ...some.map(({ facts }) => facts.trail));
  return {
    facts: Object.assign({}, ...some.map(({ facts }) => facts), { trail }),
    guards: some.flatMap(({ guards }) => guards),
  };
}

export async function readPolicy(workspace: Workspace, projectId: string | null): Promise<GuardedFacts> {
  const policy = await findPolicy(workspace, projectId);
  return { facts: { policy }, guards: policyChanged(projectId, policy) };
}

/** The policy that was read with the task. */
export function policyFacts({ task, policy }: TaskContext, as: "policy" | "formerPolicy" = "policy"): GuardedFacts {
  return { facts: { [as]: policy }, guards: policyChanged(task.project_id, policy) };
}

export async function readParent(
  { db }: Workspace,
  parentId: string | null,
): Promise<GuardedFacts & { priority?: string | null }> {
  if (parentId === null) return { facts: {}, guards: [] };
  const { id, status, deleted_at, project_id, priority } = tasks;
  const parent = await db
    .select({ status, deleted_at, project_id, priority })
    .from(tasks)
    .where(eq(id, parentId))
    .get();
  // Its other changes don't matter, so a busy parent does not keep spoiling its children's plans.
  const isSame = sql`id = ${parentId} AND deleted_at IS NULL AND project_id IS ${parent?.project_id ?? null}
    AND (${TASK_IS_OPEN}) = ${parent && isOpen(parent) ? 1 : 0}`;
  return {
    facts: { parent },
    guards: [sql`NOT EXISTS (SELECT 1 FROM tasks WHERE ${isSame})`],
    priority: parent?.priority,
  };
}

/** For a task that is to end. */
export function subtaskFacts({ task, subtasks }: FoundTask): GuardedFacts {
  return { facts: { openSubtasks: subtasks.open }, guards: [sql`EXISTS (${selectOpenSubtasks(task.id)})`] };
}

export async function readCi(workspace: Workspace, commit: string | null): Promise<GuardedFacts> {
  if (commit === null) return { facts: {}, guards: [] };
  const ciResults = (await readResults(workspace, [commit])).get(commit) ?? [];
  return { facts: { ciResults }, guards: [ciChangedSince(commit, ciResults)] };
}

/** It needs no guard, since nothing undoes a merge. */
async function readPullFacts(workspace: Workspace, task: TaskRow): Promise<GuardedFacts> {
  const [pulls, start] = await Promise.all([readPulls(workspace, task.commit), findStart(workspace, task)]);
  return { facts: { pulls, trail: { start } }, guards: [] };
}

/** What the gates of `task` are judged on, but for its project's policy. */
export async function readGates(workspace: Workspace, task: TaskRow): Promise<GuardedFacts> {
  const [trail, ...others] = await Promise.all([
    readTrail(workspace, task),
    task.gates.includes("ci") && readCi(workspace, task.commit),
    task.gates.includes("merged") && readPullFacts(workspace, task),
  ]);
  return joinFacts([{ facts: { trail }, guards: [] }, ...others]);
}

/** For an entry that gives a task a new commit. It looks into every project, since that is where a reviewer cannot. */
export async function noteSharing({ db }: Workspace, commit?: string | null): Promise<{ shared_commit?: true }> {
  if (!commit) return {};
  const other = await db
    .select({ id: tasks.id })
    .from(tasks)
    .where(and(eq(tasks.commit, commit), isNull(tasks.deleted_at)))
    .limit(1)
    .get();
  return other ? { shared_commit: true } : {};
}

export function currentTerms({ settings }: Workspace): Terms {
  return { rules: RULES, required_checks: settings.requiredChecks() };
}

// Reads from D1 the facts that the model's rules ask for.
// A task's own entries need no guard: the `task_seq` trigger keeps them as they were until the commit.

import type { SQL } from "drizzle-orm";
import { and, desc, eq, sql } from "drizzle-orm";
import type { TaskRow } from "../../schema/tables.ts";
import { IS_CONCLUSION, ledger, TASK_IS_OPEN, tasks, thoughtRecords } from "../../schema/tables.ts";
import type { Gate } from "../../schema/vocabulary.ts";
import { ciChangedSince, readResults } from "../ci/results.ts";
import type { Terms, Trail } from "../model/gates.ts";
import type { Facts } from "../model/kind.ts";
import { RULES } from "../model/kind.ts";
import { isOpen } from "../model/subtasks.ts";
import { among } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { findPolicy, policyChanged } from "../projects/policies.ts";
import type { TaskContext } from "./context.ts";
import { selectOpenSubtasks } from "./graph.ts";
import type { FoundTask } from "./view.ts";

function selectAuthors({ db }: Workspace, taskId: string, actors: string[]) {
  const { actor, task_id } = thoughtRecords;
  return db
    .select({ actor: sql<string>`asked.value`.as("actor") })
    .from(sql`json_each(${JSON.stringify([...new Set(actors)])}) asked`)
    .where(sql`EXISTS (SELECT 1 FROM ${thoughtRecords} WHERE ${task_id} = ${taskId} AND ${actor} = asked.value)`);
}

/** Those of `actors` who wrote a thought on the task. */
export async function readAuthors(workspace: Workspace, taskId: string, actors: string[]): Promise<string[]> {
  return (await selectAuthors(workspace, taskId, actors)).map(({ actor }) => actor);
}

/** Reads only what `gates` ask about. */
export async function readTrail(workspace: Workspace, { id, approvals }: TaskRow, gates: Gate[]): Promise<Trail> {
  const { db } = workspace;
  const standing = gates.includes("approval") ? approvals : [];
  const place = { index: ledger.idx, task_seq: sql<number>`${ledger.task_seq}`.as("task_seq") };
  const latest = (where?: SQL) =>
    db
      .select(place)
      .from(thoughtRecords)
      .crossJoin(ledger)
      .where(and(eq(thoughtRecords.task_id, id), eq(ledger.idx, thoughtRecords.log_index), where))
      .orderBy(desc(thoughtRecords.log_index))
      .limit(1);

  const [[thought], [reflection], authors, approved] = await db.batch([
    latest(),
    // With the conditions the other way round, SQLite reads every thought of the task.
    latest(gates.includes("reflection") ? and(eq(thoughtRecords.type, "reflection"), IS_CONCLUSION) : undefined),
    selectAuthors(
      workspace,
      id,
      standing.map(({ actor }) => actor),
    ),
    db
      .select(place)
      .from(ledger)
      .where(
        and(
          eq(ledger.task_id, id),
          among(
            ledger.task_seq,
            standing.map(({ task_seq }) => task_seq),
          ),
          eq(ledger.kind, "task.approved"),
        ),
      ),
  ]);
  return {
    thought: thought?.index,
    reflection: gates.includes("reflection") ? reflection : undefined,
    authors: authors.map(({ actor }) => actor),
    approvals: Object.fromEntries(approved.map(({ task_seq, index }) => [task_seq, index])),
  };
}

/** Facts, with the guards that keep them true until the commit. */
export interface Grounds {
  facts: Omit<Facts, "principal">;
  guards: SQL[];
}

export function joinGrounds(all: (Grounds | false)[]): Grounds {
  const some = all.filter((grounds) => grounds !== false);
  return { facts: Object.assign({}, ...some.map(({ facts }) => facts)), guards: some.flatMap(({ guards }) => guards) };
}

export async function readPolicy(workspace: Workspace, projectId: string | null): Promise<Grounds> {
  const policy = await findPolicy(workspace, projectId);
  return { facts: { policy }, guards: policyChanged(projectId, policy) };
}

/** The policy that was read with the task. */
export function policyGrounds({ task, policy }: TaskContext, as: "policy" | "formerPolicy" = "policy"): Grounds {
  return { facts: { [as]: policy }, guards: policyChanged(task.project_id, policy) };
}

export async function readParent(
  { db }: Workspace,
  parentId: string | null,
): Promise<Grounds & { priority?: string | null }> {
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
export function subtaskGrounds({ task, subtasks }: FoundTask): Grounds {
  return { facts: { openSubtasks: subtasks.open }, guards: [sql`EXISTS (${selectOpenSubtasks(task.id)})`] };
}

export async function readCi(workspace: Workspace, commit: string | null): Promise<Grounds> {
  if (commit === null) return { facts: {}, guards: [] };
  const ciResults = (await readResults(workspace, [commit])).get(commit) ?? [];
  return { facts: { ciResults }, guards: [ciChangedSince(commit, ciResults)] };
}

/** What the gates of `task` are judged on, but for its project's policy. */
export async function readGates(workspace: Workspace, task: TaskRow): Promise<Grounds> {
  const [trail, ci] = await Promise.all([
    readTrail(workspace, task, task.gates),
    task.gates.includes("ci") && readCi(workspace, task.commit),
  ]);
  return joinGrounds([{ facts: { trail }, guards: [] }, ci]);
}

export function currentTerms({ settings }: Workspace): Terms {
  return { rules: RULES, required_checks: settings.requiredChecks() };
}

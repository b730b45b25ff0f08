import { and, count, eq, getTableColumns, isNotNull, isNull, type SQL, sql } from "drizzle-orm";
import { TASK_IS_OPEN, type TaskRow, tasks } from "../../schema/tables.ts";
import type { CiVerdict, Task, TaskPage } from "../../schema/tasks.ts";
import { LIMITS, type State } from "../../schema/vocabulary.ts";
import { readCi } from "../ci/results.ts";
import { database } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure, quote } from "../errors.ts";
import { cutPage, type PageLimits, pageKeys } from "../paging.ts";
import { selectBlockers } from "./dependencies.ts";

// Each folded letter binds two of D1's 100 parameters.
const MAX_FOLDED_LETTERS = 36;

const { log_index: _order, priority_rank: _rank, ...columns } = getTableColumns(tasks);
export const TASK_COLUMNS = columns;

export function taskNotFound(id: string): Failure {
  const message = `There is no task ${quote(id)}, or it was deleted. Find ids with task_list, or call task_create.`;
  return new Failure("ERR_NOT_FOUND", message, { task_id: id });
}

/** Finds deleted tasks too. */
export function findTask(env: Env, id: string): Promise<TaskRow | undefined> {
  return database(env).select(TASK_COLUMNS).from(tasks).where(eq(tasks.id, id)).get();
}

/** Leaves out `claim_id`: an agent that could read it here would take it for its own. */
function present(row: TaskRow, ci: CiVerdict | null): Task {
  const { id, project_id, title, description, status, priority, assignee, created_at, updated_at, deleted_at } = row;
  const { claim_actor: actor, claim_agent_id: agent_id, claim_expires_at: expires_at } = row;
  const isClaimed = actor !== null && agent_id !== null && expires_at !== null;
  return {
    id,
    project_id,
    title,
    description,
    status,
    priority,
    assignee,
    created_at,
    updated_at,
    deleted_at,
    depends_on: row.depends_on,
    gates: row.gates,
    commit: row.commit,
    claim: isClaimed ? { actor, agent_id, expires_at, lapsed: Date.parse(expires_at) <= Date.now() } : null,
    ci,
    approvals: row.approvals.map(({ actor, commit, at }) => ({ actor, commit, at })),
  };
}

async function viewTasks(env: Env, rows: TaskRow[]): Promise<Task[]> {
  const ciOf = await readCi(
    env,
    rows.flatMap(({ commit }) => commit ?? []),
  );
  return rows.map((row) => present(row, row.commit === null ? null : ciOf(row.commit).verdict));
}

export async function viewTask(env: Env, row: TaskRow): Promise<Task> {
  return (await viewTasks(env, [row]))[0] as Task;
}

/** SQLite's lower() knows only ASCII, so the query's other letters are folded one by one. */
function contains(query: string): SQL {
  const needle = [...query].map((letter) => letter.toLowerCase()).join("");
  let haystack = sql`lower(${tasks.id} || char(10) || ${tasks.title} || char(10) || coalesce(${tasks.description}, ''))`;
  const cased = [...new Set(query + needle.toUpperCase())].filter(
    (letter) => letter > "\x7f" && letter !== letter.toLowerCase(),
  );
  for (const letter of cased.slice(0, MAX_FOLDED_LETTERS)) {
    haystack = sql`replace(${haystack}, ${letter}, ${letter.toLowerCase()})`;
  }
  return sql`instr(${haystack}, ${needle}) > 0`;
}

export interface TaskFilter {
  status?: State;
  project_id?: string;
  assignee?: string;
  query?: string;
  include_deleted?: boolean;
  open?: boolean;
  ready?: boolean;
}

export function matching(filter: TaskFilter): SQL {
  const { status, project_id, assignee, query, include_deleted, open, ready } = filter;
  const isReady = sql`coalesce(${tasks.claim_expires_at}, '') <= ${new Date().toISOString()}
    AND NOT EXISTS (${selectBlockers(sql`tasks.depends_on`)})`;
  const conditions = and(
    open ? TASK_IS_OPEN : include_deleted ? undefined : isNull(tasks.deleted_at),
    status === undefined ? undefined : eq(tasks.status, status),
    project_id === undefined ? undefined : eq(tasks.project_id, project_id),
    assignee === undefined ? undefined : eq(tasks.assignee, assignee),
    query ? contains(query) : undefined,
    ready ? isReady : undefined,
  );
  return conditions ?? sql`TRUE`;
}

export async function listTasks(env: Env, filter: TaskFilter, limits: PageLimits, offset = 0): Promise<TaskPage> {
  const db = database(env);
  const where = matching(filter);
  const candidates = sql`SELECT log_index AS key, octet_length(description) AS bytes FROM ${tasks} WHERE ${where} ORDER BY log_index`;
  const [rows, [total]] = await db.batch([
    db
      .select(TASK_COLUMNS)
      .from(tasks)
      .where(sql`${tasks.log_index} IN ${pageKeys(candidates, limits, offset)}`)
      .orderBy(tasks.log_index),
    db.select({ count: count() }).from(tasks).where(where),
  ]);
  const { items, more } = cutPage(await viewTasks(env, rows), limits);
  return {
    tasks: items,
    total_count: total?.count ?? 0,
    clamped_limit: limits.clamped_limit,
    next_offset: more ? offset + items.length : null,
  };
}

export async function listProjects(env: Env): Promise<string[]> {
  const rows = await database(env)
    .selectDistinct({ id: tasks.project_id })
    .from(tasks)
    .where(isNotNull(tasks.project_id))
    .orderBy(tasks.project_id)
    .limit(LIMITS.pageItems);
  return rows.map(({ id }) => id as string);
}

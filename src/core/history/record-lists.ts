// Reads pages of thought records, by any of their filters.

import type { SQL, SQLWrapper } from "drizzle-orm";
import { and, between, eq, getTableColumns, sql } from "drizzle-orm";
import { HAS_OWN_LABEL, IS_CONCLUSION, sessions, thoughtRecords } from "../../schema/tables.ts";
import type { ThoughtRecord } from "../../schema/trail.ts";
import { select } from "../platform/database.ts";
import type { PageLimits } from "../platform/paging.ts";
import { pageKeys, walk } from "../platform/paging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { supersededBy } from "./lines.ts";
import { shownTaskId } from "./sql.ts";

/** Narrowest first. */
const FILTERS = ["task_id", "session_id", "agent_id", "actor", "type"] as const;
type Filter = (typeof FILTERS)[number];

/** A project with no more tasks than this is read task by task. A larger one has enough records to fill a page in ledger order. */
const SMALL_PROJECT_TASKS = 100;

export type RecordFilter = Partial<Record<Filter | "project_id", string>> & {
  order?: "oldest" | "newest";
};

export type RecordRow = typeof thoughtRecords.$inferSelect & Record<"supersedes" | "superseded_by", string | null>;

type Source = { from: SQL; where: SQL[] };

const COLUMNS = {
  ...getTableColumns(thoughtRecords),
  supersedes: sql<string | null>`(SELECT supersedes FROM ledger WHERE idx = thought_records.log_index)`.as(
    "supersedes",
  ),
  superseded_by: supersededBy(sql`thought_records.id`).as("superseded_by"),
};

export function selectRecords({ db }: Workspace, where: SQL | undefined): SQLWrapper {
  return db.select(COLUMNS).from(thoughtRecords).where(where);
}

export function toRecord({ supersedes, superseded_by, ...record }: RecordRow): ThoughtRecord {
  return { ...record, ...(supersedes && { supersedes }), ...(superseded_by && { superseded_by }) };
}

/** SQLite has no statistics to choose by, so a unary plus keeps it off the index of every filter but `indexed`. */
function filterConditions(filter: RecordFilter, indexed: Filter | undefined): SQL[] {
  return FILTERS.filter((name) => filter[name] !== undefined).map(
    (name) => sql`${sql.raw(name === indexed ? "" : "+")}${thoughtRecords[name]} = ${filter[name]}`,
  );
}

/** Within a task, decisions and reflections have an index, and so have authors. */
function withinTask(filter: RecordFilter, taskId: SQL | string): SQL[] {
  const isOfTask = eq(thoughtRecords.task_id, taskId);
  return filter.type === "decision" || filter.type === "reflection"
    ? [isOfTask, ...filterConditions(filter, "type"), IS_CONCLUSION]
    : [isOfTask, ...filterConditions(filter, "actor")];
}

/** An actor's records lie in two indexes, which SQLite merges in the ledger's order. */
function recordsOf(actor: string): SQL {
  return sql`(SELECT * FROM ${thoughtRecords} WHERE agent_id = ${actor}
    UNION ALL SELECT * FROM ${thoughtRecords} WHERE actor = ${actor} AND ${HAS_OWN_LABEL}) ${thoughtRecords}`;
}

async function isSmallProject(workspace: Workspace, id: string): Promise<boolean> {
  const beyondSmall = sql`SELECT 1 FROM tasks WHERE project_id = ${id} LIMIT 1 OFFSET ${SMALL_PROJECT_TASKS}`;
  return (await select(workspace, beyondSmall)).length === 0;
}

async function isShownSession({ db }: Workspace, id: string): Promise<boolean> {
  return (await db.select({ id: sessions.id }).from(sessions).where(eq(sessions.id, id)).get()) !== undefined;
}

/** Picks the narrowest way to the records. For a scoped caller, it must not lead through those of other projects. */
async function findSource(workspace: Workspace, filter: RecordFilter): Promise<Source> {
  const { task_id, session_id, project_id } = filter;
  const isScoped = workspace !== workspace.unscoped();
  const isOfProject = project_id === undefined ? sql`TRUE` : sql`project_id = ${project_id}`;
  const direct = (where: SQL[]): Source => {
    const inProject = sql`EXISTS (SELECT 1 FROM tasks WHERE tasks.id = ${thoughtRecords.task_id} AND ${isOfProject})`;
    return { from: sql`${thoughtRecords}`, where: project_id === undefined ? where : [...where, inProject] };
  };

  if (task_id !== undefined) return direct(withinTask(filter, isScoped ? shownTaskId(task_id) : task_id));
  if (session_id !== undefined && (!isScoped || (await isShownSession(workspace, session_id))))
    return direct(filterConditions(filter, "session_id"));
  if (isScoped || (project_id !== undefined && (await isSmallProject(workspace, project_id)))) {
    // CROSS JOIN makes SQLite go task by task.
    const from = sql`(SELECT id FROM tasks WHERE ${isOfProject}) task CROSS JOIN ${thoughtRecords}`;
    return { from, where: withinTask(filter, sql`task.id`) };
  }
  const narrowest = FILTERS.find((name) => filter[name] !== undefined);
  if (narrowest === "actor")
    return { ...direct(filterConditions(filter, undefined)), from: recordsOf(filter.actor as string) };
  return direct(filterConditions(filter, narrowest));
}

/** Returns one record more than the page holds, if there is one. */
export async function listRecords(
  workspace: Workspace,
  filter: RecordFilter,
  limits: PageLimits,
  cursor?: string,
): Promise<ThoughtRecord[]> {
  const { log_index } = thoughtRecords;
  const { beyond, direction } = walk(log_index, filter.order, cursor);
  const { from, where } = await findSource(workspace, filter);
  const candidates = sql`SELECT log_index AS key, octet_length(content) AS bytes FROM ${from}
    WHERE ${and(beyond, ...where)} ORDER BY log_index ${direction}`;
  const keys = pageKeys(candidates, limits, 0, sql`key ${direction}`);
  const rows = sql`SELECT * FROM ${selectRecords(workspace, sql`${log_index} IN ${keys}`)} ORDER BY log_index ${direction}`;
  return (await select<RecordRow>(workspace, rows)).map(toRecord);
}

export async function readRecords(workspace: Workspace, firstIndex: number, count: number): Promise<ThoughtRecord[]> {
  const isWanted = between(thoughtRecords.log_index, firstIndex, firstIndex + count - 1);
  return (
    await select<RecordRow>(workspace, sql`SELECT * FROM ${selectRecords(workspace, isWanted)} ORDER BY log_index`)
  ).map(toRecord);
}

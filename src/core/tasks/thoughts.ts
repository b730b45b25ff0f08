// Reads thought records.

import type { SQL } from "drizzle-orm";
import { and, between, eq, getTableColumns, sql } from "drizzle-orm";
import { IS_CONCLUSION, thoughtRecords } from "../../schema/tables.ts";
import type { ThoughtRecord } from "../../schema/trail.ts";
import { supersededBy } from "../ledger/read.ts";
import { withoutEmpty } from "../operation/brief.ts";
import type { Call } from "../operation/operation.ts";
import type { PageLimits } from "../operation/paging.ts";
import { pageKeys, walk } from "../operation/paging.ts";
import { select } from "../platform/database.ts";
import { shownTaskId } from "../platform/scoped-database.ts";
import type { Workspace } from "../platform/workspace.ts";

const FILTERS = ["task_id", "session_id", "agent_id", "actor", "type"] as const;
/** A project with no more tasks than this is read task by task. A larger one is soon met in the ledger's order. */
const SMALL_PROJECT_TASKS = 100;

export type RecordFilter = Partial<Record<(typeof FILTERS)[number] | "project_id", string>> & {
  order?: "oldest" | "newest";
};

export type RecordRow = typeof thoughtRecords.$inferSelect & Record<"supersedes" | "superseded_by", string | null>;

const COLUMNS = {
  ...getTableColumns(thoughtRecords),
  supersedes: sql<string | null>`(SELECT supersedes FROM ledger WHERE idx = thought_records.log_index)`.as(
    "supersedes",
  ),
  superseded_by: supersededBy(sql`thought_records.id`).as("superseded_by"),
};

export function selectRecords({ db }: Workspace, where: SQL) {
  return db.select(COLUMNS).from(thoughtRecords).where(where);
}

export function toRecord({ supersedes, superseded_by, ...record }: RecordRow): ThoughtRecord {
  return { ...record, ...withoutEmpty({ supersedes, superseded_by }) };
}

/** SQLite has no statistics to choose by, so a unary plus keeps it off every index but the narrowest. */
function filterConditions(filter: RecordFilter, isIndexed: boolean): SQL[] {
  const given = FILTERS.filter((name) => filter[name] !== undefined);
  const isConclusion = filter.type === "decision" || filter.type === "reflection";
  const second = filter.actor !== undefined ? "actor" : isConclusion ? "type" : undefined;
  const indexed = !isIndexed ? [] : given[0] === "task_id" ? ["task_id", second] : [given[0]];
  return [
    ...given.map((name) => sql`${sql.raw(indexed.includes(name) ? "" : "+")}${thoughtRecords[name]} = ${filter[name]}`),
    ...(isIndexed && given[0] === "task_id" && second === "type" ? [IS_CONCLUSION] : []),
  ];
}

async function isSmallProject(workspace: Workspace, id: string): Promise<boolean> {
  const beyondSmall = sql`SELECT 1 FROM tasks WHERE project_id = ${id} LIMIT 1 OFFSET ${SMALL_PROJECT_TASKS}`;
  return (await select(workspace, beyondSmall)).length === 0;
}

async function recordConditions({ workspace, principal }: Call, filter: RecordFilter): Promise<SQL[]> {
  const { task_id } = thoughtRecords;
  const { project_id } = filter;
  const inProject =
    project_id === undefined
      ? []
      : [sql`EXISTS (SELECT 1 FROM tasks WHERE tasks.id = ${task_id} AND project_id = ${project_id})`];
  if (principal.projects !== undefined) {
    // Any other index would lead through the records of other projects.
    const ofShown =
      filter.task_id === undefined
        ? sql`${task_id} IN (SELECT id FROM tasks)`
        : eq(task_id, shownTaskId(filter.task_id));
    return [...filterConditions(filter, false), ofShown, ...inProject];
  }
  const isNarrow = (filter.task_id ?? filter.session_id) !== undefined;
  if (project_id !== undefined && !isNarrow && (await isSmallProject(workspace, project_id))) {
    return [
      ...filterConditions(filter, false),
      sql`${task_id} IN (SELECT id FROM tasks WHERE project_id = ${project_id})`,
    ];
  }
  return [...filterConditions(filter, true), ...inProject];
}

/** Returns one record more than the page holds, if there is one. */
export async function listRecords(
  call: Call,
  filter: RecordFilter,
  limits: PageLimits,
  cursor?: string,
): Promise<ThoughtRecord[]> {
  const { log_index } = thoughtRecords;
  const { beyond, direction } = walk(log_index, filter.order, cursor);
  const candidates = sql`SELECT log_index AS key, octet_length(content) AS bytes FROM ${thoughtRecords}
    WHERE ${and(beyond, ...(await recordConditions(call, filter)))} ORDER BY log_index ${direction}`;
  const keys = pageKeys(candidates, limits, 0, sql`key ${direction}`);
  return (
    await selectRecords(call.workspace, sql`${log_index} IN ${keys}`).orderBy(sql`${log_index} ${direction}`)
  ).map(toRecord);
}

export async function readRecords(workspace: Workspace, firstIndex: number, count: number): Promise<ThoughtRecord[]> {
  const { log_index } = thoughtRecords;
  return (
    await selectRecords(workspace, between(log_index, firstIndex, firstIndex + count - 1)).orderBy(log_index)
  ).map(toRecord);
}

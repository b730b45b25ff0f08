import { and, eq, isNotNull, isNull, or, type SQL, sql } from "drizzle-orm";
import * as shape from "../../schema/insights.ts";
import { IS_OPEN_WITH_USAGE, tasks } from "../../schema/tables.ts";
import { hasUsage, selectUsageSums } from "../history/parts.ts";
import { FINISHED_AT, LAST_WORKER, STARTED_AT } from "../history/sql.ts";
import { Failure, invalidField } from "../model/failure.ts";
import { toUtc } from "../model/time.ts";
import { withoutEmpty } from "../operation/brief.ts";
import { defineInternal, defineOperation, READS } from "../operation/operation.ts";
import { selectAll } from "../platform/database.ts";
import { isFinishedIn } from "../tasks/reading/finished.ts";
import { type FinishedTask, totalsOf, totalUsage, type UsageSum } from "./totals.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const DEFAULT_DAYS = 7;
/** Their rows are all in memory at once. */
const MAX_TASKS = 20_000;

type Bounds = Record<"since" | "until", string>;

function boundsOf(input: shape.InsightsPeriod): Bounds {
  const until = toUtc(input.until ?? (Math.floor(Date.now() / DAY_MS) + 1) * DAY_MS);
  const since = toUtc(input.since ?? Date.parse(until) - DEFAULT_DAYS * DAY_MS);
  if (since >= until) throw invalidField("until", "must be after since, and is not itself part of the period");
  return { since, until };
}

/** The unary plus keeps SQLite off the project's index, which has all its tasks. */
function inProject(project_id: string | undefined): SQL {
  return project_id === undefined ? sql`TRUE` : sql`+tasks.project_id = ${project_id}`;
}

function isInPeriod(input: shape.InsightsPeriod): SQL {
  return sql`${isFinishedIn({ ...input, ...boundsOf(input) })} AND deleted_at IS NULL AND ${inProject(input.project_id)}`;
}

function isOpenWithUsage({ project_id }: shape.InsightsPeriod): SQL {
  return sql`tasks.log_index IN (SELECT log_index FROM main.tasks INDEXED BY tasks_open_usage WHERE ${IS_OPEN_WITH_USAGE}) AND ${inProject(project_id)}`;
}

export const insightsGet = defineOperation({
  name: "insights_get",
  title: "Get a period's numbers",
  description:
    "Counts the tasks that finished in a period, with their cycle time, rework, tokens and cost, by day, project, actor and model.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/insights" },
  input: shape.insightsPeriod,
  output: shape.insights,
  async handler({ workspace }, input) {
    type Used = { usage: string | null };
    const finished = sql`FROM tasks WHERE ${isInPeriod(input)} LIMIT ${MAX_TASKS + 1}`;
    const [rows, sums, open] = await selectAll<[Omit<FinishedTask, "usage"> & Used, UsageSum, Used]>(workspace, [
      sql`SELECT status, project_id, usage, rework_seq, ${STARTED_AT} AS started_at, ${FINISHED_AT} AS finished_at, ${LAST_WORKER} AS actor ${finished}`,
      selectUsageSums(sql`SELECT id ${finished}`),
      sql`SELECT usage FROM tasks WHERE ${isOpenWithUsage(input)}`,
    ]);
    if (rows.length > MAX_TASKS)
      throw new Failure(
        "ERR_TOO_LARGE",
        `Over ${MAX_TASKS} tasks finished in that period. Ask for a shorter one, or for one project.`,
      );
    return {
      ...boundsOf(input),
      ...totalsOf(
        rows.map((row) => ({ ...row, usage: JSON.parse(row.usage ?? "null") })),
        sums.map((sum) => withoutEmpty(sum) as unknown as UsageSum),
      ),
      open_usage: totalUsage(open.map(({ usage }) => JSON.parse(usage ?? "null"))),
    };
  },
});

const SUBSETS: Record<NonNullable<shape.InsightTasks["only"]>, SQL | undefined> = {
  done: sql`+status = 'DONE'`,
  cancelled: sql`+status = 'CANCELLED'`,
  reworked: isNotNull(tasks.rework_seq),
  timed: sql`+status = 'DONE' AND ${STARTED_AT} IS NOT NULL`,
  measured: isNotNull(tasks.usage),
  unmeasured: isNull(tasks.usage),
  open: undefined,
};

/** With `actor`, a count is of the tasks that they held last, and usage of those that they reported it on. */
function isOfActor({ actor, only }: shape.InsightTasks): SQL | undefined {
  if (actor === undefined) return undefined;
  const [held, reported] = [eq(LAST_WORKER, actor), hasUsage({ actor })];
  return only === "measured" ? reported : only ? held : or(held, reported);
}

export const pageInsightTasks = defineInternal({
  name: "page_insight_tasks",
  role: "auditor",
  input: shape.insightTasks,
  async handler({ workspace }, input) {
    const { only, model, limit, offset = 0 } = input;
    const where = and(
      only === "open" ? isOpenWithUsage(input) : isInPeriod(input),
      only && SUBSETS[only],
      input.unfiled ? isNull(tasks.project_id) : undefined,
      isOfActor(input),
      model === undefined ? undefined : hasUsage({ model }),
    );
    const [found, [counted]] = await selectAll<[{ id: string }, { total: number }]>(workspace, [
      sql`SELECT id FROM tasks WHERE ${where} ORDER BY ${FINISHED_AT} DESC, log_index LIMIT ${limit} OFFSET ${offset}`,
      sql`SELECT count(*) AS total FROM tasks WHERE ${where}`,
    ]);
    return { ids: found.map(({ id }) => id), total: counted?.total ?? 0 };
  },
});

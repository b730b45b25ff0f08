import type { SQL, SQLWrapper } from "drizzle-orm";
import { and, count, isNull, sql } from "drizzle-orm";
import { TASK_IS_OPEN, tasks } from "../../../schema/tables.ts";
import type { ListTasks, TaskPage } from "../../../schema/tasks.ts";
import { invalidField } from "../../model/failure.ts";
import type { Call } from "../../operation/operation.ts";
import { cutPage, pageKeys, pageLimits, walk } from "../../platform/paging.ts";
import { briefRow } from "./brief.ts";
import type { TaskFilter } from "./filters.ts";
import { taskConditions } from "./filters.ts";
import { FOUND_COLUMNS, fitToCaller, NO_COMMIT, presentTask, viewTasks } from "./view.ts";

export async function listTasks(call: Call, input: TaskFilter & ListTasks): Promise<TaskPage> {
  const { workspace, isBrief } = call;
  const { order, cursor, offset = 0, open, include_deleted } = input;
  if (cursor !== undefined && order === "claim")
    throw invalidField("cursor", "does not go with order claim, so use offset");
  if (cursor !== undefined && offset > 0)
    throw invalidField("offset", "does not go with cursor, so pass one of the two");
  const limits = pageLimits(call, input.limit);
  const visible = open ? TASK_IS_OPEN : include_deleted ? undefined : isNull(tasks.deleted_at);
  const where = and(
    visible,
    ...taskConditions({ ...input, projects: call.principal.projects }, new Date().toISOString()),
  );

  // Open tasks are first picked out by their index. To save a sort, SQLite would walk through all the finished ones.
  const isOfOpen = open || input.needs === "answer" || (input.claim ?? "none") !== "none";
  const isListed = isOfOpen ? sql`${tasks.log_index} IN (SELECT log_index FROM ${tasks} WHERE ${where})` : where;
  const { beyond, direction } = walk(tasks.log_index, order, cursor);
  const orderBy = (index: SQLWrapper): SQL =>
    order === "claim" ? sql`claim_rank, ${index}` : sql`${index} ${direction}`;
  // A brief row has no description, so none is fetched or counted.
  const description = isBrief ? sql<null>`NULL`.as("description") : tasks.description;
  const candidates = sql`SELECT log_index AS key, claim_rank, ${isBrief ? sql`0` : sql`octet_length(description)`} AS bytes
    FROM ${tasks} WHERE ${and(isListed, beyond)} ORDER BY ${orderBy(tasks.log_index)}`;
  const [found, [total]] = await workspace.db.batch([
    workspace.db
      .select({ ...FOUND_COLUMNS, task: { ...FOUND_COLUMNS.task, description } })
      .from(tasks)
      .where(sql`${tasks.log_index} IN ${pageKeys(candidates, limits, offset, orderBy(sql`key`))}`)
      .orderBy(orderBy(tasks.log_index)),
    workspace.db.select({ count: count() }).from(tasks).where(where),
  ]);

  const { items, more } = isBrief
    ? cutPage(
        found.map((each) => presentTask(each, NO_COMMIT)),
        limits,
        briefRow,
      )
    : cutPage(
        (await viewTasks(workspace, found)).map((task) => fitToCaller(call, task)),
        limits,
      );
  const hasCursor = more && order !== "claim" && !open;
  return {
    tasks: items,
    total_count: total?.count ?? 0,
    clamped_limit: limits.clamped_limit,
    next_offset: more && cursor === undefined ? offset + items.length : null,
    next_cursor: hasCursor ? `c${found[items.length - 1]?.task.log_index}` : null,
  };
}

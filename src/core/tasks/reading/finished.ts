// Finds tasks by when they were finished. Rows that an earlier release finished get that time from the cron.

import { and, type SQL, sql } from "drizzle-orm";
import { LACKS_FINISH_TIME } from "../../../schema/tables.ts";
import { FINISHED_AT, RULES_IN_FORCE } from "../../history/sql.ts";
import { toUtc } from "../../model/time.ts";
import { select } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";

const ROWS_A_STEP = 5000;
/** No time has a year that begins with a letter. */
const AFTER_ALL = "z";

export interface Period {
  since?: string;
  /** Exclusive. */
  until?: string;
  project_id?: string;
}

export function isFinishedIn({ since, until, project_id }: Period): SQL {
  const within = (time: SQL): SQL =>
    sql`${time} >= ${since ? toUtc(since) : ""} AND ${time} < ${until ? toUtc(until) : AFTER_ALL}`;
  const timed = and(within(sql`finished_at`), project_id === undefined ? undefined : sql`project_id = ${project_id}`);
  // The caller's own query applies the scope, so these may look at the whole table.
  return sql`tasks.log_index IN (SELECT log_index FROM main.tasks WHERE ${timed}
    UNION ALL SELECT log_index FROM main.tasks INDEXED BY tasks_untimed WHERE ${LACKS_FINISH_TIME} AND ${within(FINISHED_AT)})`;
}

/** It waits until an earlier release can no longer write, since that would reopen a task and leave the time. */
export async function fillFinishTimes(workspace: Workspace): Promise<void> {
  await select(
    workspace,
    sql`UPDATE tasks SET finished_at = ${FINISHED_AT} WHERE log_index IN (
      SELECT log_index FROM tasks INDEXED BY tasks_untimed WHERE ${LACKS_FINISH_TIME} AND ${RULES_IN_FORCE} >= 3 LIMIT ${ROWS_A_STEP})`,
  );
}

// Works out the readiness of every task afresh, for rows that an earlier release or a restore wrote.
// D1 stops a query after 30 seconds, so this goes in steps, and keeps its place in the database.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { dependents, derivedParts, labelled, readinessRebuild, TASK_IS_OPEN } from "../../../schema/tables.ts";
import { RULES_IN_FORCE } from "../../history/sql.ts";
import { IS_PAUSED } from "../../ledger/pause.ts";
import { selectAll } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { IS_READINESS_BUILT, READINESS_PART, refreshExpired, refreshWhere } from "./readiness.ts";

const ROWS_A_STEP = 2000;
/** The free plan allows an invocation 50 calls to D1. */
const STEPS_A_CALL = 20;

/** Whether a rebuild will stay correct. A restore, a repair and release 1.0, which can write until rules 2, update no readiness. */
const IS_LASTING = sql`(${RULES_IN_FORCE} >= 2 AND NOT ${IS_PAUSED})`;

const IS_DUE = sql`NOT ${IS_READINESS_BUILT} AND NOT EXISTS (SELECT 1 FROM ${readinessRebuild})`;
const IS_AT_END = sql`NOT EXISTS (SELECT 1 FROM tasks WHERE log_index >= next_index)`;
const NEXT_TASKS = sql`(SELECT log_index FROM tasks WHERE log_index >= (SELECT next_index FROM ${readinessRebuild})
  ORDER BY log_index LIMIT ${ROWS_A_STEP})`;

/** Empties the two tables that are derived with readiness, some rows at a time, and then begins at the first task. */
const BEGIN: SQL[] = [
  sql`DELETE FROM ${readinessRebuild} WHERE is_lasting <> ${IS_LASTING}`,
  sql`DELETE FROM ${dependents} WHERE ${IS_DUE} AND (needed_id, task_id) IN (SELECT * FROM ${dependents} LIMIT ${ROWS_A_STEP})`,
  sql`DELETE FROM ${labelled} WHERE ${IS_DUE}
    AND (label, readiness, claim_rank, log_index) IN (SELECT * FROM ${labelled} LIMIT ${ROWS_A_STEP})`,
  sql`INSERT INTO ${readinessRebuild} SELECT 0, ${IS_LASTING}
    WHERE ${IS_DUE} AND NOT EXISTS (SELECT 1 FROM ${dependents}) AND NOT EXISTS (SELECT 1 FROM ${labelled})`,
];

/** Each statement checks how far the rebuild has come, so callers may race. Returns whether it has ended. */
async function takeStep(workspace: Workspace): Promise<boolean> {
  const mayChange = sql`(${TASK_IS_OPEN} OR readiness IS NOT NULL OR recheck_at IS NOT NULL)`;
  const results = await selectAll<unknown[]>(workspace, [
    ...BEGIN,
    sql`INSERT OR IGNORE INTO ${dependents} SELECT needed.value, tasks.id FROM tasks, json_each(tasks.depends_on) needed
      WHERE log_index IN ${NEXT_TASKS}`,
    refreshWhere(sql`log_index IN ${NEXT_TASKS} AND ${mayChange}`, new Date().toISOString()),
    sql`INSERT OR IGNORE INTO ${labelled} SELECT label.value, readiness, claim_rank, log_index
      FROM tasks, json_each(tasks.labels) label WHERE log_index IN ${NEXT_TASKS} AND +readiness IS NOT NULL`,
    sql`UPDATE ${readinessRebuild} SET next_index = coalesce((SELECT max(log_index) + 1 FROM ${NEXT_TASKS}), next_index)`,
    sql`INSERT OR IGNORE INTO ${derivedParts} SELECT ${READINESS_PART} FROM ${readinessRebuild} WHERE is_lasting AND ${IS_AT_END}`,
    sql`DELETE FROM ${readinessRebuild} WHERE ${IS_AT_END} RETURNING 1`,
    sql`SELECT 1 WHERE ${IS_READINESS_BUILT}`,
  ]);
  return results.slice(-2).flat().length > 0;
}

/** Returns false if there is more to do, which the next call goes on with. */
export async function rebuildReadiness(workspace: Workspace): Promise<boolean> {
  for (let step = 0; step < STEPS_A_CALL; step++) if (await takeStep(workspace)) return true;
  return false;
}

/** The cron does ahead of time what the next claim would otherwise have to. */
export async function recheckReadiness(workspace: Workspace): Promise<void> {
  const [, due] = await selectAll<[never, unknown]>(workspace, [
    refreshExpired(new Date().toISOString()),
    sql`SELECT 1 WHERE NOT ${IS_READINESS_BUILT} AND ${IS_LASTING}`,
  ]);
  if (due.length > 0) await rebuildReadiness(workspace);
}

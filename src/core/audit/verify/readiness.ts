// Checks the stored readiness of tasks. It is not part of history, but an edit of it could hide a task from claims.

import { sql } from "drizzle-orm";
import { dependents, labelled } from "../../../schema/tables.ts";
import { among, select } from "../../platform/database.ts";
import { IS_READINESS_BUILT, readinessAt, recheckAt } from "../../tasks/readiness/readiness.ts";
import type { Check } from "./check.ts";

/** Each comparison is one statement, and so one snapshot. A row whose time has run out is about to be recomputed. */
export async function checkReadiness({ workspace, report }: Check, taskIds: string[]): Promise<void> {
  if (taskIds.length === 0) return;
  const now = new Date().toISOString();
  // Where a row's own JSON is damaged, that is reported by the check of its fold.
  const isReadable = sql`json_valid(depends_on) AND json_valid(labels) AND json_valid(coalesce(waiting, '0'))`;
  // Clocks differ a little between this isolate and the writer, so a task whose lease or wait ends soon is left alone.
  const soon = new Date(Date.now() + 60_000).toISOString();
  const wrong = sql`SELECT id, log_index FROM tasks WHERE ${among(sql`id`, taskIds)} AND ${IS_READINESS_BUILT} AND iif(${isReadable},
    (${recheckAt(now)} IS ${recheckAt(soon)} AND NOT (recheck_at IS NOT NULL AND typeof(recheck_at) = 'text' AND recheck_at <= ${soon})
      AND (readiness IS NOT ${readinessAt(now)} OR recheck_at IS NOT ${recheckAt(now)}))
    OR EXISTS (SELECT 1 FROM json_each(labels) own WHERE tasks.readiness IS NOT NULL AND NOT EXISTS (SELECT 1 FROM ${labelled} listed
      WHERE (label, listed.readiness, listed.claim_rank, listed.log_index) = (own.value, tasks.readiness, tasks.claim_rank, tasks.log_index)))
    OR EXISTS (SELECT 1 FROM json_each(depends_on) needed WHERE NOT EXISTS (
      SELECT 1 FROM ${dependents} WHERE needed_id = needed.value AND task_id = tasks.id)), FALSE)`;
  for (const { id, log_index } of await select<{ id: string; log_index: number }>(workspace, wrong)) {
    // An edit of the task's row explains it, and is reported already.
    if (report.hasFindingsAbout(id)) continue;
    const message = `What is stored of whether task ${id} is ready does not follow from the tasks.`;
    report.problem({ index: log_index, task_id: id, message });
  }
}

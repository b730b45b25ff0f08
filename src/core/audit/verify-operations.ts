import { sql } from "drizzle-orm";
import * as shape from "../../schema/log.ts";
import { findRow } from "../ledger/rows.ts";
import type { DamagedStep, Position } from "../log/audit-notes.ts";
import { askLog, pinLog } from "../log/client.ts";
import { enforce } from "../model/breach.ts";
import { invalidField } from "../model/failure.ts";
import { beyondScope } from "../model/scope.ts";
import { taskNotFound } from "../model/task.ts";
import type { Call } from "../operation/operation.ts";
import { defineOperation, READS } from "../operation/operation.ts";
import { select } from "../platform/database.ts";
import { openValue, signValue } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Pin } from "./verify/check.ts";
import { checkFor, pinOf } from "./verify/check.ts";
import type { Totals } from "./verify/report.ts";
import { NO_TOTALS, Report } from "./verify/report.ts";
import { longestStep, START, takeStep } from "./verify/walks.ts";

const MAX_RANKED_TASKS = 5000;

interface Run {
  pin: Pin;
  position: Position;
  totals: Totals;
}

async function resume(workspace: Workspace, cursor: string, taskId: string | undefined): Promise<Run> {
  const run = await openValue<Run>(await workspace.keys(), "cursor", cursor);
  if (!run) throw invalidField("cursor", "is not a next_cursor of this log, so start again without it");
  if (taskId !== undefined && taskId !== run.pin.taskId)
    throw invalidField("cursor", "belongs to a run with another task_id");
  return run;
}

/** `first_broken_at` is the first broken record of the first broken task, in order of each task's first record. */
async function rankBrokenTasks(workspace: Workspace, report: Report): Promise<void> {
  for (const ids = report.brokenTaskIds(); ids.length > 0; ) {
    const some = ids.splice(0, MAX_RANKED_TASKS);
    const firsts = await select<{ task_id: string; first: number | null }>(
      workspace,
      sql`SELECT value AS task_id, (SELECT min(log_index) FROM thought_records WHERE task_id = value) AS first
        FROM json_each(${JSON.stringify(some)})`,
    );
    const order = new Map(firsts.map(({ task_id, first }) => [task_id, first]));
    for (const id of some) report.rankBrokenTask(id, order.get(id) ?? Number.MAX_SAFE_INTEGER);
  }
}

async function requireInScope({ workspace, principal }: Call, taskId: string | undefined): Promise<void> {
  if (principal.projects === undefined) return;
  if (taskId === undefined) enforce({ ...beyondScope(principal, "Verifying every task"), remedy: "Pass task_id." });
  else if (!(await findRow(workspace, "task", taskId))) throw taskNotFound(taskId);
}

export const auditVerifyChain = defineOperation({
  name: "audit_verify_chain",
  title: "Verify history",
  description:
    "Checks one task's history, or everyone's, against the signed log and the rules, and lists any damage and broken rules. If complete is false, call again with next_cursor as cursor.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/verify" },
  input: shape.verifyChain,
  output: shape.verification,
  async handler(call, { task_id, cursor }) {
    const { forModel, principal } = call;
    const workspace = call.workspace.unscoped();
    const resumed = cursor === undefined ? undefined : await resume(workspace, cursor, task_id);
    await requireInScope(call, task_id ?? resumed?.pin.taskId);
    const view = await pinLog(workspace, task_id);
    const pin = resumed?.pin ?? pinOf(view, task_id);
    if (pin.origin !== view.origin)
      throw invalidField("cursor", "is from before the log restarted, so start again without it");

    const report = new Report(resumed?.totals ?? NO_TOTALS, principal.projects && pin.taskId, call.maxFindings);
    if (view.divergence) report.divergence(view.divergence);
    let position: Position | undefined = resumed?.position ?? START;
    // Pages are bounded in bytes, so the query budget bounds CPU time too.
    const meter = workspace.metered();
    const check = await checkFor(meter.workspace, view, pin, report);
    const damaged: DamagedStep[] = [];
    while (position && meter.statements() < workspace.settings.queryBudget()) {
      const step: Awaited<ReturnType<typeof takeStep>> = await takeStep(check, position, longestStep(position));
      if (step.damaged) damaged.push(step.damaged);
      position = step.next;
    }
    if (pin.taskId !== undefined && !pin.task && report.totals.first_bad_index === undefined)
      throw taskNotFound(pin.taskId);
    await rankBrokenTasks(workspace, report);

    const summary = report.summary(!position);
    const isUndamaged = summary.complete && summary.problem_count + summary.broken_count === 0;
    const covered = view.audit.damaged.filter(({ taskId }) => pin.taskId === undefined || pin.taskId === taskId);
    const repaired = isUndamaged && !resumed ? covered : [];
    if (damaged.length + repaired.length > 0) await askLog(workspace, (log) => log.noteAudit({ damaged, repaired }));
    const sawEverything = summary.complete && (!resumed || summary.valid);
    return {
      ...summary,
      next_cursor: position
        ? await signValue(await workspace.keys(), "cursor", { pin, position, totals: report.totals })
        : null,
      log_size: pin.size,
      ...(pin.taskId === undefined && report.byTask(sawEverything ? true : null, forModel)),
    };
  },
});

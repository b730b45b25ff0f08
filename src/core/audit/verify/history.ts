// Verifies one task or the whole workspace, as far as one call's budget of queries goes.

import type { Verification } from "../../../schema/log.ts";
import { PAGE_ENTRIES } from "../../history/lines.ts";
import { findFirstThoughts } from "../../history/records.ts";
import { findRow } from "../../ledger/rows.ts";
import type { DamagedStep, Position } from "../../log/audit-notes.ts";
import { askLog, pinLog } from "../../log/client.ts";
import type { LogView } from "../../log/log.ts";
import { enforce } from "../../model/breach.ts";
import { invalidField } from "../../model/failure.ts";
import { beyondScope } from "../../model/scope.ts";
import { taskNotFound } from "../../model/task.ts";
import type { Call } from "../../operation/operation.ts";
import { openValue, signValue } from "../../platform/keys.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { CheckedLines, Pin } from "./check.ts";
import { checkFor, pinOf } from "./check.ts";
import type { Totals } from "./report.ts";
import { NO_TOTALS, Report } from "./report.ts";
import { START, type StepOutcome, takeStep } from "./walks.ts";

const MAX_RANKED_TASKS = 5000;

/** How far a verification has come. It travels from call to call as a signed cursor. */
interface Progress {
  pin: Pin;
  position: Position;
  totals: Totals;
}

async function resume(workspace: Workspace, cursor: string, taskId: string | undefined): Promise<Progress> {
  const progress = await openValue<Progress>(await workspace.keys(), "cursor", cursor);
  if (!progress) throw invalidField("cursor", "is not a next_cursor of this log, so start again without it");
  if (taskId !== undefined && taskId !== progress.pin.taskId)
    throw invalidField("cursor", "belongs to a run with another task_id");
  return progress;
}

/** `first_broken_at` is the first broken record of the first broken task, in order of each task's first record. */
async function rankBrokenTasks(workspace: Workspace, report: Report): Promise<void> {
  for (const ids = report.brokenTaskIds(); ids.length > 0; ) {
    const some = ids.splice(0, MAX_RANKED_TASKS);
    const firsts = await findFirstThoughts(
      workspace,
      some.map((task_id) => ({ task_id })),
    );
    for (const [position, id] of some.entries())
      report.rankBrokenTask(id, Math.min(firsts[position] as number, Number.MAX_SAFE_INTEGER));
  }
}

async function requireInScope({ workspace, principal }: Call, taskId: string | undefined): Promise<void> {
  if (principal.projects === undefined) return;
  if (taskId === undefined) enforce({ ...beyondScope(principal, "Verifying every task"), remedy: "Pass task_id." });
  else if (!(await findRow(workspace, "task", taskId))) throw taskNotFound(taskId);
}

export async function verifyHistory(
  call: Call,
  { task_id, cursor }: { task_id?: string; cursor?: string },
  fromPage?: { view: LogView; lines: CheckedLines },
): Promise<Verification> {
  const { forModel, principal } = call;
  const workspace = call.workspace.unscoped();
  const resumed = cursor === undefined ? undefined : await resume(workspace, cursor, task_id);
  await requireInScope(call, task_id ?? resumed?.pin.taskId);
  const view = fromPage?.view ?? (await pinLog(workspace, task_id));
  const pin = resumed?.pin ?? pinOf(view, task_id);
  if (pin.origin !== view.origin)
    throw invalidField("cursor", "is from before the log restarted, so start again without it");

  const report = new Report(resumed?.totals ?? NO_TOTALS, principal.projects && pin.taskId, call.maxFindings);
  if (view.divergence) report.divergence(view.divergence);
  let position: Position | undefined = resumed?.position ?? START;
  // Pages are bounded in bytes, so the query budget bounds CPU time too.
  const meter = workspace.metered();
  const check = { ...(await checkFor(meter.workspace, view, pin, report)), checkedByPage: fromPage?.lines };
  const damaged: DamagedStep[] = [];
  while (position && meter.statements() < workspace.settings.queryBudget()) {
    const step: StepOutcome = await takeStep(check, position, PAGE_ENTRIES);
    if (step.damaged) damaged.push(step.damaged);
    // A task's page reads no events.
    const hasEventsToCheck: boolean =
      pin.taskId !== undefined && !fromPage && !position.part && report.totals.unchecked_transcript_parts > 0;
    position = step.next ?? (hasEventsToCheck ? { ...START, part: ["", 0] } : undefined);
  }
  if (pin.taskId !== undefined && !pin.task && report.totals.first_bad_index === undefined)
    throw taskNotFound(pin.taskId);
  await rankBrokenTasks(workspace, report);

  const summary = report.summary(!position);
  const isUndamaged = summary.complete && summary.problem_count + summary.broken_count === 0;
  const covered = view.audit.damaged
    .filter(({ taskId }) => pin.taskId === undefined || pin.taskId === taskId)
    .filter(({ position }) => !position.part || !summary.unchecked_transcript_parts);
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
}

// The cron's verification. It checks one slice of history each minute, and starts again when it reaches the end.

import { PAGE_ENTRIES } from "../history/lines.ts";
import type { DamagedStep, Position } from "../log/audit-notes.ts";
import { askLog, pinLog } from "../log/client.ts";
import { logEvent } from "../platform/logging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { checkFor, pinOf } from "./verify/check.ts";
import { NO_TOTALS, Report } from "./verify/report.ts";
import { isRepaired, START, type StepOutcome, takeStep } from "./verify/walks.ts";

/** A pass takes about a day: 720 minutes for the entries, and up to as many for the receipts. */
const SLICES_A_PASS = 720;
const SMALLEST_SLICE = 100;
const MAX_QUERIES = 200;

/** Looks again where damage was seen, so that health recovers within a minute of the repair. */
async function findRepaired(
  workspace: Workspace,
  damaged: DamagedStep[],
  hasBudget: () => boolean,
): Promise<DamagedStep[]> {
  const repaired: DamagedStep[] = [];
  for (const step of damaged) {
    const view = await pinLog(workspace, step.taskId);
    const check = await checkFor(workspace, view, pinOf(view, step.taskId), new Report(NO_TOTALS));
    if (!(await isRepaired(check, step))) break;
    repaired.push(step);
    if (!hasBudget()) break;
  }
  return repaired;
}

export async function verifyNextSlice(unmetered: Workspace): Promise<void> {
  const view = await pinLog(unmetered);
  // A diverged log has stopped signing, and already fails the health check.
  if (view.divergence) return;
  const { workspace, statements } = unmetered.metered();
  const hasBudget = (): boolean => statements() < Math.min(workspace.settings.queryBudget(), MAX_QUERIES);
  const repaired = await findRepaired(workspace, view.audit.damaged, hasBudget);

  const report = new Report(NO_TOTALS);
  const check = await checkFor(workspace, view, pinOf(view), report);
  const damaged: DamagedStep[] = [];
  let next: Position | undefined = view.audit.next ?? START;
  let left = Math.max(Math.ceil(view.size / SLICES_A_PASS), SMALLEST_SLICE);
  do {
    const [from, length]: [Position, number] = [next, Math.min(left, PAGE_ENTRIES)];
    const step: StepOutcome = await takeStep(check, from, length);
    if (step.damaged) damaged.push(step.damaged);
    next = step.next;
    // A step over large entries takes fewer than it was offered.
    left -= next && !next.receipt ? next.index - from.index : length;
  } while (next && left > 0 && hasBudget());

  const pass = next ? { next } : { next, passEndedAt: new Date().toISOString() };
  await askLog(workspace, (log) => log.noteAudit({ pass, damaged, repaired }));
  for (const { first_bad_index } of damaged) logEvent("error", "damage_found", { index: first_bad_index });
  for (const { index, rule } of report.summary(false).broken_rules) logEvent("error", "rule_broken", { index, rule });
}

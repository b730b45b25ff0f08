import { fitInMemory, historySize, indexRange } from "../../history/lines.ts";
import type { DamagedStep, Position } from "../../log/audit-notes.ts";
import { askLog } from "../../log/client.ts";
import { withMemoryFor } from "../../platform/memory.ts";
import type { Check, Step } from "./check.ts";
import { rangeOfPage } from "./check.ts";
import {
  checkLookupColumns,
  checkRedactions,
  checkStrayRecords,
  checkStrayRows,
  findBrokenSeals,
} from "./cross-checks.ts";
import { stepEvents } from "./events.ts";
import { checkTaskLengthsAround } from "./lengths.ts";
import { checkLines } from "./lines.ts";
import { reportLines } from "./page-findings.ts";
import { checkReadiness } from "./readiness.ts";
import { checkNamedReceipts, checkReceipts } from "./receipts.ts";
import { compareCreatedRows } from "./rows.ts";
import { checkRules } from "./rules.ts";
import { stepTask } from "./task-walk.ts";

export const START: Position = { index: 0, seq: 0 };

/** Looks for rows past the pin. If too much was written since to scan it, looks only past the end of the ledger. */
async function checkBeyondPin(check: Check): Promise<void> {
  const { workspace, pin, scanRows } = check;
  const size = await historySize(workspace);
  const range = { from: size > pin.size + scanRows ? size : pin.size, below: Number.MAX_VALUE };
  await checkStrayRecords(check, range);
  await checkStrayRows(check, range);
}

async function stepReceipts(check: Check, after: Position["receipt"], length: number): Promise<Position | undefined> {
  const receipt = await checkReceipts(check, after, length);
  return receipt && { index: check.pin.size, seq: 0, receipt };
}

async function stepWorkspace(check: Check, { index: from, receipt }: Position, length: number): Promise<Step> {
  if (receipt) return { next: await stepReceipts(check, receipt, length) };
  const { indexes, bytes } = await fitInMemory(
    check.workspace,
    indexRange(from, Math.min(from + length, check.pin.size)),
  );
  return withMemoryFor(bytes, () => checkPage(check, from, indexes, length));
}

async function checkPage(check: Check, from: number, indexes: number[], length: number): Promise<Step> {
  const { workspace, report } = check;
  const { size } = check.pin;
  const next = from + indexes.length < size ? from + indexes.length : undefined;
  const findings = reportLines(report, indexes, await checkLines(check, indexes));
  const { changes, signed, diverged } = findings;
  const range = rangeOfPage(from, next ?? size);
  // Where a page has all its entries, each of its records was met already.
  if (diverged.length > 0 || from === 0)
    await checkStrayRecords(check, diverged.length > 0 ? range : { ...range, below: 0 });
  if (next === undefined) await checkBeyondPin(check);
  await checkLookupColumns(check, changes);
  report.allProblems(await compareCreatedRows(workspace, changes));
  await checkReadiness(
    check,
    changes.flatMap(({ entry }) => (entry.kind === "task.created" ? (entry.task_id ?? []) : [])),
  );
  await checkStrayRows(check, range);
  await checkRedactions(check, changes);
  report.allProblems(await findBrokenSeals(workspace, changes));
  await checkRules(check, signed);
  await checkTaskLengthsAround(check, findings);
  return {
    next: next === undefined ? await stepReceipts(check, undefined, length) : { index: next, seq: 0 },
    divergedAt: diverged[0],
  };
}

export interface StepOutcome {
  next?: Position;
  damaged?: DamagedStep;
}

/** Takes one step, and tells the log of any entry that is not what it signed. `damaged` can be run again later. */
export async function takeStep(check: Check, position: Position, length: number): Promise<StepOutcome> {
  const { taskId } = check.pin;
  check.report.takeDamage();
  const { next, divergedAt } = await (position.part
    ? stepEvents(check, position.part, length)
    : (taskId === undefined ? stepWorkspace : stepTask)(check, position, length));
  const divergence = divergedAt !== undefined && (await askLog(check.workspace, (log) => log.suspect(divergedAt)));
  const damage = check.report.takeDamage();
  // A divergence is not noted as damage, because the log already fails the health check until it is repaired.
  return { next, damaged: damage && !divergence ? { taskId, position, length, ...damage } : undefined };
}

/** Takes a damaged step again. Its damage may have been past the ledger's end or in receipts, which the same step no
 * longer covers once the ledger has grown, so those are checked separately. */
export async function isRepaired(check: Check, step: DamagedStep): Promise<boolean> {
  const { position, length, first_bad_index, receipts = [] } = step;
  const { next, damaged } = await takeStep(check, position, length);
  if (damaged) return false;
  if (step.taskId !== undefined) return true;
  const index = Math.max(Math.min(first_bad_index, check.pin.size - 1), 0);
  if (next && index >= next.index && (await takeStep(check, { index, seq: 0 }, 1)).damaged) return false;
  await checkNamedReceipts(check, receipts);
  return check.report.takeDamage() === undefined;
}

import { sql } from "drizzle-orm";
import { fitInMemory, indexRange, PAGE_ENTRIES } from "../../ledger/read.ts";
import { LAST_INDEX } from "../../ledger/rows.ts";
import type { DamagedStep, Position } from "../../log/audit-notes.ts";
import { askLog } from "../../log/client.ts";
import { RUN_LENGTH } from "../../log/runs.ts";
import { withMemoryFor } from "../../operation/memory.ts";
import { type Reading, readTogether } from "../../platform/reading.ts";
import type { Check } from "./check.ts";
import { checkSeals, lookupColumnsCheck, redactionsCheck, strayRecordsCheck } from "./cross-checks.ts";
import { checkEntries } from "./entries.ts";
import { checkLengthsAround } from "./lengths.ts";
import { readinessCheck } from "./readiness.ts";
import { checkNamedReceipts, checkReceipts } from "./receipts.ts";
import { begunRowsChecks, strayRowsCheck } from "./rows.ts";
import { checkRules } from "./rules.ts";
import { rowsOfPage, type Step } from "./step.ts";
import { stepTask } from "./task-walk.ts";

export const START: Position = { index: 0, seq: 0 };

/** The longest step that ends with a signed run of entries, since those of a run that is cut are checked one by one. */
export function longestStep({ index }: Position): number {
  return PAGE_ENTRIES - ((index + PAGE_ENTRIES) % RUN_LENGTH);
}

/** Looks for rows past the pin. If a great deal was written since, only past that: the next run covers the rest. */
function beyondPinChecks({ report, pin, scanRows }: Check): Reading[] {
  const end = sql`(${LAST_INDEX} + 1)`;
  const beyond = sql`r.log_index >= iif(${end} > ${pin.size + scanRows}, ${end}, ${pin.size})`;
  return [strayRecordsCheck(report, beyond), strayRowsCheck(report, beyond)];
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
  const findings = await checkEntries(check, indexes);
  const { changes, signed, diverged } = findings;
  const created = changes.flatMap((entry) => (entry.kind === "task.created" ? entry.task_id : []));
  const checks: Reading[] = [];
  // Within a page that has all its entries, every record was met already.
  if (diverged.length > 0)
    checks.push(strayRecordsCheck(report, sql`r.log_index BETWEEN ${from} AND ${indexes.at(-1)}`));
  if (from === 0) checks.push(strayRecordsCheck(report, sql`r.log_index < 0`));
  if (next === undefined) checks.push(...beyondPinChecks(check));
  await readTogether(
    workspace,
    ...checks,
    lookupColumnsCheck(report, changes),
    ...begunRowsChecks(check, changes),
    readinessCheck(report, created),
    strayRowsCheck(report, rowsOfPage(from, next ?? size)),
    redactionsCheck(report, changes),
  );
  await checkSeals(workspace, report, changes);
  await checkRules(check, signed);
  await checkLengthsAround(check, findings);
  return {
    next: next === undefined ? await stepReceipts(check, undefined, length) : { index: next, seq: 0 },
    divergedAt: diverged[0],
  };
}

/** Takes one step, and tells the log of any entry that is not what it signed. `damaged` can be run again later. */
export async function takeStep(
  check: Check,
  position: Position,
  length: number,
): Promise<{ next?: Position; damaged?: DamagedStep }> {
  const { taskId } = check.pin;
  check.report.takeDamage();
  const { next, divergedAt } = await (taskId === undefined ? stepWorkspace : stepTask)(check, position, length);
  const divergence = divergedAt !== undefined && (await askLog(check.workspace, (log) => log.suspect(divergedAt)));
  const damage = check.report.takeDamage();
  // A divergence fails health by itself, and for exactly as long as it lasts.
  return { next, damaged: damage && !divergence ? { taskId, position, length, ...damage } : undefined };
}

/** A step that was the last also looked past the ledger's end and at receipts. Once the ledger has grown, it does not. */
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

// Tells what lost entries left behind from what was forged or edited. Both are damage, but the cause differs.

import { historySize, readStoredEntry } from "../../history/lines.ts";
import { type IndexRange, readRecordRows, type StoredRecord } from "../../history/storage.ts";
import { askLog } from "../../log/client.ts";
import { checkLine } from "../../proof/check.ts";
import type { Check } from "./check.ts";
import { readSignedRestarts } from "./restarts.ts";

const RECORDS_AT_ONCE = 100;

export const NO_ENTRY = "The ledger has no entry for it.";

/** The signed entries at the end that the ledger lacks, even where later writes took their indexes. */
async function findCut({ workspace, pin }: Check): Promise<IndexRange[]> {
  const { size, takenFrom = size } = pin;
  const last = await readStoredEntry(workspace.unscoped(), size - 1);
  if (last && (await askLog(workspace, (log) => log.holds([{ index: size - 1, entry: last.entry }])))[0]) return [];
  return [{ from: Math.min(await historySize(workspace.unscoped()), takenFrom), below: size }];
}

/** Returns what says, as a clause, why the entry at an index is gone. It says nothing where none was lost. */
export async function readLosses(check: Check): Promise<(index: number, isVacant: boolean) => string | undefined> {
  check.cuts ??= [
    ...(await readSignedRestarts(check.workspace)).map(({ index, lost }) => ({ from: index, below: index + lost })),
    ...(await findCut(check)),
  ];
  const { cuts, pin } = check;
  return (index, isVacant) => {
    const cut = cuts.find(({ from, below }) => index >= from && index < below);
    if (cut) return `the end of the ledger was cut off from index ${cut.from}`;
    return isVacant && index >= 0 && index < pin.size ? `entry ${index} was deleted` : undefined;
  };
}

/** A forgery can stand where an entry was lost, so a record must give its own hash, and be of a task that the log saw there. */
async function isPlausible({ workspace, pin }: Check, records: StoredRecord[]): Promise<boolean[]> {
  const indexes = records.map(({ log_index }) => log_index);
  const spans = await askLog(workspace, (log) =>
    log.tasksAround(Math.min(...indexes), Math.max(...indexes), Number.MAX_SAFE_INTEGER),
  );
  const spanOf = new Map(spans.map((span) => [span.task_id, span]));
  const verdicts = records.map(async ({ log_index, content, ...record }) => {
    const span = spanOf.get(record.task_id);
    // A restart gives up what the log knew of the entries that were lost.
    const wasSeen = pin.adoptedBelow > 0 || (!!span && span.first_index < log_index && log_index <= span.last_index);
    const findings = await checkLine({ entry: { ...record, v: 1, kind: "thought" }, content, detail: null });
    return wasSeen && findings.content !== "changed";
  });
  return Promise.all(verdicts);
}

/** For records that have no entry: the fault of each whose entry was lost, by index. The others are forged. */
export async function explainRecords(check: Check, indexes: number[]): Promise<Map<number, string>> {
  const faults = new Map<number, string>();
  if (indexes.length === 0) return faults;
  const lossAt = await readLosses(check);
  for (const rest = indexes.filter((index) => lossAt(index, true)); rest.length > 0; ) {
    const records = await readRecordRows(check.workspace.unscoped(), rest.splice(0, RECORDS_AT_ONCE));
    const plausible = records.length === 0 ? [] : await isPlausible(check, records);
    for (const { log_index, isVacant } of records.filter((_, position) => plausible[position])) {
      const loss = lossAt(log_index, Boolean(isVacant));
      if (loss) faults.set(log_index, `It cannot be checked: ${loss}, which left no entry for it.`);
    }
  }
  return faults;
}

// Reports what the check of a page of lines found, and sorts the lines for the checks that follow.

import type { Entry } from "../../model/registry.ts";
import { isChange } from "../../model/registry.ts";
import type { CheckedLine } from "./check.ts";
import type { Report } from "./report.ts";

export interface IndexedEntry {
  index: number;
  entry: Partial<Entry>;
}

export interface PageFindings {
  /** The entries that are folded into some state, for the checks of its row. */
  changes: IndexedEntry[];
  /** The entries that are what the log signed, for the rules to judge. */
  signed: IndexedEntry[];
  sessionIds: string[];
  /** Where the ledger and the log differ. */
  diverged: number[];
  /** Those of them where the ledger has no entry. */
  missing: number[];
}

function reportLine(
  report: Report,
  { index, entry, taskId, record, isRedacted, fault, recordFault }: CheckedLine,
): void {
  if (fault) report.problem({ index, task_id: taskId, message: `Ledger entry ${index} ${fault}.` });
  if (entry.kind === "transcript") report.totals.unchecked_transcript_parts++;
  const isOwnRecord = entry.kind === "thought" && record?.id === entry.id;
  if (record) {
    const task_id = (isOwnRecord && taskId) || record.task_id;
    report.record({ id: record.id, index, task_id, redacted: isRedacted, fault: recordFault });
  }
  if (entry.kind === "thought" && !isOwnRecord) {
    const message = `Record ${entry.id} of task ${taskId} is missing from its place at index ${index}.`;
    report.problem({ index, task_id: taskId, record_id: entry.id, message });
  }
}

/** `lines` are what was found at `indexes`, in their order. */
export function reportLines(report: Report, indexes: number[], lines: CheckedLine[]): PageFindings {
  const present = new Set<number>();
  for (const line of lines) {
    const { index } = line;
    // Only a table that has lost its key can hold two. Readers might be served either.
    if (present.has(index)) report.problem({ index, message: `The database has more than one row at index ${index}.` });
    else reportLine(report, line);
    present.add(index);
  }
  const missing = indexes.filter((index) => !present.has(index));
  const standIns = lines.flatMap(({ index, origin }) => (origin === "stand-in" ? index : []));
  const reportSpan = (span: number[], message: string): void => {
    if (span[0] !== undefined) report.problem({ index: span[0], message });
  };
  reportSpan(
    missing,
    missing.length === 1
      ? `Ledger entry ${missing[0]} is missing.`
      : `${missing.length} ledger entries are missing, from ${missing[0]} to ${missing.at(-1)}.`,
  );
  reportSpan(
    standIns,
    `Signed entries were lost or moved: ${standIns.length} from index ${standIns[0]} to ${standIns.at(-1)}. Other writes of this service stand in their place.`,
  );
  const unsigned = lines.flatMap(({ index, origin }) => (origin === "signed" ? [] : index));
  return {
    changes: lines.filter(({ entry }) => isChange(entry)),
    signed: lines.filter(({ origin }) => origin === "signed"),
    sessionIds: [...new Set(lines.flatMap(({ entry }) => (entry.kind === "thought" && entry.session_id) || []))],
    diverged: [...missing, ...unsigned].sort((left, right) => left - right),
    missing,
  };
}

// Checks that hold between an entry and the rest of the database.

import type { Problem } from "../../../schema/log.ts";
import type { IndexRange } from "../../history/storage.ts";
import { findMisfiled, findStrayRecords, findWithText } from "../../history/storage.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readSessionTrees } from "../../sessions/queries.ts";
import type { Check } from "./check.ts";
import { explainRecords, NO_ENTRY, readLosses } from "./leftovers.ts";
import type { IndexedEntry } from "./page-findings.ts";
import { findStrayRows } from "./rows.ts";

export async function checkLookupColumns({ workspace, report }: Check, changes: IndexedEntry[]): Promise<void> {
  for (const index of await findMisfiled(
    workspace,
    changes.map(({ index }) => index),
  ))
    report.problem({ index, message: `The lookup columns of ledger entry ${index} do not match it.` });
}

export async function checkStrayRecords(check: Check, range: IndexRange): Promise<void> {
  const strays = await findStrayRecords(check.workspace, range, check.pin.taskId);
  const explained = await explainRecords(
    check,
    strays.map(({ index }) => index),
  );
  for (const stray of strays) check.report.record({ ...stray, fault: explained.get(stray.index) ?? NO_ENTRY });
}

export async function checkStrayRows(check: Check, range: IndexRange): Promise<void> {
  for (const { index, task_id, message } of await findStrayRows(check.workspace, range)) {
    const loss = (await readLosses(check))(index, false);
    check.report.problem({ index, task_id, message: loss ? `${message.slice(0, -1)}: ${loss}.` : message });
  }
}

export async function checkRedactions({ workspace, report }: Check, changes: IndexedEntry[]): Promise<void> {
  const targets = changes.flatMap(({ entry }) => (entry.kind === "redaction" ? (entry.index ?? []) : []));
  for (const [index, task_id] of await findWithText(workspace, targets))
    report.problem({
      index,
      task_id: task_id ?? undefined,
      message: `Ledger entry ${index} was redacted, but has text again.`,
    });
}

export async function findBrokenSeals(workspace: Workspace, entries: Partial<IndexedEntry>[]): Promise<Problem[]> {
  const seals = entries.flatMap(({ index = 0, entry }) =>
    entry?.kind === "session.sealed" ? { ...entry, index } : [],
  );
  const trees = await readSessionTrees(
    workspace,
    seals.flatMap(({ session_id }) => session_id ?? []),
  );
  const problems: Problem[] = [];
  for (const { index, session_id = "", ...seal } of seals) {
    if (!(await trees.get(session_id)?.isSealedBy(seal)))
      problems.push({ index, message: `The seal of session ${session_id} does not match its records.` });
  }
  return problems;
}

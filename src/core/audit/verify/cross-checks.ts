// Checks that hold between an entry and the rest of the database.

import type { Problem } from "../../../schema/log.ts";
import type { IndexRange } from "../../history/storage.ts";
import { findMisfiled, findStrayRecords, findWithText } from "../../history/storage.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readSessionTrees } from "../../sessions/queries.ts";
import type { Check } from "./check.ts";
import type { IndexedEntry } from "./page-findings.ts";

export async function checkLookupColumns({ workspace, report }: Check, changes: IndexedEntry[]): Promise<void> {
  for (const index of await findMisfiled(
    workspace,
    changes.map(({ index }) => index),
  ))
    report.problem({ index, message: `The lookup columns of ledger entry ${index} do not match it.` });
}

export async function checkStrayRecords({ workspace, report, pin }: Check, range: IndexRange): Promise<void> {
  for (const stray of await findStrayRecords(workspace, range, pin.taskId))
    report.record({ ...stray, fault: "The ledger has no entry for it." });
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

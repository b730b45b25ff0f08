// Checks that hold between an entry and the rest of the database.

import type { SQL } from "drizzle-orm";
import { getTableColumns, or, sql } from "drizzle-orm";
import { ledger } from "../../../schema/tables.ts";
import { LEDGER_WITH_RECORDS } from "../../ledger/read.ts";
import { among } from "../../platform/database.ts";
import { forEachRow, NOTHING_TO_READ, type Reading } from "../../platform/reading.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readSessionTrees } from "../../sessions/queries.ts";
import type { IndexedEntry } from "./entries.ts";
import type { Report } from "./report.ts";
import { MAX_STRAYS } from "./rows.ts";

/** Whoever can write to D1 can also swap a computed column for a plain one, to hide an entry from look-ups. */
export function lookupColumnsCheck(report: Report, changes: IndexedEntry[]): Reading {
  if (changes.length === 0) return NOTHING_TO_READ;
  const differs = Object.values(getTableColumns(ledger)).flatMap((column) =>
    column.generated ? sql`${column} IS NOT ${column.generated.as}` : [],
  );
  const indexes = changes.map(({ idx }) => idx);
  return forEachRow<{ index: number }>(
    sql`SELECT idx AS "index" FROM ${ledger} WHERE ${among(ledger.idx, indexes)} AND ${or(...differs)}`,
    ({ index }) => report.problem({ index, message: `The lookup columns of ledger entry ${index} do not match it.` }),
  );
}

/** Finds records, among the rows `r` in `scope`, that stand where the ledger has no entry that `isTheirs`. */
export function strayRecordsCheck(report: Report, scope: SQL, isTheirs: SQL = sql`TRUE`): Reading {
  return forEachRow<{ id: string; task_id: string; index: number }>(
    sql`SELECT id, task_id, log_index AS "index" FROM thought_records r
      WHERE ${scope} AND NOT EXISTS (SELECT 1 FROM ledger l WHERE l.idx = r.log_index AND ${isTheirs}) LIMIT ${MAX_STRAYS}`,
    (stray) => report.record({ ...stray, fault: "The ledger has no entry for it." }),
  );
}

export function redactionsCheck(report: Report, changes: IndexedEntry[]): Reading {
  const targets = changes.flatMap((entry) => (entry.kind === "redaction" ? entry.index : []));
  if (targets.length === 0) return NOTHING_TO_READ;
  return forEachRow<{ index: number; task_id: string | null }>(
    sql`SELECT l.idx AS "index", l.task_id FROM ${LEDGER_WITH_RECORDS}
      WHERE ${among(sql`l.idx`, targets)} AND (l.detail IS NOT NULL OR t.content IS NOT NULL)`,
    ({ index, task_id }) =>
      report.problem({
        index,
        task_id: task_id ?? undefined,
        message: `Ledger entry ${index} was redacted, but has text again.`,
      }),
  );
}

export async function checkSeals(workspace: Workspace, report: Report, changes: IndexedEntry[]): Promise<void> {
  const seals = changes.filter((entry) => entry.kind === "session.sealed");
  const trees = await readSessionTrees(
    workspace,
    seals.map(({ session_id }) => session_id),
  );
  for (const { idx, session_id, root, record_count } of seals) {
    const tree = trees.get(session_id);
    if (tree?.size === record_count && (await tree.root()) === root) continue;
    report.problem({ index: idx, message: `The seal of session ${session_id} does not match its records.` });
  }
}

// Checks that hold between an entry and the rest of the database.

import type { SQL } from "drizzle-orm";
import { and, getTableColumns, or, sql } from "drizzle-orm";
import { ledger } from "../../../schema/tables.ts";
import { LEDGER_WITH_RECORDS } from "../../ledger/read.ts";
import { among, select } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readSessionTrees } from "../../sessions/queries.ts";
import type { IndexedEntry } from "./entries.ts";
import type { Report } from "./report.ts";
import { MAX_STRAYS } from "./rows.ts";

/** Whoever can write to D1 can also swap a computed column for a plain one, to hide an entry from look-ups. */
export async function checkLookupColumns(workspace: Workspace, report: Report, changes: IndexedEntry[]): Promise<void> {
  if (changes.length === 0) return;
  const differs = Object.values(getTableColumns(ledger)).flatMap((column) =>
    column.generated ? sql`${column} IS NOT ${column.generated.as}` : [],
  );
  const indexes = changes.map(({ idx }) => idx);
  const wrong = await workspace.db
    .select({ index: ledger.idx })
    .from(ledger)
    .where(and(among(ledger.idx, indexes), or(...differs)));
  for (const { index } of wrong)
    report.problem({ index, message: `The lookup columns of ledger entry ${index} do not match it.` });
}

/** Finds records, among the rows `r` in `scope`, that stand where the ledger has no entry that `isTheirs`. */
export async function checkStrayRecords(
  workspace: Workspace,
  report: Report,
  scope: SQL,
  isTheirs: SQL = sql`TRUE`,
): Promise<void> {
  const strays = await select<{ id: string; task_id: string; index: number }>(
    workspace,
    sql`SELECT id, task_id, log_index AS "index" FROM thought_records r
      WHERE ${scope} AND NOT EXISTS (SELECT 1 FROM ledger l WHERE l.idx = r.log_index AND ${isTheirs}) LIMIT ${MAX_STRAYS}`,
  );
  for (const stray of strays) report.record({ ...stray, fault: "The ledger has no entry for it." });
}

export async function checkRedactions(workspace: Workspace, report: Report, changes: IndexedEntry[]): Promise<void> {
  const targets = changes.flatMap((entry) => (entry.kind === "redaction" ? entry.index : []));
  if (targets.length === 0) return;
  const restored = await select<{ index: number; task_id: string | null }>(
    workspace,
    sql`SELECT l.idx AS "index", l.task_id FROM ${LEDGER_WITH_RECORDS}
      WHERE ${among(sql`l.idx`, targets)} AND (l.detail IS NOT NULL OR t.content IS NOT NULL)`,
  );
  for (const { index, task_id } of restored) {
    report.problem({
      index,
      task_id: task_id ?? undefined,
      message: `Ledger entry ${index} was redacted, but has text again.`,
    });
  }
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

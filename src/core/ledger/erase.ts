import { eq, sql } from "drizzle-orm";
import { ledger, thoughtRecords } from "../../schema/tables.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Plan } from "./plan.ts";

export function findRedaction(
  workspace: Workspace,
  index: number,
): Promise<{ idx: number; entry: string } | undefined> {
  return workspace.db
    .select({ idx: ledger.idx, entry: ledger.entry })
    .from(ledger)
    .where(eq(ledger.redacts, index))
    .get();
}

/** What erases the text of entry `index`, to commit with its redaction entry. Undefined if that was done already. */
export async function planErasure(workspace: Workspace, index: number): Promise<Omit<Plan, "drafts"> | undefined> {
  if (await findRedaction(workspace, index)) return undefined;
  const db = workspace.db;
  return {
    usesReserve: true,
    guards: [sql`EXISTS (SELECT 1 FROM ${ledger} WHERE redacts = ${index})`],
    rows: [
      db.update(ledger).set({ detail: null }).where(eq(ledger.idx, index)),
      db.update(thoughtRecords).set({ content: null }).where(eq(thoughtRecords.log_index, index)),
    ],
  };
}

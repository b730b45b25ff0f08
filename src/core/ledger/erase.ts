import type { SQLWrapper } from "drizzle-orm";
import { ledger, thoughtRecords } from "../../schema/tables.ts";
import { readRedactions } from "../history/lines.ts";
import { isRedacted } from "../history/sql.ts";
import { among } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Plan } from "./plan.ts";

export function eraseText({ db }: Workspace, indexes: number[]): SQLWrapper[] {
  return [
    db.update(ledger).set({ detail: null }).where(among(ledger.idx, indexes)),
    db.update(thoughtRecords).set({ content: null }).where(among(thoughtRecords.log_index, indexes)),
  ];
}

/** What erases the text of entry `index`, to commit with its redaction entry. Undefined if that was done already. */
export async function planErasure(workspace: Workspace, index: number): Promise<Omit<Plan, "drafts"> | undefined> {
  if ((await readRedactions(workspace, [index])).length > 0) return undefined;
  return { usesReserve: true, guards: [isRedacted(index)], rows: eraseText(workspace, [index]) };
}

import { eq, sql } from "drizzle-orm";
import { ledger, thoughtRecords } from "../../schema/tables.ts";
import { database } from "../database.ts";
import type { Env } from "../env.ts";
import type { Plan } from "./write-once.ts";

export function findRedaction(env: Env, index: number): Promise<{ idx: number; entry: string } | undefined> {
  return database(env)
    .select({ idx: ledger.idx, entry: ledger.entry })
    .from(ledger)
    .where(eq(ledger.redacts, index))
    .get();
}

/** What erases the text of entry `index`, to commit with its redaction entry. Undefined if that was done already. */
export async function planErasure(env: Env, index: number): Promise<Omit<Plan, "draft"> | undefined> {
  if (await findRedaction(env, index)) return undefined;
  const db = database(env);
  return {
    staleIf: [sql`EXISTS (SELECT 1 FROM ${ledger} WHERE redacts = ${index})`],
    rows: [
      db.update(ledger).set({ detail: null }).where(eq(ledger.idx, index)),
      db.update(thoughtRecords).set({ content: null }).where(eq(thoughtRecords.log_index, index)),
    ],
  };
}

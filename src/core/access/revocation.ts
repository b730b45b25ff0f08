import type { SQL, SQLWrapper } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { tokens } from "../../schema/tables.ts";

/** SQL for the time of the entry that revoked the token `name`, if there is one. */
export function revocationEntryTime(name: SQLWrapper | string): SQL<string | null> {
  return sql`(SELECT coalesce(later.entry ->> 'at', '') FROM ledger later WHERE later.subject = ${name} AND later.kind = 'token.revoked')`;
}

/** The same for the row `tokens`. Either the entry or the row ends a token, so that losing one of them revives none. */
export function revokedAt(name: SQLWrapper): SQL<string | null> {
  return sql`coalesce(${revocationEntryTime(name)}, ${tokens.revoked_at})`;
}

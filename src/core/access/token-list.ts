// Lists tokens as D1 has them, damaged ones too. Nothing here may let anybody in: see accounts.ts.

import { getTableColumns, type SQL, sql } from "drizzle-orm";
import type { TokenInfo } from "../../schema/access.ts";
import { type TokenRow, tokens } from "../../schema/tables.ts";
import { parseEntry } from "../history/lines.ts";
import { revocationTime, storedAt } from "../history/sql.ts";
import { invitationEnd } from "../model/kinds/tokens.ts";
import type { EntryOf } from "../model/registry.ts";
import { withoutEmpty } from "../operation/brief.ts";
import type { Workspace } from "../platform/workspace.ts";

const FIRST_ENTRY = storedAt(sql`tokens.log_index`);

/** `made` is the entry that made it, which alone has its projects. */
export type ListedToken = TokenRow & { made: Partial<EntryOf<"token.created">> };

/** By the entry, so that no edit of a row lets a token outlive its owner. */
export function isOwnedBy(name: string): SQL {
  return sql`${FIRST_ENTRY} ->> 'owner' = ${name}`;
}

export async function listTokens(workspace: Workspace, where?: SQL): Promise<ListedToken[]> {
  const revoked_at = sql<string | null>`coalesce(${revocationTime(sql`${FIRST_ENTRY} ->> 'name'`)}, tokens.revoked_at)`;
  const rows = await workspace
    .unscoped()
    .db.select({ ...getTableColumns(tokens), revoked_at, entry: FIRST_ENTRY })
    .from(tokens)
    .where(where)
    .orderBy(tokens.log_index);
  return rows.map(({ entry, ...row }) => ({ ...row, made: parseEntry(entry ?? "") as ListedToken["made"] }));
}

export function describeToken(token: ListedToken): TokenInfo {
  const { name, role, created_at, expires_at, revoked_at, holder, owner, invited_at, renewed_at, made } = token;
  return {
    ...{ name, role, created_at, expires_at, revoked_at, created_by: made.actor ?? "" },
    ...withoutEmpty({
      ...{ projects: made.projects, holder, owner, renewed_at, identity: made.identity },
      issuer: holder === "person" ? token.issuer : null,
      invite_expires_at: Date.parse(invited_at ?? "") ? invitationEnd(invited_at as string) : null,
    }),
  };
}

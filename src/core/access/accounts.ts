// Reads tokens from their entries. A row only says where to look, so write access to D1 makes no token and binds nobody.

import type { SQL } from "drizzle-orm";
import { readTokenEntries, type StoredChange } from "../history/changes.ts";
import { parseEntry } from "../history/lines.ts";
import { askLog } from "../log/client.ts";
import type { ScopedToken } from "../model/facts.ts";
import { type Entry, type EntryOf, fold } from "../model/registry.ts";
import { hasMac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";

export interface Account extends ScopedToken {
  made: EntryOf<"token.created">;
  /** Every `token_hash` that it has had, the current one last. */
  hashes: string[];
}

/** An entry from before a key change has a MAC that can no longer be checked. The log vouches for it instead. */
async function findForged(workspace: Workspace, stored: StoredChange[]): Promise<Set<string>> {
  const keys = await workspace.keys();
  const doubtful: StoredChange[] = [];
  for (const each of stored) if (!(await hasMac(keys, "ledger", each.entry, each.mac))) doubtful.push(each);
  if (doubtful.length === 0) return new Set();
  const isSigned = await askLog(workspace, (log) => log.holds(doubtful.map(({ index, entry }) => ({ index, entry }))));
  return new Set(doubtful.flatMap(({ key }, position) => (isSigned[position] ? [] : key)));
}

function toAccount(stored: (StoredChange & { revoked_at: string | null })[]): Account | undefined {
  const entries = stored.map(({ entry }) => parseEntry(entry) as Entry);
  const [made] = entries;
  if (made?.kind !== "token.created") return undefined;
  const token = stored.reduce<ScopedToken | undefined>(
    (state, { index }, position) => fold(state, entries[position] as Entry, { index }),
    undefined,
  ) as ScopedToken;
  return {
    ...token,
    // A token is revoked if its entries or its row say so. Deleting only one of the two does not bring it back.
    revoked_at: token.revoke_index === null ? (stored[0]?.revoked_at ?? null) : (token.revoked_at ?? ""),
    projects: made.projects,
    made,
    hashes: entries.flatMap((entry) => ("token_hash" in entry ? entry.token_hash : [])),
  };
}

/** The tokens whose rows `isWanted` holds for, without any that has a forged entry. The caller must check that the entries agree. */
export async function readAccounts(workspace: Workspace, isWanted: SQL): Promise<Account[]> {
  const stored = await readTokenEntries(workspace.unscoped(), isWanted);
  const tokens = [...Map.groupBy(stored, ({ key }) => key).values()];
  // The first entry gives a token's powers, and the last how it is proved. A revocation needs no proof.
  const decisive = tokens.flatMap((own) => {
    const granting = own.filter(({ entry }) => parseEntry(entry).kind !== "token.revoked");
    return [...new Set([...granting.slice(0, 1), ...granting.slice(-1)])];
  });
  const forged = await findForged(workspace, decisive);
  return tokens.flatMap((own) => toAccount(own) ?? []).filter(({ name }) => !forged.has(name));
}

/** Why nobody can act as the token any more, if that is so. */
export function endOf({ revoked_at, expires_at }: Pick<Account, "revoked_at" | "expires_at">): string | undefined {
  if (revoked_at !== null) return "was revoked";
  return expires_at !== null && Date.parse(expires_at) <= Date.now() ? `expired at ${expires_at}` : undefined;
}

// Reads tokens from their entries. A row only says where to look, so write access to D1 makes no token and binds nobody.

import { eq, type SQL } from "drizzle-orm";
import { tokens } from "../../schema/tables.ts";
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

type TokenEntry = StoredChange & { revoked_at: string | null };

const isRevocation = ({ entry }: TokenEntry): boolean => parseEntry(entry).kind === "token.revoked";

/** The first entry gives a token's powers, and the last how it is proved. A copy has a right MAC too, and is passed over. */
function decisiveOf(own: TokenEntry[]): TokenEntry[] {
  const granting = new Map(
    own
      .filter((each) => !isRevocation(each))
      .toReversed()
      .map((each) => [each.entry, each]),
  );
  const [first, ...later] = [...granting.values()].sort((left, right) => left.index - right.index);
  return first ? [first, ...later.slice(-1)] : [];
}

/** Only what was checked is folded, and a revocation, which needs no proof. */
function toAccount(own: TokenEntry[]): Account | undefined {
  const decisive = decisiveOf(own);
  const made = parseEntry(decisive[0]?.entry ?? "") as Entry;
  if (made.kind !== "token.created") return undefined;
  // Whoever can write to D1 can also change how its entries are filed.
  if (decisive.some(({ entry }) => (parseEntry(entry) as { name?: string }).name !== made.name)) return undefined;
  const token = [...decisive, ...own.filter(isRevocation)].reduce<ScopedToken | undefined>(
    (state, { index, entry }) => fold(state, parseEntry(entry) as Entry, { index }),
    undefined,
  ) as ScopedToken;
  return {
    ...token,
    // A token is revoked if its entries or its row say so. Deleting only one of the two does not bring it back.
    revoked_at: token.revoke_index === null ? (own[0]?.revoked_at ?? null) : (token.revoked_at ?? ""),
    projects: made.projects,
    made,
    hashes: own
      .map(({ entry }) => parseEntry(entry) as Entry)
      .flatMap((entry) => ("token_hash" in entry ? entry.token_hash : [])),
  };
}

/** The tokens whose rows `isWanted` holds for, without any that rests on a forged entry. The caller must check that the entries agree. */
export async function readAccounts(workspace: Workspace, isWanted: SQL): Promise<Account[]> {
  const filed = [...Map.groupBy(await readTokenEntries(workspace.unscoped(), isWanted), ({ key }) => key)];
  const forged = await findForged(
    workspace,
    filed.flatMap(([, own]) => decisiveOf(own)),
  );
  // By the key that it is filed under, since a forged entry can give any name.
  return filed.flatMap(([key, own]) => (forged.has(key) ? [] : (toAccount(own) ?? [])));
}

export async function findAccount(workspace: Workspace, name: string): Promise<Account | undefined> {
  return (await readAccounts(workspace, eq(tokens.name, name))).find((account) => account.name === name);
}

/** Why nobody can act as the token any more, if that is so. */
export function endOf({ revoked_at, expires_at }: Pick<Account, "revoked_at" | "expires_at">): string | undefined {
  if (revoked_at !== null) return "was revoked";
  return expires_at !== null && Date.parse(expires_at) <= Date.now() ? `expired at ${expires_at}` : undefined;
}

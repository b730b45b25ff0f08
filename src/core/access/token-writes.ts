// Plans the making, rotating and revoking of tokens.

import { eq, exists, isNotNull, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import type { CreateToken } from "../../schema/access.ts";
import { type TokenRow, tokens } from "../../schema/tables.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { foldChanges } from "../history/changes.ts";
import { revocationIndex, revocationTime } from "../history/sql.ts";
import { type Author, type Planned, planEntry } from "../ledger/plan.ts";
import { findRow } from "../ledger/rows.ts";
import { enforce } from "../model/breach.ts";
import { Failure, invalidField } from "../model/failure.ts";
import { needsAdminOrOwner } from "../model/ownership.ts";
import { ADMIN_ACTOR, hasRole } from "../model/roles.ts";
import { toUtc } from "../model/time.ts";
import { among } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { type Account, endOf, findAccount } from "./accounts.ts";
import { toJobIdentity } from "./jobs.ts";
import { isOwnedBy, listTokens } from "./token-list.ts";

/** A guard for a plan that was judged on a token that was not revoked. */
export function tokenChanged({ name, token_hash }: TokenRow): SQL {
  return sql`NOT EXISTS (SELECT 1 FROM tokens WHERE name = ${name} AND token_hash = ${token_hash} AND revoked_at IS NULL)`;
}

export async function isNameTaken(workspace: Workspace, name: string): Promise<boolean> {
  return name.toLowerCase() === ADMIN_ACTOR || (await findRow(workspace.unscoped(), "token", name)) !== undefined;
}

async function readOwner(workspace: Workspace, name: string): Promise<Account | undefined> {
  const [owner, owned] = await Promise.all([findAccount(workspace, name), listTokens(workspace, isOwnedBy(name))]);
  if (owned.filter((token) => !endOf(token)).length >= LIMITS.ownedTokens)
    throw new Failure(
      "ERR_TOO_LARGE",
      `${name} owns ${LIMITS.ownedTokens} tokens, which is the limit. Revoke one first.`,
    );
  return owner;
}

/** Unless they say otherwise, a person makes an agent's or an auditor's token for themselves. */
function ownerFor({ principal }: Author, { owner, invite, identity, role }: CreateToken): string | undefined {
  if (owner !== undefined) return owner ?? undefined;
  const isOwnable = !invite && !identity && !hasRole({ role }, "lead");
  return principal.isPerson && (isOwnable || !hasRole(principal, "admin")) ? principal.actor : undefined;
}

export async function planToken(author: Author, input: CreateToken, token_hash: string): Promise<Planned<unknown>> {
  const { name, role } = input;
  const workspace = author.workspace.unscoped();
  const ownerName = ownerFor(author, input);
  const owner = ownerName === undefined ? undefined : await readOwner(workspace, ownerName);
  const expires_at = input.expires_at === undefined ? (owner?.expires_at ?? null) : toUtc(input.expires_at);
  if (expires_at !== null && Date.parse(expires_at) <= Date.now()) throw invalidField("expires_at", "is in the past");
  return planEntry({ ...author, workspace }, await findRow(workspace, "token", name), {
    fields: {
      kind: "token.created",
      ...{ name, role, token_hash, expires_at },
      projects: input.projects ? [...new Set(input.projects)] : owner?.projects,
      owner: ownerName,
      invite: input.invite || undefined,
      identity: input.identity && toJobIdentity(workspace, input.identity),
    },
    facts: { owner },
    guards: [
      exists(workspace.db.select().from(tokens).where(eq(tokens.name, name))),
      ...(owner ? [tokenChanged(owner)] : []),
    ],
  });
}

/** Revokes a token and all that it owns in one commit. Undefined if they all are revoked already. */
export async function planRevocation(sender: Author, name: string): Promise<Planned<undefined> | undefined> {
  const author = { ...sender, workspace: sender.workspace.unscoped() };
  const [token, owned] = await Promise.all([
    foldChanges(author.workspace, "token", name),
    listTokens(author.workspace, isOwnedBy(name)),
  ]);
  enforce(needsAdminOrOwner(author.principal, token, "Revoking a token"));
  const plans = token?.revoked_at ? [] : [await planEntry(author, token, { fields: { kind: "token.revoked", name } })];
  // A token that has ended needs no entry, and there can be any number of those.
  for (const { made, ...row } of owned.filter((each) => !endOf(each)))
    plans.push(
      await planEntry(
        author,
        { ...row, owner: name },
        { fields: { kind: "token.revoked", name: made.name ?? row.name } },
      ),
    );
  if (plans.length === 0) return undefined;
  const isNewlyOwned = sql`EXISTS (SELECT 1 FROM tokens WHERE ${isOwnedBy(name)} AND NOT ${among(
    tokens.log_index,
    owned.map(({ log_index }) => log_index),
  )})`;
  return {
    drafts: plans.flatMap(({ drafts }) => drafts),
    rows: plans.map(({ result: { entry } }) => markRevoked(author.workspace, entry.name, entry.at)),
    guards: [...plans.map(({ result }) => isNotNull(revocationTime(result.entry.name))), isNewlyOwned],
    // A divergence may be an intruder's work, and ending their token cannot wait for the repair.
    despite: "divergence",
    usesReserve: true,
    result: undefined,
  };
}

/** A plan's own statement would give each row the index of the commit's last entry. */
function markRevoked({ db }: Workspace, name: string, revoked_at: string): SQLWrapper {
  return db
    .update(tokens)
    .set({ revoke_index: revocationIndex(name), revoked_at })
    .where(eq(tokens.name, name));
}

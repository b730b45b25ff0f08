import { eq, sql } from "drizzle-orm";
import { tokens } from "../../schema/tables.ts";
import { revocationTime, storedAt } from "../history/sql.ts";
import { askLog } from "../log/client.ts";
import { Failure } from "../model/failure.ts";
import type { EntryOf } from "../model/registry.ts";
import type { Principal } from "../model/roles.ts";
import { ADMIN_ACTOR } from "../model/roles.ts";
import { hasMac, mac, sameSecret } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { sha256Hex } from "../proof/hash.ts";

export const TOKEN_PREFIX = "cairn_";

/** How long an isolate trusts a token without looking again. Revocation is promised within 5 seconds. */
export const TRUST_MS = 3000;
const MAX_TRUSTED = 10_000;

/** A cookie or OAuth grant holds the `fingerprint` in place of the token, and stops working when the token does. */
export interface Identity extends Principal {
  fingerprint: string;
}

export function unauthorized(cause: string): Failure {
  return new Failure("ERR_UNAUTHORIZED", `${cause} Send a Cairn token as "Authorization: Bearer <token>".`);
}

/** Undefined where the credential is no good. A fault in checking it still throws. */
export function unlessUnauthorized<Found>(identifying: Promise<Found>): Promise<Found | undefined> {
  return identifying.catch((error: unknown) => {
    if (error instanceof Failure && error.code === "ERR_UNAUTHORIZED") return undefined;
    throw error;
  });
}

/** SQL for the entry that made the token in the row `tokens`. */
export const TOKEN_ENTRY = storedAt(sql`tokens.log_index`);

/** A token is revoked if its entries or its row say so. Deleting only one of the two does not bring it back. */
export const REVOKED_AT = sql<
  string | null
>`coalesce(${revocationTime(sql`${TOKEN_ENTRY} ->> 'name'`)}, tokens.revoked_at)`;

/** Takes name and role from the token's entry, not its row, so that write access to D1 mints no token. */
async function lookUp(workspace: Workspace, tokenHash: string): Promise<{ identity: Identity; expires: number }> {
  const [row] = await workspace.db
    .select({
      index: tokens.log_index,
      entry: sql<string>`coalesce(${TOKEN_ENTRY}, '{}')`,
      mac: storedAt<string>(sql`tokens.log_index`, "mac"),
      revoked_at: REVOKED_AT,
    })
    .from(tokens)
    .where(eq(tokens.token_hash, tokenHash));
  const entry = row && (JSON.parse(row.entry) as EntryOf<"token.created">);
  if (!row || entry?.kind !== "token.created" || entry.token_hash !== tokenHash) {
    throw unauthorized("The token is unknown.");
  }
  // An entry from before a key change has a MAC that can no longer be checked. The log vouches for it instead.
  const authentic =
    (await hasMac(await workspace.keys(), "ledger", row.entry, row.mac)) ||
    (await askLog(workspace, (log) => log.holds([{ index: row.index, entry: row.entry }])))[0];
  if (!authentic) throw unauthorized("The token is unknown.");
  if (row.revoked_at !== null) throw unauthorized("The token was revoked.");
  const expires = entry.expires_at === null ? Number.POSITIVE_INFINITY : Date.parse(entry.expires_at);
  if (expires <= Date.now()) throw unauthorized(`The token expired at ${entry.expires_at}.`);
  return {
    identity: { actor: entry.name, role: entry.role, projects: entry.projects, fingerprint: tokenHash },
    expires,
  };
}

function trustedIdentity({ caches }: Workspace, tokenHash: string): Identity | undefined {
  const known = caches.trustedTokens.get(tokenHash);
  return known && known.until > Date.now() ? { ...known.principal, fingerprint: tokenHash } : undefined;
}

async function namedIdentity(workspace: Workspace, tokenHash: string): Promise<Identity> {
  const now = Date.now();
  const { identity, expires } = await lookUp(workspace, tokenHash);
  const trusted = workspace.caches.trustedTokens;
  if (trusted.size >= MAX_TRUSTED) trusted.clear();
  trusted.set(tokenHash, { principal: identity, until: Math.min(now + TRUST_MS, expires) });
  return identity;
}

/** Keyed, because a person may have chosen the admin token, and its bare hash could be guessed at. */
export async function adminIdentity(workspace: Workspace): Promise<Identity> {
  const fingerprint = await mac(await workspace.keys(), "admin", workspace.settings.secret("CAIRN_ADMIN_TOKEN"));
  return { actor: ADMIN_ACTOR, role: "admin", fingerprint };
}

export async function identifyToken(workspace: Workspace, token: string): Promise<Identity> {
  const tokenHash = await sha256Hex(token);
  const known = trustedIdentity(workspace, tokenHash);
  if (known) return known;
  if (sameSecret(tokenHash, await sha256Hex(workspace.settings.secret("CAIRN_ADMIN_TOKEN"))))
    return adminIdentity(workspace);
  if (!token.startsWith(TOKEN_PREFIX)) throw unauthorized("The token is unknown.");
  return namedIdentity(workspace, tokenHash);
}

/** Only for a fingerprint that came back under our own signature: a token's hash is no secret. */
export async function identifyFingerprint(workspace: Workspace, fingerprint: string): Promise<Identity> {
  const admin = await adminIdentity(workspace);
  return sameSecret(fingerprint, admin.fingerprint)
    ? admin
    : (trustedIdentity(workspace, fingerprint) ?? namedIdentity(workspace, fingerprint));
}

import { eq } from "drizzle-orm";
import { tokens } from "../../schema/tables.ts";
import { Failure } from "../model/failure.ts";
import type { Principal } from "../model/roles.ts";
import { ADMIN_ACTOR } from "../model/roles.ts";
import { mac, sameSecret } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { sha256Hex } from "../proof/hash.ts";
import { type Account, endOf, findAccount, readAccounts } from "./accounts.ts";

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

export function identityOf({ name, role, projects, holder, token_hash }: Account): Identity {
  return { actor: name, role, projects, fingerprint: token_hash, ...(holder === "person" && { isPerson: true }) };
}

/** Revoking a person revokes their tokens too, but finds them by rows, which may have been edited. */
async function requireOwner(workspace: Workspace, { owner }: Account): Promise<void> {
  if (owner === null) return;
  const person = await findAccount(workspace, owner);
  const end = person ? endOf(person) : "is unknown";
  if (end) throw unauthorized(`The token's owner, ${owner}, ${end}.`);
}

/** Remembers for a moment what `lookUp` found for a credential with this hash. */
export async function briefly(
  workspace: Workspace,
  hash: string,
  lookUp: () => Promise<{ account: Account; expires?: number }>,
): Promise<Identity> {
  const [now, trusted] = [Date.now(), workspace.caches.trustedTokens];
  const known = trusted.get(hash);
  if (known && known.until > now) return known.identity;
  const { account, expires = Number.POSITIVE_INFINITY } = await lookUp();
  const end = endOf(account);
  if (end) throw unauthorized(`The token ${end}.`);
  await requireOwner(workspace, account);
  if (trusted.size >= MAX_TRUSTED) trusted.clear();
  const identity = identityOf(account);
  const lastsUntil = account.expires_at === null ? expires : Math.min(expires, Date.parse(account.expires_at));
  trusted.set(hash, { identity, until: Math.min(now + TRUST_MS, lastsUntil) });
  return identity;
}

function namedIdentity(workspace: Workspace, tokenHash: string): Promise<Identity> {
  return briefly(workspace, tokenHash, async () => {
    const [account] = await readAccounts(workspace, eq(tokens.token_hash, tokenHash));
    if (account?.token_hash !== tokenHash) throw unauthorized("The token is unknown.");
    return { account };
  });
}

/** Keyed, because a person may have chosen the admin token, and its bare hash could be guessed at. */
export async function adminIdentity(workspace: Workspace): Promise<Identity> {
  const fingerprint = await mac(await workspace.keys(), "admin", workspace.settings.secret("CAIRN_ADMIN_TOKEN"));
  return { actor: ADMIN_ACTOR, role: "admin", fingerprint };
}

export async function identifyToken(workspace: Workspace, token: string): Promise<Identity> {
  const tokenHash = await sha256Hex(token);
  if (sameSecret(tokenHash, await sha256Hex(workspace.settings.secret("CAIRN_ADMIN_TOKEN"))))
    return adminIdentity(workspace);
  if (!token.startsWith(TOKEN_PREFIX)) throw unauthorized("The token is unknown.");
  return namedIdentity(workspace, tokenHash);
}

/** Only for a fingerprint that came back under our own signature: a token's hash is no secret. */
export async function identifyFingerprint(workspace: Workspace, fingerprint: string): Promise<Identity> {
  const admin = await adminIdentity(workspace);
  return sameSecret(fingerprint, admin.fingerprint) ? admin : namedIdentity(workspace, fingerprint);
}

import { eq, sql } from "drizzle-orm";
import type { EntryOf } from "../../schema/entries.ts";
import { ledger, tokens } from "../../schema/tables.ts";
import { database } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure } from "../errors.ts";
import { hasMac, keysOf, mac, sameSecret } from "../keys.ts";
import { askLog } from "../log/client.ts";
import { sha256Hex } from "../proof/hash.ts";
import { secret } from "../settings.ts";
import { ADMIN_ACTOR, type Principal } from "./principal.ts";

export const TOKEN_PREFIX = "cairn_";

/** How long an isolate trusts a token without looking again. Revocation is promised within 5 seconds. */
const TRUST_MS = 3000;
const MAX_TRUSTED = 10_000;

/** `fingerprint` lets a cookie or an OAuth grant point at the token, and die with it, without holding it. */
export interface Identity extends Principal {
  fingerprint: string;
}

const trusted = new Map<string, { identity: Identity; until: number }>();

export function forgetTrustedTokens(): void {
  trusted.clear();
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

/** Takes name and role from the token's entry, not its row, so that write access to D1 mints no token. */
async function lookUp(env: Env, tokenHash: string): Promise<{ identity: Identity; expires: number }> {
  const [row] = await database(env)
    .select({
      index: ledger.idx,
      entry: ledger.entry,
      mac: ledger.mac,
      revoked: sql<number>`EXISTS (SELECT 1 FROM ledger later WHERE later.subject = ${ledger.subject} AND later.kind = 'token.revoked')`,
    })
    .from(tokens)
    .innerJoin(ledger, eq(ledger.idx, tokens.log_index))
    .where(eq(tokens.token_hash, tokenHash));
  const entry = row && (JSON.parse(row.entry) as EntryOf<"token.created">);
  if (!row || entry?.kind !== "token.created" || entry.token_hash !== tokenHash) {
    throw unauthorized("The token is unknown.");
  }
  // An entry from before a key change has a MAC that can no longer be checked. The log vouches for it instead.
  const authentic =
    (await hasMac(await keysOf(env), "ledger", row.entry, row.mac)) ||
    (await askLog(env, (log) => log.holds([{ index: row.index, entry: row.entry }])))[0];
  if (!authentic) throw unauthorized("The token is unknown.");
  if (row.revoked) throw unauthorized("The token was revoked.");
  const expires = entry.expires_at === null ? Number.POSITIVE_INFINITY : Date.parse(entry.expires_at);
  if (expires <= Date.now()) throw unauthorized(`The token expired at ${entry.expires_at}.`);
  return { identity: { actor: entry.name, role: entry.role, fingerprint: tokenHash }, expires };
}

function trustedIdentity(tokenHash: string): Identity | undefined {
  const known = trusted.get(tokenHash);
  return known && known.until > Date.now() ? known.identity : undefined;
}

async function namedIdentity(env: Env, tokenHash: string): Promise<Identity> {
  const now = Date.now();
  const { identity, expires } = await lookUp(env, tokenHash);
  if (trusted.size >= MAX_TRUSTED) trusted.clear();
  trusted.set(tokenHash, { identity, until: Math.min(now + TRUST_MS, expires) });
  return identity;
}

/** Keyed, because a person may have chosen the admin token, and its bare hash could be guessed at. */
async function adminIdentity(env: Env): Promise<Identity> {
  const fingerprint = await mac(await keysOf(env), "admin", secret(env, "CAIRN_ADMIN_TOKEN"));
  return { actor: ADMIN_ACTOR, role: "admin", fingerprint };
}

export async function identifyToken(env: Env, token: string): Promise<Identity> {
  const tokenHash = await sha256Hex(token);
  const known = trustedIdentity(tokenHash);
  if (known) return known;
  if (sameSecret(tokenHash, await sha256Hex(secret(env, "CAIRN_ADMIN_TOKEN")))) return adminIdentity(env);
  if (!token.startsWith(TOKEN_PREFIX)) throw unauthorized("The token is unknown.");
  return namedIdentity(env, tokenHash);
}

/** Only for a fingerprint that came back under our own signature: a token's hash is no secret. */
export async function identifyFingerprint(env: Env, fingerprint: string): Promise<Identity> {
  const admin = await adminIdentity(env);
  return sameSecret(fingerprint, admin.fingerprint)
    ? admin
    : (trustedIdentity(fingerprint) ?? namedIdentity(env, fingerprint));
}

// A grant lends a token's identity to an OAuth client or a browser, without handing over the token.

import type { Role } from "../../schema/vocabulary.ts";
import type { Principal } from "../model/roles.ts";
import { hasRole } from "../model/roles.ts";
import { openValue, signValue } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { randomHex } from "../proof/hash.ts";
import { type Identity, identifyFingerprint, unauthorized } from "./authenticate.ts";
import { addGrants, grantIdOf, isGrantActive, type NewGrant } from "./grant-rows.ts";
import { adoptRecords } from "./oauth-records.ts";

export const SIGN_IN_SECONDS = 12 * 60 * 60;

const ENDED = "The sign-in has ended.";

interface Grant {
  fingerprint: string;
  role: Role;
}

interface Cookie extends Grant {
  expires: number;
  /** Gives each sign-in its own id. A cookie of release 1.0 has none, and gets its row when it is first seen. */
  nonce?: string;
}

export function cappedRole(principal: Principal, wanted: Role): Role {
  return hasRole(principal, wanted) ? wanted : principal.role;
}

/** Looks the token up each time, so the grant dies with it. */
async function principalOf(workspace: Workspace, grant: Grant): Promise<Identity> {
  const identity = await identifyFingerprint(workspace, grant.fingerprint);
  return { ...identity, role: cappedRole(identity, grant.role) };
}

/** `adopt` gives a row to a grant of release 1.0, if this is one. */
async function requireActive(workspace: Workspace, id: string, adopt?: () => Promise<void>): Promise<void> {
  if (await isGrantActive(workspace, id)) return;
  await adopt?.();
  if (!adopt || !(await isGrantActive(workspace, id))) throw unauthorized(ENDED);
}

function browserRow(id: string, { actor, role }: Principal, expires: number): NewGrant {
  const created_at = new Date(expires - SIGN_IN_SECONDS * 1000).toISOString();
  return { id, kind: "browser", actor, role, created_at, expires_at: new Date(expires).toISOString() };
}

export async function issueCookie(workspace: Workspace, identity: Identity): Promise<string> {
  const { fingerprint, role } = identity;
  const expires = Date.now() + SIGN_IN_SECONDS * 1000;
  const contents: Cookie = { fingerprint, role, expires, nonce: randomHex(8) };
  const cookie = await signValue(await workspace.keys(), "cookie", contents);
  await addGrants(workspace, [browserRow(await grantIdOf(cookie), identity, expires)]);
  return cookie;
}

export async function identifyCookie(
  workspace: Workspace,
  signed: string,
): Promise<{ id: string; principal: Identity }> {
  const cookie = await openValue<Cookie>(await workspace.keys(), "cookie", signed);
  if (!cookie || cookie.expires <= Date.now()) throw unauthorized(ENDED);
  const [id, principal] = await Promise.all([grantIdOf(signed), principalOf(workspace, cookie)]);
  const adopt = (): Promise<void> => addGrants(workspace, [browserRow(id, principal, cookie.expires)]);
  await requireActive(workspace, id, cookie.nonce ? undefined : adopt);
  return { id, principal };
}

/** What the OAuth provider keeps for a client, encrypted under that client's tokens. */
export async function signClientGrant(workspace: Workspace, { fingerprint, role }: Identity): Promise<string> {
  return signValue(await workspace.keys(), "grant", { fingerprint, role } satisfies Grant);
}

/** Checks the token behind a client's grant, but not whether the grant itself was ended. */
export async function principalBehindGrant(workspace: Workspace, signed: string): Promise<Principal> {
  const grant = await openValue<Grant>(await workspace.keys(), "grant", signed);
  if (!grant) throw unauthorized(ENDED);
  return principalOf(workspace, grant);
}

export async function identifyClient(workspace: Workspace, recordKey: string, signed: string): Promise<Principal> {
  const principal = await principalBehindGrant(workspace, signed);
  await requireActive(workspace, await grantIdOf(recordKey), () => adoptRecords(workspace, [recordKey]));
  return principal;
}

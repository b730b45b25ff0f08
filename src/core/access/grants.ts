// A grant lends a token's identity to an OAuth client or a browser, without handing over the token.
import type { Role } from "../../schema/vocabulary.ts";
import type { Env } from "../env.ts";
import { openValue, signValue } from "../keys.ts";
import { type Identity, identifyFingerprint, unauthorized } from "./authenticate.ts";
import { hasRole, type Principal } from "./principal.ts";

type Holder = "grant" | "cookie";

interface Grant {
  fingerprint: string;
  role: Role;
  expires?: number;
}

export function cappedRole(principal: Principal, wanted: Role): Role {
  return hasRole(principal, wanted) ? wanted : principal.role;
}

export function issueGrant(
  env: Env,
  holder: Holder,
  { fingerprint, role }: Identity,
  expires?: number,
): Promise<string> {
  return signValue(env, holder, { fingerprint, role, expires } satisfies Grant);
}

/** Looks the token up each time, so the grant dies with it. */
export async function identifyGrant(env: Env, signed: string, holder: Holder = "grant"): Promise<Principal> {
  const grant = await openValue<Grant>(env, holder, signed);
  if (!grant || (grant.expires ?? Number.POSITIVE_INFINITY) <= Date.now()) throw unauthorized("The sign-in has ended.");
  const identity = await identifyFingerprint(env, grant.fingerprint);
  return { actor: identity.actor, role: cappedRole(identity, grant.role) };
}

// Checks a JWT against its issuer's published keys, and names what is wrong with one that fails.

import { errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import { Failure } from "../../model/failure.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readPublished } from "./provider.ts";

/** No HMAC, whose key would be the public one. */
const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
];
const CLOCK_TOLERANCE_SECONDS = 5;

export const GOOGLE = "https://accounts.google.com";

export type Claims = JWTPayload & { exp: number };

function causeOf(error: unknown, audiences: string[]): string {
  if (error instanceof errors.JWTExpired) return "has expired";
  if (error instanceof errors.JOSEAlgNotAllowed) return "is not signed with a public key's algorithm";
  if (error instanceof errors.JWKSNoMatchingKey) return "names a key that its issuer does not publish";
  if (error instanceof errors.JWSSignatureVerificationFailed) return "has a wrong signature";
  if (!(error instanceof errors.JWTClaimValidationFailed)) return `cannot be read (${(error as Error).message})`;
  if (error.claim === "aud") return `has a wrong audience: aud must be ${audiences[0]}`;
  if (error.claim === "iss") return "has a wrong issuer";
  return error.claim === "nbf" ? "is not valid yet" : `lacks a proper ${error.claim}`;
}

/** `noun` is what a refusal calls it. */
export async function verifyJwt(
  workspace: Workspace,
  jwt: string,
  { issuer, audiences, noun }: { issuer: string; audiences: string[]; noun: string },
): Promise<Claims> {
  const findKey: JWTVerifyGetKey = async (header, token) => {
    const { keys } = await readPublished(workspace, issuer);
    return Promise.resolve(keys(header, token)).catch(async (error: unknown) => {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
      return (await readPublished(workspace, issuer, { lacksKey: true })).keys(header, token);
    });
  };
  const bare = issuer.replace(/\/$/, "");
  try {
    const { payload } = await jwtVerify<Claims>(jwt, findKey, {
      algorithms: ALGORITHMS,
      // Google's tokens may leave out the scheme.
      issuer: [bare, `${bare}/`, ...(bare === GOOGLE ? [new URL(GOOGLE).host] : [])],
      audience: audiences,
      requiredClaims: ["exp"],
      clockTolerance: CLOCK_TOLERANCE_SECONDS,
    });
    return payload;
  } catch (error) {
    throw error instanceof Failure ? error : new Failure("ERR_UNAUTHORIZED", `${noun} ${causeOf(error, audiences)}.`);
  }
}

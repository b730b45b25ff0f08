// Checks who sent a delivery. What the headers alone can refuse is refused before the body is read.

import { base64, hex } from "@scure/base";
import { Failure } from "../../core/model/failure.ts";
import { sameSecret } from "../../core/platform/keys.ts";
import { misconfigured, type SecretName } from "../../core/platform/settings.ts";
import { workspaceOf } from "../../core/platform/workspace.ts";
import { type Bytes, sha256Hex, utf8 } from "../../core/proof/hash.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { streamBody } from "../body.ts";
import type { AppContext } from "../context.ts";
import { type Hmac, startHmac } from "./hmac.ts";

const TOLERANCE_SECONDS = 5 * 60;

/** Hands the body to `take` as it comes. It is authentic only once this has returned. */
export type Receiver = (c: AppContext, take: (chunk: Bytes) => void) => Promise<void>;

function secretOf(c: AppContext, name: SecretName): string {
  const value = workspaceOf(c.env).settings.secret(name);
  if (!value) throw new Failure("ERR_NOT_FOUND", `This webhook is off. An operator turns it on by setting ${name}.`);
  return value;
}

function badSignature(cause: string, name: SecretName): Failure {
  return new Failure("ERR_UNAUTHORIZED", `${cause}. Check that the sender's secret is the same as ${name}.`);
}

async function signBody(c: AppContext, hmac: Hmac, take: (chunk: Bytes) => void): Promise<Bytes> {
  await streamBody(c, LIMITS.webhookBytes, (chunk) => {
    take(chunk);
    return hmac.update(chunk);
  });
  return hmac.finish();
}

export const fromGithub: Receiver = async (c, take) => {
  const name = "CAIRN_GITHUB_SECRET";
  const key = utf8(secretOf(c, name));
  const claimed = /^sha256=([0-9a-f]{64})$/.exec(c.req.header("X-Hub-Signature-256")?.trim().toLowerCase() ?? "")?.[1];
  if (!claimed) throw badSignature("X-Hub-Signature-256 is missing or malformed", name);
  const signature = await signBody(c, await startHmac(key), take);
  if (!sameSecret(hex.encode(signature), claimed)) throw badSignature("The signature does not match the body", name);
};

function standardKey(c: AppContext, name: SecretName): Uint8Array {
  const encoded = secretOf(c, name).replace(/^whsec_/, "");
  try {
    if (encoded) return base64.decode(encoded);
  } catch {
    // Refused below, like an empty key.
  }
  throw misconfigured(`${name} must be whsec_ followed by base64`);
}

/** Standard Webhooks. Its library takes only a whole body, and copies it. */
export function signedWith(name: SecretName): Receiver {
  return async (c, take) => {
    const key = standardKey(c, name);
    const header = (header: string): string => {
      const value = c.req.header(header)?.trim();
      if (!value) throw badSignature(`The ${header} header is missing`, name);
      return value;
    };
    const claims = header("webhook-signature").split(" ");
    const seconds = Number.parseInt(header("webhook-timestamp"), 10);
    if (!(Math.abs(Math.floor(Date.now() / 1000) - seconds) <= TOLERANCE_SECONDS)) {
      const cause = `webhook-timestamp must be within ${TOLERANCE_SECONDS} seconds of now. Check the sender's clock.`;
      throw new Failure("ERR_UNAUTHORIZED", cause);
    }
    const signature = await signBody(c, await startHmac(key, `${header("webhook-id")}.${seconds}.`), take);
    const expected = `v1,${base64.encode(signature)}`;
    if (!claims.some((claimed) => sameSecret(expected, claimed)))
      throw badSignature("The signature does not match the body", name);
  };
}

export const fromGitlab: Receiver = async (c, take) => {
  const name = "CAIRN_GITLAB_SECRET";
  const key = secretOf(c, name);
  // GitLab sends webhook-id even when it doesn't sign, so only the signature header picks the scheme.
  if (c.req.header("webhook-signature") && key.startsWith("whsec_")) return signedWith(name)(c, take);
  if (!sameSecret(await sha256Hex(c.req.header("X-Gitlab-Token")?.trim() ?? ""), await sha256Hex(key)))
    throw badSignature("X-Gitlab-Token is missing or wrong", name);
  return streamBody(c, LIMITS.webhookBytes, take);
};

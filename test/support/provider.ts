// An OIDC provider inside workerd, in place of fetch. It says whatever a test wants, which a real one would not.
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { vi } from "vitest";
import { postForm } from "./sign-in.ts";
import { admin, BASE, fetchWorker, useSettings, withToken } from "./workerd.ts";

export const ISSUER = "https://id.example";
export const OIDC = { CAIRN_OIDC_ISSUER: ISSUER, CAIRN_OIDC_CLIENT_ID: "cairn", CAIRN_OIDC_CLIENT_SECRET: "shh" };

export async function startProvider(settings = {}) {
  useSettings({ CAIRN_PUBLIC_URL: BASE, ...settings });
  const provider = { fetched: [], isDown: false, key: undefined };
  provider.rollKey = async () => {
    const pair = await generateKeyPair("ES256");
    provider.key = { ...pair, jwk: { ...(await exportJWK(pair.publicKey)), kid: crypto.randomUUID() } };
  };
  provider.sign = (claims, header, key = provider.key.privateKey) =>
    new SignJWT({ iss: ISSUER, aud: BASE, exp: Math.floor(Date.now() / 1000) + 300, ...claims })
      .setProtectedHeader({ alg: "ES256", kid: provider.key.jwk.kid, ...header })
      .sign(key);
  await provider.rollKey();

  vi.stubGlobal("fetch", async (url, { body } = {}) => {
    provider.fetched.push(String(url));
    if (provider.isDown) return new Response("Down", { status: 502 });
    const { pathname } = new URL(url);
    if (pathname === "/keys") return Response.json({ keys: [provider.key.jwk] });
    if (pathname === "/token") return Response.json({ id_token: body.get("code") });
    const endpoints = {
      authorization_endpoint: `${ISSUER}/auth`,
      token_endpoint: `${ISSUER}/token`,
      jwks_uri: `${ISSUER}/keys`,
    };
    return Response.json({ issuer: ISSUER, ...endpoints });
  });

  /** Follows a redirect to the provider, and gives what makes the way back. The code is the ID token itself. */
  provider.visit = async (redirect, claims, { query, toToken = provider.sign } = {}) => {
    const asked = new URL(redirect.headers.get("Location")).searchParams;
    const code = await toToken({ aud: "cairn", nonce: asked.get("nonce"), ...claims });
    const url = `${asked.get("redirect_uri")}?${new URLSearchParams({ code, state: asked.get("state"), ...query })}`;
    return () => fetchWorker(url, { headers: { Cookie: redirect.headers.get("Set-Cookie").split(";")[0] } });
  };
  return provider;
}

export const cookieOf = (response) =>
  response.headers
    .getSetCookie()
    .find((cookie) => cookie.startsWith("__Host-cairn="))
    ?.split(";")[0];

export const invite = async (name, role = "lead", fields = {}) =>
  (await admin.post("/tokens", { name, role, invite: true, ...fields })).invite_url;

export const secretIn = async (response) => /cairn_[0-9a-f]{64}/.exec(await response.text())?.[0];

/** A client for a new person, where there is no provider. */
export const person = async (...who) => withToken(await secretIn(await postForm(await invite(...who), {})));

export const tokenOf = async (owner, name, fields = {}) =>
  withToken((await owner.post("/tokens", { name, role: "agent", ...fields })).token);

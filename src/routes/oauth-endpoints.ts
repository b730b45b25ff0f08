// The endpoints that the OAuth provider answers: metadata, registration and tokens.

import { ProviderStorage } from "../core/access/provider-storage.ts";
import { workspaceOf } from "../core/platform/workspace.ts";
import { ANONYMOUS_BYTES, readBody, readForm } from "./body.ts";
import type { AppContext } from "./context.ts";
import { issuerUrl, normaliseResource, oauthServer, providerEnv } from "./oauth-server.ts";

/** The provider uses ids and codes from the request as KV keys, and KV throws on a key over 512 bytes. */
export function isOverlongKey(error: unknown): boolean {
  return error instanceof Error && /^KV \w+ failed: 414/.test(error.message);
}

function refusingOverlongKeys(serve: (c: AppContext) => Promise<Response>): (c: AppContext) => Promise<Response> {
  return (c) =>
    serve(c).catch((error: unknown) => {
      if (!isOverlongKey(error)) throw error;
      return c.json({ error: "invalid_request", error_description: "An id, code or token is too long." }, 400);
    });
}

async function askProvider(c: AppContext, storage: ProviderStorage, body?: BodyInit): Promise<Response> {
  const { method, headers } = c.req.raw;
  const request = new Request(issuerUrl(c), { method, headers, body });
  const response = await oauthServer(c).fetch(request, providerEnv(c, storage), c.executionCtx as ExecutionContext);
  return new Response(response.body, response);
}

export const serveProvider = refusingOverlongKeys(async (c) => {
  const body = c.req.method === "POST" ? await readBody(c, ANONYMOUS_BYTES) : undefined;
  return askProvider(c, new ProviderStorage(workspaceOf(c.env)), body);
});

/** The provider checks every request, a repeated refresh included. Cairn decides which refresh token stands. */
export const serveTokens = refusingOverlongKeys(async (c) => {
  const storage = new ProviderStorage(workspaceOf(c.env));
  const form = await readForm(c);
  normaliseResource(c, form);
  const grantType = form.get("grant_type");
  const presented = (grantType === "refresh_token" && form.get("refresh_token")) || undefined;
  const successor = presented && (await storage.successorOf(presented));
  if (successor) form.set("refresh_token", successor);

  const response = await askProvider(c, storage, form.toString());
  // A request without a grant type is a revocation.
  if (!response.ok || !grantType) return response;
  const tokens = await response.json<{ refresh_token: string }>();
  if (successor) await storage.commitReuse();
  const refresh_token = successor ?? (await storage.commitExchange(tokens.refresh_token, presented));
  if (refresh_token) return Response.json({ ...tokens, refresh_token }, response);
  const refusal = { error: "invalid_grant", error_description: "The grant has ended, or its code was already used." };
  return Response.json(refusal, { status: 400, headers: response.headers });
});

import { expect, it } from "vitest";
import { sha256 } from "../../support/reference.ts";
import { startStrict } from "../../support/strict-platform/server.ts";

const redirect_uri = "https://client.example/callback";
const code_verifier = "v".repeat(43);

it("takes a consent, its code and two refreshes without a pause, though KV takes one write a second", async () => {
  const server = await startStrict();
  const postForm = (url, fields, headers) =>
    server.fetch(url, { method: "POST", body: new URLSearchParams(fields), headers, redirect: "manual" });
  const registration = { client_name: "C", redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" };
  const { client_id } = await server.post("/oauth/register", registration);
  const exchange = async (fields) => (await postForm(`${server.url}/oauth/token`, { client_id, ...fields })).json();
  const pingStatus = async ({ access_token }) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
    const headers = { Authorization: `Bearer ${access_token}` };
    return (await server.fetch(`${server.url}/mcp`, { method: "POST", body, headers })).status;
  };

  const challenge = { code_challenge: sha256(code_verifier).toString("base64url"), code_challenge_method: "S256" };
  const url = `${server.url}/oauth/authorize?${new URLSearchParams({ response_type: "code", client_id, redirect_uri, ...challenge })}`;
  const form = await server.fetch(url);
  const [, handle] = /name="handle" value="([^"]+)"/.exec(await form.text());
  const Cookie = form.headers.get("Set-Cookie").split(";")[0];
  const approval = await postForm(url, { handle, token: server.admin.token }, { Cookie });
  const code = new URL(approval.headers.get("Location")).searchParams.get("code");
  // The form may have been sent within a second of its making, which Cairn waits out.
  await server.impose({});

  let tokens = await exchange({ grant_type: "authorization_code", code, code_verifier, redirect_uri });
  for (const _turn of [1, 2])
    tokens = await exchange({ grant_type: "refresh_token", refresh_token: tokens.refresh_token });
  expect((await server.impose({})).refusals).toEqual([]);
  expect(await pingStatus(tokens)).toBe(200);
  expect((await postForm(`${server.url}/oauth/token`, { client_id, token: tokens.access_token })).status).toBe(200);
  expect(await pingStatus(tokens)).toBe(401);
});

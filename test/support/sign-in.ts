// Does what an OAuth client and a browser do, inside workerd.
import { sha256 } from "./reference.ts";
import { BASE, fetchWorker } from "./workerd.ts";

export const REDIRECT = "https://client.example/callback";
const VERIFIER = "v".repeat(43);
export const postForm = (url, fields, headers) =>
  fetchWorker(url, { method: "POST", body: new URLSearchParams(fields), headers });

export async function register(fields = {}) {
  const body = JSON.stringify({
    client_name: "Client",
    redirect_uris: [REDIRECT],
    token_endpoint_auth_method: "none",
    ...fields,
  });
  const response = await fetchWorker(`${BASE}/oauth/register`, {
    method: "POST",
    body,
    headers: { "Content-Type": "application/json" },
  });
  return (await response.json()).client_id;
}

export async function openConsent(client_id, fields = {}) {
  const challenge = { code_challenge: sha256(VERIFIER).toString("base64url"), code_challenge_method: "S256" };
  const url = `${BASE}/oauth/authorize?${new URLSearchParams({ response_type: "code", client_id, redirect_uri: REDIRECT, state: "s", ...challenge, ...fields })}`;
  const response = await fetchWorker(url);
  const page = await response.text();
  const cookie = { Cookie: response.headers.get("Set-Cookie")?.split(";")[0] };
  const submit = (form, headers = cookie) =>
    postForm(url, { handle: /name="handle" value="([^"]+)"/.exec(page)[1], ...form }, headers);
  return { response, page, submit };
}

export async function exchange(client_id, approval, code_verifier = VERIFIER, fields = {}) {
  const code = new URL(approval.headers.get("Location")).searchParams.get("code");
  return (
    await postForm(`${BASE}/oauth/token`, {
      grant_type: "authorization_code",
      client_id,
      code,
      code_verifier,
      redirect_uri: REDIRECT,
      ...fields,
    })
  ).json();
}

/** Registers a client, approves it with `token`, and gives its tokens. */
export async function connectClient(token, client_name = "Client") {
  const client_id = await register({ client_name });
  return { client_id, ...(await exchange(client_id, await (await openConsent(client_id)).submit({ token }))) };
}

export async function refresh({ client_id, refresh_token }, fields = {}) {
  const form = { grant_type: "refresh_token", client_id, refresh_token, ...fields };
  return { client_id, ...(await (await postForm(`${BASE}/oauth/token`, form)).json()) };
}

export async function mcpStatus({ access_token }) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
  return (
    await fetchWorker(`${BASE}/mcp`, { method: "POST", body, headers: { Authorization: `Bearer ${access_token}` } })
  ).status;
}

/** Gives the value of a Cookie header. */
export async function signIn(token) {
  return (await postForm(`${BASE}/ui/sign-in`, { token })).headers.get("Set-Cookie").split(";")[0];
}

export const pageStatus = async (Cookie, path = "/ui") =>
  (await fetchWorker(BASE + path, { headers: { Cookie } })).status;

/** Sends a form that has no field but its CSRF token. */
export async function pressButton(Cookie, action) {
  const page = await (await fetchWorker(`${BASE}/ui`, { headers: { Cookie } })).text();
  return postForm(BASE + action, { csrf: /name="csrf" value="([^"]+)"/.exec(page)[1] }, { Cookie });
}

export const signOut = (Cookie) => pressButton(Cookie, "/ui/sign-out");

/** The HTML of a page, as the holder of `token` sees it. */
export const readPage = async (token, path) =>
  (await fetchWorker(BASE + path, { headers: { Cookie: await signIn(token) } })).text();

// Connects an example OAuth client, as an editor and its user would, so that the demo has a connection to show.
import { createHash, randomBytes } from "node:crypto";
import { send, serverRoot } from "../src/cli/common/api.ts";

// Nothing is sent there: the code is read from the redirect.
const redirect_uri = "http://127.0.0.1/callback";

export async function connectClient(server: string, token: string): Promise<void> {
  const at = (path: string): URL => new URL(path, serverRoot(server));
  const client = { client_name: "Example editor", redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" };
  const { client_id } = await (
    await send(at("/oauth/register"), { method: "POST", body: JSON.stringify(client) })
  ).json();

  const code_verifier = randomBytes(32).toString("base64url");
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const request = { response_type: "code", client_id, redirect_uri, code_challenge, code_challenge_method: "S256" };
  const consentUrl = at(`/oauth/authorize?${new URLSearchParams(request)}`);
  const consent = await send(consentUrl, {});
  const handle = /name="handle" value="([^"]+)"/.exec(await consent.text())?.[1] ?? "";
  const allowed = await fetch(consentUrl, {
    method: "POST",
    redirect: "manual",
    headers: {
      Cookie: consent.headers
        .getSetCookie()
        .map((cookie) => cookie.split(";")[0])
        .join("; "),
    },
    body: new URLSearchParams({ handle, token }),
  });

  const code = new URL(allowed.headers.get("Location") ?? redirect_uri).searchParams.get("code") ?? "";
  const exchange = { grant_type: "authorization_code", client_id, code, code_verifier, redirect_uri };
  await send(at("/oauth/token"), { method: "POST", body: new URLSearchParams(exchange) });
}

import * as modern from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { beforeAll, describe, expect, it } from "vitest";
import { startServer } from "../support/node.ts";

let server;

beforeAll(async () => {
  server = await startServer();
});

function memoryProvider() {
  const redirectUrl = `${server.url}/never-visited`;
  const kept = {};
  const keep = (name) => (value) => {
    kept[name] = value;
  };
  return {
    kept,
    redirectUrl,
    clientMetadata: {
      client_name: "Test client",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => kept.client,
    saveClientInformation: keep("client"),
    tokens: () => kept.tokens,
    saveTokens: keep("tokens"),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: keep("verifier"),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: keep("discovery"),
    redirectToAuthorization: keep("consentUrl"),
    invalidateCredentials: () => keep("tokens")(undefined),
  };
}

/** Does what the person at the browser does. Returns the query that the client is sent back with. */
async function consent(url, token) {
  const response = await fetch(url);
  const page = await response.text();
  expect(page).toContain("Test client");
  const body = new URLSearchParams({
    handle: /name="handle" value="([^"]+)"/.exec(page)[1],
    token,
    role: "agent",
    decision: "approve",
  });
  const headers = { Cookie: response.headers.get("Set-Cookie").split(";")[0] };
  return new URL((await fetch(url, { method: "POST", body, headers, redirect: "manual" })).headers.get("Location"))
    .searchParams;
}

describe("the SDK's own OAuth client", () => {
  it.each([
    ["older", { Client, StreamableHTTPClientTransport, UnauthorizedError }, {}, (query) => query.get("code")],
    ["newer", modern, { versionNegotiation: { mode: "auto" } }, (query) => query],
  ])(
    "of the %s generation connects with only the URL, refreshes, and dies with the token",
    async (name, sdk, options, callback) => {
      const { token } = await server.admin.as("lead", name);
      const authProvider = memoryProvider();
      const { kept } = authProvider;
      const newTransport = () => new sdk.StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { authProvider });
      const newClient = () => new sdk.Client({ name: "test", version: "1" }, options);

      const first = newTransport();
      await expect(newClient().connect(first)).rejects.toThrow(sdk.UnauthorizedError);
      expect(kept.consentUrl.searchParams.get("code_challenge_method")).toBe("S256");
      await first.finishAuth(callback(await consent(kept.consentUrl, token)));

      const client = newClient();
      await client.connect(newTransport());
      const ping = async () => (await client.callTool({ name: "server_ping" })).structuredContent.data;
      expect(await ping()).toMatchObject({ actor: name, role: "agent" });

      const { refresh_token } = kept.tokens;
      kept.tokens.access_token = "expired";
      expect(await ping()).toMatchObject({ actor: name, role: "agent" });
      expect(kept.tokens.refresh_token).not.toBe(refresh_token);

      await server.admin.remove(`/tokens/${name}`);
      await expect(ping()).rejects.toThrow(sdk.UnauthorizedError);
      expect(kept.tokens).toBeUndefined();
      await client.close();
    },
  );
});

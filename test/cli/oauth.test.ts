import { once } from "node:events";
import { createServer } from "node:net";
import * as modern from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { beforeAll, describe, expect, it } from "vitest";
import { cairn, newFolder, startServer } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;

beforeAll(async () => {
  server = await startRuntime();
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
async function consent(url, token, send = fetch) {
  const response = await send(url);
  const page = await response.text();
  expect(page).toContain("Test client");
  const body = new URLSearchParams({
    handle: /name="handle" value="([^"]+)"/.exec(page)[1],
    token,
    role: "agent",
    decision: "approve",
  });
  const headers = { Cookie: response.headers.get("Set-Cookie").split(";")[0] };
  return new URL((await send(url, { method: "POST", body, headers, redirect: "manual" })).headers.get("Location"))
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

describe("cairn grant", () => {
  it("lists clients and sign-ins, and ends one", async () => {
    const { token } = await server.admin.as("agent", "ana");
    const authProvider = memoryProvider();
    const transport = new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { authProvider });
    await expect(new Client({ name: "test", version: "1" }).connect(transport)).rejects.toThrow(UnauthorizedError);
    await transport.finishAuth((await consent(authProvider.kept.consentUrl, token)).get("code"));
    await fetch(`${server.url}/ui/sign-in`, {
      method: "POST",
      body: new URLSearchParams({ token }),
      redirect: "manual",
    });

    const grant = (...args) => cairn(["grant", ...args], { env: { ...server.env, CAIRN_TOKEN: token } });
    const { stdout } = await grant("list");
    expect(stdout).toMatch(/^\w{24} {2}ana {2}agent .*OAuth client "Test client" at 127.0.0.1\n.*browser sign-in\n$/);
    expect(await grant("revoke", stdout.slice(0, 24))).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Test client"),
    });
    const headers = { Authorization: `Bearer ${authProvider.kept.tokens.access_token}` };
    expect((await fetch(`${server.url}/mcp`, { method: "POST", headers })).status).toBe(401);
    expect(JSON.parse((await grant("list", "--json")).stdout).grants).toMatchObject([{ kind: "browser" }]);
    expect(await grant("revoke", "unknown")).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("ERR_NOT_FOUND"),
    });
  });
});

describe("cairn serve --host", () => {
  // Only Linux has more loopback addresses than 127.0.0.1 by default.
  it.runIf(process.platform === "linux")("listens there alone, and does OAuth under CAIRN_PUBLIC_URL", async () => {
    const publicUrl = "https://cairn.test";
    const { url, admin } = await startServer({ args: ["--host", "127.0.0.2"], env: { CAIRN_PUBLIC_URL: publicUrl } });
    expect([new URL(url).hostname, (await admin.get("/ping")).actor]).toEqual(["127.0.0.2", "admin"]);
    const samePort = createServer().listen(Number(new URL(url).port), "127.0.0.3");
    await once(samePort, "listening");
    const taken = await cairn(["serve", "--host", "127.0.0.3", "--port", new URL(url).port, "--data", newFolder()]);
    samePort.close();
    expect(taken).toMatchObject({ code: 2, stderr: expect.stringContaining("is in use") });

    // Does what a tunnel does: takes off the TLS, and passes the request on.
    const tunnel = (target, init) => fetch(String(target).replace(publicUrl, url), init);
    const authProvider = memoryProvider();
    const newTransport = () =>
      new StreamableHTTPClientTransport(new URL(`${publicUrl}/mcp`), { authProvider, fetch: tunnel });
    const [first, client] = [newTransport(), new Client({ name: "test", version: "1" })];
    await expect(new Client({ name: "test", version: "1" }).connect(first)).rejects.toThrow(UnauthorizedError);
    expect(authProvider.kept.consentUrl.origin).toBe(publicUrl);
    await first.finishAuth((await consent(authProvider.kept.consentUrl, admin.token, tunnel)).get("code"));
    await client.connect(newTransport());
    expect((await client.callTool({ name: "server_ping" })).structuredContent.data).toMatchObject({ actor: "admin" });
    await client.close();
  });

  it("refuses what is no address", async () => {
    expect(await cairn(["serve", "--host", "http://cairn", "--data", newFolder()])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("IP address"),
    });
  });
});

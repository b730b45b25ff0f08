import { env } from "cloudflare:workers";
import { OAuthAuthorizationServer } from "@cloudflare/workers-oauth-provider";
import { afterEach, describe, expect, it, vi } from "vitest";
import { signValue } from "../../src/core/platform/keys.ts";
import { workspaceOf } from "../../src/core/platform/workspace.ts";
import { inParallel } from "../support/client.ts";
import { listed, MINUTE, runCron } from "../support/grants.ts";
import { sha256 } from "../support/reference.ts";
import { mcpStatus, pageStatus, REDIRECT, refresh, register, signOut } from "../support/sign-in.ts";
import { admin, BASE } from "../support/workerd.ts";

afterEach(() => vi.useRealTimers());

describe("what release 1.0 issued", () => {
  const sign = async (purpose, token, fields) =>
    signValue(await workspaceOf(env).keys(), purpose, {
      fingerprint: sha256(token).toString("hex"),
      role: "agent",
      ...fields,
    });

  /** That release ran the provider straight on KV. */
  async function releasedClient(token, client_name) {
    const client_id = await register({ client_name });
    const provider = new OAuthAuthorizationServer({
      issuer: BASE,
      resources: [`${BASE}/mcp`],
      authorizeEndpoint: "/oauth/authorize",
      tokenEndpoint: "/oauth/token",
    });
    const helpers = provider.getOAuthApi(env);
    const { redirectTo } = await helpers.completeAuthorization({
      request: {
        responseType: "code",
        clientId: client_id,
        redirectUri: REDIRECT,
        codeChallenge: sha256("v".repeat(43)).toString("base64url"),
        codeChallengeMethod: "S256",
      },
      userId: "agent",
      scope: ["agent"],
      props: { grant: await sign("grant", token) },
    });
    const code = new URL(redirectTo).searchParams.get("code");
    const body = new URLSearchParams({
      grant_type: "authorization_code",
      client_id,
      code,
      code_verifier: "v".repeat(43),
    });
    return {
      client_id,
      ...(await (await provider.fetch(new Request(`${BASE}/oauth/token`, { method: "POST", body }), env, {})).json()),
    };
  }

  it("takes its cookie, lists it, and ends it for good", async () => {
    const { token } = await admin.as("agent");
    const cookie = `__Host-cairn=${await sign("cookie", token, { expires: Date.now() + 60 * MINUTE })}`;
    expect([await pageStatus(cookie), await listed()]).toMatchObject([200, [{ kind: "browser", actor: "agent" }]]);
    await signOut(cookie);
    await runCron();
    expect([await pageStatus(cookie), await pageStatus(cookie.replace(".", "%2E")), await listed()]).toEqual([
      303,
      303,
      [],
    ]);
  });

  it("takes its OAuth grants, lists even unused ones, and ends each", async () => {
    const agent = await admin.as("agent");
    const [used, refreshed, idle] = [
      await releasedClient(agent.token, "Used"),
      await releasedClient(agent.token, "Refreshed"),
      await releasedClient(agent.token, "Idle"),
    ];
    expect(await mcpStatus(used)).toBe(200);
    const windows = await inParallel(5, () => refresh(refreshed));
    const renewed = await refresh(windows[0]);
    expect([new Set(windows.map(({ refresh_token }) => refresh_token)).size, await mcpStatus(renewed)]).toEqual([
      1, 200,
    ]);
    const grants = await listed(agent);
    expect(grants).toMatchObject(["Used", "Refreshed", "Idle"].map((client_name) => ({ client_name, role: "agent" })));
    for (const [position, client] of [used, renewed, idle].entries()) {
      await agent.remove(`/grants/${grants[position].id}`);
      expect([await mcpStatus(client), (await refresh(client)).error]).toEqual([401, "invalid_grant"]);
    }
    expect(await listed()).toEqual([]);
  });
});

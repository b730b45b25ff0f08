import { env } from "cloudflare:workers";
import { afterEach, describe, expect, it, vi } from "vitest";
import { inParallel } from "../support/client.ts";
import { skip } from "../support/clock.ts";
import { DAY, MINUTE } from "../support/grants.ts";
import { connectClient, mcpStatus, postForm, refresh, register } from "../support/sign-in.ts";
import { admin, BASE, useSettings } from "../support/workerd.ts";

afterEach(() => vi.useRealTimers());

describe("refreshing", () => {
  it("signs nobody out when 20 windows share a refresh token", async () => {
    const shared = await connectClient(admin.token);
    const windows = await inParallel(20, () => refresh(shared));
    expect(new Set(windows.map(({ refresh_token }) => refresh_token)).size).toBe(1);
    expect(new Set(await Promise.all(windows.map(mcpStatus)))).toEqual(new Set([200]));
    const later = new Set();
    for (const window of windows) {
      skip(2 * MINUTE);
      later.add((await refresh(window)).refresh_token);
    }
    expect([...later]).toEqual([expect.any(String)]);
    expect(await mcpStatus(await refresh({ ...shared, refresh_token: [...later][0] }))).toBe(200);
  });

  it("answers the previous token at any time, an older one for a minute, and neither for another client", async () => {
    const first = await connectClient(admin.token);
    const second = await refresh(first);
    const third = await refresh(second);
    expect(new Set([first, second, third].map(({ refresh_token }) => refresh_token)).size).toBe(3);
    expect((await refresh(first)).refresh_token).toBe(third.refresh_token);
    expect(await refresh({ ...second, client_id: await register() })).toMatchObject({ error: "invalid_grant" });
    skip(2 * MINUTE);
    expect(await refresh(first)).toMatchObject({ error: "invalid_grant" });
    for (const days of [20, 20]) {
      skip(days * DAY);
      expect((await refresh(second)).refresh_token).toBe(third.refresh_token);
    }
    expect(await mcpStatus(await refresh(third))).toBe(200);
  });

  it("works from consent to revocation on a KV that takes one write a second to a key", async () => {
    const writtenAt = new Map();
    const limited =
      (method) =>
      async (key, ...rest) => {
        if (Date.now() - writtenAt.get(key) < 1000)
          throw new Error(`KV ${method.toUpperCase()} failed: 429 Too Many Requests`);
        writtenAt.set(key, Date.now());
        return env.OAUTH_KV[method](key, ...rest);
      };
    const [get, list] = ["get", "list"].map((method) => env.OAUTH_KV[method].bind(env.OAUTH_KV));
    useSettings({ OAUTH_KV: { get, list, put: limited("put"), delete: limited("delete") } });
    const client = await refresh(await refresh(await connectClient(admin.token)));
    expect(await mcpStatus(client)).toBe(200);
    expect(
      (await postForm(`${BASE}/oauth/token`, { client_id: client.client_id, token: client.refresh_token })).status,
    ).toBe(200);
    expect(await mcpStatus(client)).toBe(401);
  });
});

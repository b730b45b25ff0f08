import { env } from "cloudflare:workers";
import { afterEach, describe, expect, it, vi } from "vitest";
import { grantList } from "../../src/core/access/grant-operations.ts";
import { identifyCookie } from "../../src/core/access/grants.ts";
import { invoke } from "../../src/core/operation/operation.ts";
import { workspaceOf } from "../../src/core/platform/workspace.ts";
import { generateKey } from "../../src/core/proof/note.ts";
import { inParallel } from "../support/client.ts";
import { skip } from "../support/clock.ts";
import { DAY, listed, MINUTE, newIsolate, runCron } from "../support/grants.ts";
import {
  connectClient,
  exchange,
  mcpStatus,
  openConsent,
  pageStatus,
  postForm,
  refresh,
  register,
  signIn,
  signOut,
} from "../support/sign-in.ts";
import { admin, BASE, connectMcp, interceptD1, query, useSettings, withToken } from "../support/workerd.ts";

afterEach(() => vi.useRealTimers());

describe("grants", () => {
  it("lists each by name, and ends one alone, also one approved with the admin token", async () => {
    const [laptop, phone] = [await connectClient(admin.token, "Laptop"), await connectClient(admin.token, "Phone")];
    const cookie = await signIn(admin.token);
    const grants = await listed();
    expect(grants).toMatchObject([
      { kind: "oauth", client_name: "Laptop", redirect_host: "client.example", actor: "admin", role: "agent" },
      { kind: "oauth", client_name: "Phone" },
      { kind: "browser", client_name: null, actor: "admin", role: "admin", ended_at: null, current: false },
    ]);
    expect(
      grants.map(({ created_at, expires_at }) =>
        Math.round((Date.parse(expires_at) - Date.parse(created_at)) / 3_600_000),
      ),
    ).toEqual([720, 720, 12]);
    expect(await mcpStatus(laptop)).toBe(200);

    const end = () => admin.remove(`/grants/${grants[0].id}`, undefined, { "Idempotency-Key": "k" });
    const ended = await end();
    expect([ended.ended_at, await end()]).toEqual([expect.any(String), ended]);
    expect(await admin.refused("DELETE", `/grants/${grants[1].id}`, { idempotency_key: "k" })).toMatchObject({
      code: "ERR_IDEMPOTENCY_CONFLICT",
    });
    expect([await mcpStatus(laptop), (await refresh(laptop)).error]).toEqual([401, "invalid_grant"]);
    expect([await mcpStatus(await refresh(phone)), await pageStatus(cookie)]).toEqual([200, 200]);
    expect((await listed()).map(({ id }) => id)).toEqual([grants[1].id, grants[2].id]);
  });

  it("shows and ends only one's own, unless one is an admin", async () => {
    const [ana, lead] = [await admin.as("auditor", "ana"), await admin.as("lead")];
    const [cookie] = [await signIn(ana.token), await signIn(lead.token)];
    const [own, ...others] = await listed(ana);
    expect([own.actor, others]).toEqual(["ana", []]);
    for (const id of [own.id, "unknown"])
      expect(await lead.refused("DELETE", `/grants/${id}`)).toMatchObject({ code: "ERR_NOT_FOUND" });
    const first = await admin.get("/grants?limit=1");
    expect([first.grants, await admin.get(`/grants?cursor=${first.next_cursor}`)]).toMatchObject([
      [own],
      { grants: [{ actor: "lead" }], next_cursor: null },
    ]);
    await ana.remove(`/grants/${own.id}`);
    expect(await pageStatus(cookie)).toBe(303);
  });

  it("marks the caller's own sign-in", async () => {
    const [, cookie] = [await signIn(admin.token), await signIn(admin.token)];
    const workspace = workspaceOf(env);
    const { id, principal } = await identifyCookie(workspace, cookie.split("=")[1]);
    const { grants } = await invoke(grantList, { workspace, principal, grantId: id }, {});
    expect(grants.map(({ current }) => current)).toEqual([false, true]);
  });

  it("leaves out what died with its token or key", async () => {
    const expires_at = new Date(Date.now() + MINUTE).toISOString();
    const brief = await admin.post("/tokens", { name: "brief", role: "agent", expires_at });
    for (const { token } of [admin, brief, await admin.as("agent", "gone"), await admin.as("agent", "kept")])
      await signIn(token);
    await admin.remove("/tokens/gone");
    skip(2 * MINUTE);
    expect((await listed()).map(({ actor }) => actor)).toEqual(["admin", "kept"]);
    useSettings({ CAIRN_ADMIN_TOKEN: "another" });
    expect(await listed(withToken("another"))).toMatchObject([{ actor: "kept" }]);
    useSettings({ CAIRN_SIGNING_KEY: (await generateKey("cairn.test/other")).signingKey });
    expect(await listed()).toEqual([]);
  });

  it("ends a copy of the cookie at sign-out, and no other sign-in", async () => {
    skip(0);
    const [cookie, other] = [await signIn(admin.token), await signIn(admin.token)];
    expect((await signOut(cookie)).headers.get("Set-Cookie")).toMatch(/^__Host-cairn=; Max-Age=0/);
    expect([await pageStatus(cookie), await pageStatus(other)]).toEqual([303, 200]);
  });

  it("sets a __Host- cookie over https, and takes no other there", async () => {
    const set = (await postForm(`${BASE}/ui/sign-in`, { token: admin.token }, { Origin: BASE })).headers.get(
      "Set-Cookie",
    );
    const [cookie, ...attributes] = set.split("; ");
    expect([cookie, attributes.sort()]).toEqual([
      expect.stringMatching(/^__Host-cairn=/),
      ["HttpOnly", "Max-Age=43200", "Path=/", "SameSite=Lax", "Secure"],
    ]);
    expect([await pageStatus(cookie), await pageStatus(cookie.replace("__Host-", ""))]).toEqual([200, 303]);
  });

  it.each([
    ["their grants", async () => Promise.all((await listed()).map(({ id }) => admin.remove(`/grants/${id}`))), 200],
    ["their token", () => admin.remove("/tokens/agent"), 401],
  ])(
    "shuts a browser and a client out of a second isolate within 5 seconds of ending %s",
    async (_, end, tokenStatus) => {
      const { token } = await admin.as("agent");
      const [Cookie, client, elsewhere] = [await signIn(token), await connectClient(token), newIsolate()];
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
      const ping = (bearer) =>
        elsewhere("/mcp", { method: "POST", body, headers: { Authorization: `Bearer ${bearer}` } });
      const statuses = async () =>
        (await Promise.all([elsewhere("/ui", { headers: { Cookie } }), ping(client.access_token), ping(token)])).map(
          ({ status }) => status,
        );
      skip(0);
      expect(await statuses()).toEqual([200, 200, 200]);
      await end();
      expect(await statuses(), "the second isolate has not looked yet").toEqual([200, 200, 200]);
      skip(4000);
      expect(await statuses()).toEqual([303, 401, tokenStatus]);
    },
  );

  it("looks at D1 once in 3 seconds for all the clients that an isolate serves", async () => {
    const clients = await inParallel(3, () => connectClient(admin.token));
    const calls = [];
    useSettings({ DB: interceptD1((run, sql) => calls.push(sql) && run()) });
    const useAll = async () => {
      for (const client of [...clients, ...clients]) expect(await mcpStatus(client)).toBe(200);
      return calls.splice(0).length;
    };
    skip(0);
    expect([await useAll(), await useAll()]).toEqual([3, 0]);
    skip(3000);
    expect(await useAll()).toBe(1);
  });

  it("stores no token in clear, and gives no more for an edited row", async () => {
    const { token } = await admin.as("lead");
    const [first, cookie] = [await connectClient(token), await signIn(token)];
    const second = await refresh(first);
    const stored = JSON.stringify(await query("SELECT * FROM grants"));
    for (const secret of [token, cookie, first.refresh_token, second.refresh_token, second.access_token])
      expect(stored).not.toContain(secret.slice(-30));

    await refresh(await connectClient(admin.token));
    await query(`UPDATE grants SET actor = 'admin', role = 'admin', record = json_set(record, '$.scope[0]', 'lead'),
      rotation = (SELECT rotation FROM grants ORDER BY seq DESC)`);
    const mcp = await connectMcp((await refresh(first)).access_token);
    expect(await mcp.call("server_ping")).toMatchObject({ actor: "lead", role: "agent" });
    expect(await pageStatus(cookie, "/ui/tokens")).toBe(403);
  });

  it("lets a code lapse, and has the cron prune each row once it has expired", async () => {
    const client = await register();
    const approval = await (await openConsent(client)).submit({ token: admin.token });
    await signOut(await signIn(admin.token));
    await connectClient(admin.token);
    const left = async (ms) => {
      skip(ms);
      await runCron();
      return (await query("SELECT id FROM grants")).length;
    };
    expect(await left(0)).toBe(3);
    skip(11 * MINUTE);
    expect(await exchange(client, approval)).toMatchObject({ error: "invalid_grant" });
    expect([await left(0), await left(DAY), await left(30 * DAY)]).toEqual([2, 1, 0]);
  });

  it("ends a grant that its client revokes, or whose code is used twice", async () => {
    const { client_id, refresh_token } = await connectClient(admin.token);
    expect((await postForm(`${BASE}/oauth/token`, { client_id, token: refresh_token })).status).toBe(200);
    const approval = await (await openConsent(client_id)).submit({ token: admin.token });
    const replies = await inParallel(4, () => exchange(client_id, approval));
    expect(replies.filter(({ error }) => error !== "invalid_grant")).toHaveLength(1);
    expect(await exchange(client_id, approval)).toMatchObject({ error: "invalid_grant" });
    expect([await listed(), await mcpStatus(replies.find(({ error }) => !error))]).toEqual([[], 401]);
  });
});

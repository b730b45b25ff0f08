import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { inParallel } from "../support/client.ts";
import { admin, BASE, fetchWorker, logged, query, useSettings } from "../support/workerd.ts";

describe("the edge", () => {
  it("refuses foreign origins, and serves configured ones with CORS", async () => {
    const from = (Origin, path = "/v1/ping", init = {}) =>
      fetchWorker(BASE + path, {
        ...init,
        headers: { Origin, Authorization: `Bearer ${admin.token}`, ...init.headers },
      });
    useSettings({ CAIRN_ALLOWED_ORIGINS: "https://app.example/" });
    for (const origin of ["https://evil.example", "null", "https://app.example.evil.example"]) {
      for (const path of ["/v1/ping", "/mcp"]) expect((await from(origin, path)).status).toBe(403);
    }
    expect((await from(BASE)).status).toBe(200);
    expect((await from("https://app.example", "/ui")).status).toBe(403);
    const preflight = await from("https://app.example", "/mcp", {
      method: "OPTIONS",
      headers: { "Access-Control-Request-Headers": "authorization" },
    });
    const refusal = await from("https://app.example", "/mcp", { headers: { Authorization: "" } });
    expect([preflight.status, preflight.headers.get("Access-Control-Allow-Headers")]).toEqual([204, "authorization"]);
    expect([refusal.status, refusal.headers.get("Access-Control-Allow-Origin")]).toEqual([401, "https://app.example"]);
  });

  it("limits each token's rate apart", async () => {
    const [busy, calm] = [await admin.as("agent", "busy"), await admin.as("agent", "calm")];
    useSettings({ RATE_LIMITER: env.TIGHT_LIMITER });
    const limited = (await inParallel(8, () => busy.send("GET", "/ping"))).find(({ status }) => status === 429);
    expect([limited.body.code, limited.headers.get("Retry-After")]).toEqual(["ERR_RATE_LIMITED", "10"]);
    expect(await calm.get("/ping")).toMatchObject({ actor: "calm" });
    const batch = JSON.stringify([1, 2, 3, 4, 5, 6, 7, 8].map((id) => ({ jsonrpc: "2.0", id, method: "ping" })));
    expect(
      (
        await fetchWorker(`${BASE}/mcp`, {
          method: "POST",
          body: batch,
          headers: { Authorization: `Bearer ${calm.token}` },
        })
      ).status,
    ).toBe(429);
  });

  it("logs each request with its id, and never a token or anyone's text", async () => {
    const agent = await admin.as("agent");
    await agent.task("t", { title: "private-title" });
    const { headers } = await agent.send("POST", "/tasks/t/thoughts", { type: "plan", content: "private-content" });
    await agent.refused("POST", "/tasks", '{"title": private-syntax}');
    await query("ALTER TABLE tasks RENAME TO broken");
    expect(await agent.refused("GET", "/tasks?query=private-search")).toMatchObject({ code: "ERR_UNAVAILABLE" });

    const lines = logged.map((line) => JSON.parse(line));
    const expected = {
      event: "request",
      route: "/v1/tasks/:task_id/thoughts",
      operation: "thought_record",
      actor: "agent",
      status: 201,
    };
    expect(lines.find(({ request_id }) => request_id === headers.get("X-Request-Id"))).toMatchObject(expected);
    expect(lines.some(({ event }) => event === "storage_fault")).toBe(true);
    expect(logged.join()).not.toMatch(new RegExp(`private-|${agent.token}|${admin.token}`));
  });
});

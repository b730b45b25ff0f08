import { beforeAll, describe, expect, it } from "vitest";
import { restClient, times } from "../support/client.ts";
import { cairn, exportAndVerify, SECRETS } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;

beforeAll(async () => {
  server = await startRuntime({ env: { CAIRN_QUERY_BUDGET: "1" } });
});

describe("commands that call a server", () => {
  it("creates, lists and revokes a token", async () => {
    const local = ["--url", `${server.url}/mcp`, "--data", server.data];
    const created = await cairn(["token", "create", "bot", "--role", "Lead", ...local]);
    const bot = restClient(fetch, server.url, created.stdout.trim());
    expect(await bot.get("/ping")).toMatchObject({ actor: "bot", role: "lead" });
    expect(await cairn(["token", "revoke", "bot", ...local, "--token", bot.token])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("ERR_FORBIDDEN"),
    });
    expect((await cairn(["token", "list", ...local])).stdout).toMatch(/^bot +lead +active, made by admin on [\d-]+\n$/);
    await cairn(["token", "revoke", "bot", ...local]);
    expect(JSON.parse((await cairn(["token", "list", "--json", ...local])).stdout).tokens).toMatchObject([
      { revoked_at: expect.any(String) },
    ]);
  });

  it("limits a token to projects", async () => {
    const created = await cairn(["token", "create", "guest", "--project", "a", "--project", "b"], { env: server.env });
    expect(await restClient(fetch, server.url, created.stdout.trim()).get("/ping")).toMatchObject({
      projects: ["a", "b"],
    });
    expect((await cairn(["token", "list"], { env: server.env })).stdout).toContain("active, only in a, b");
  });

  it("signs and sends a CI report", async () => {
    const commit = "c".repeat(40);
    const report = (env) =>
      cairn(
        [
          "ci",
          "report",
          "--commit",
          commit,
          "--name",
          "tests 🚀",
          "--status",
          "success",
          "--attempt",
          "2",
          "--link",
          "https://ci.example/2",
        ],
        { env: { ...server.env, ...env } },
      );
    expect((await report({})).code).toBe(2);
    expect(await report({ CAIRN_WEBHOOK_SECRET: "whsec_d3Jvbmc=" })).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("ERR_UNAUTHORIZED"),
    });
    expect((await report(SECRETS)).code).toBe(0);
    await server.admin.task("gated");
    expect((await server.admin.patch("/tasks/gated", { commit })).ci.checks).toMatchObject([
      { name: "tests 🚀", attempt: 2, url: "https://ci.example/2" },
    ]);
  });

  it("joins an export that takes several requests", async () => {
    await server.admin.task("large");
    for (let batch = 0; batch < 3; batch++)
      await server.admin.batch(
        "large",
        times(50, () => "é".repeat(30_000)),
      );
    expect(await server.admin.get("/export")).toMatch(/"next_from":\d+}}\n$/);
    expect(await exportAndVerify(server)).toMatchObject({ code: 0, record_count: 150 });
  });

  it("has help for every command, and says when the server is not there", async () => {
    for (const command of [
      "serve",
      "token create",
      "token list",
      "token revoke",
      "keygen",
      "export",
      "verify",
      "watch",
      "ci report",
    ]) {
      expect(await cairn([...command.split(" "), "--help"]), command).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("--json"),
      });
    }
    const gone = await startRuntime();
    await gone.stop();
    expect(await cairn(["export"], { env: gone.env })).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("Cannot reach"),
    });
  });
});

import { once } from "node:events";
import { cpSync, existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { Validator } from "@seriousme/openapi-schema-validator";
import { beforeAll, describe, expect, it } from "vitest";
import { restClient, times } from "../support/client.ts";
import { cairn, exportAndVerify, newFolder, run, SECRETS, startServer } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;

beforeAll(async () => {
  server = await startServer({ env: { CAIRN_QUERY_BUDGET: "1" } });
});

describe("cairn serve", () => {
  it("prints a ready `claude mcp add` line, and keeps its secrets private", async () => {
    const line = server.lines.find((printed) => printed.includes("claude mcp add"));
    const { stdout } = await run(["sh", "-c", `claude() { printf '%s\\n' "$@"; }; ${line}`]);
    expect(stdout.trim().split("\n")).toEqual([
      "mcp",
      "add",
      "--transport",
      "http",
      "cairn",
      `${server.url}/mcp?view=brief`,
      "--header",
      `Authorization: Bearer ${server.admin.token}`,
    ]);
    expect(server.lines.join()).not.toContain(server.admin.token);
    for (const file of ["admin-token", "signing-key"]) expect(statSync(join(server.data, file)).mode & 0o077).toBe(0);
  });

  it("refuses a foreign Host", async () => {
    const status = async (Host) =>
      (await once(get(`${server.url}/health`, { headers: { Host }, agent: false }), "response"))[0].resume().statusCode;
    expect([await status("evil.example"), await status("localhost:1234")]).toEqual([403, 200]);
  });

  it("serves a valid OpenAPI 3.1 document", async () => {
    const validator = new Validator();
    expect(await validator.validate(await (await fetch(`${server.url}/openapi.json`)).json())).toEqual({ valid: true });
    expect(validator.version).toBe("3.1");
  });

  it("names a port or a folder that is taken", async () => {
    const [port, folder] = await Promise.all([
      cairn(["serve", "--port", new URL(server.url).port, "--data", newFolder()]),
      cairn(["serve", "--port", "0", "--data", server.data]),
    ]);
    expect(port).toMatchObject({ code: 2, stderr: expect.stringContaining("is in use") });
    expect(folder).toMatchObject({ code: 2, stderr: expect.stringContaining("Another server") });
  });

  it("takes its secrets from the environment, and a key from keygen", async () => {
    const { stdout, stderr } = await cairn(["keygen", "example.com/log"]);
    const own = await startServer({ env: { CAIRN_ADMIN_TOKEN: "chosen", CAIRN_SIGNING_KEY: stdout } });
    expect(stderr).toContain(await own.admin.get("/log/key"));
    expect(existsSync(join(own.data, "admin-token"))).toBe(false);
    expect((await cairn(["keygen", "two words"])).code).toBe(2);
  });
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
    expect((await cairn(["token", "list", ...local])).stdout).toMatch(/^bot +lead +active\n$/);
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

describe("cairn watch", () => {
  it("follows a growing log, and fails on a rollback or a fork", async () => {
    const [state, backup] = [join(newFolder(), "checkpoint"), newFolder()];
    let current = await startRuntime();
    const key = await current.admin.get("/log/key");
    const watch = () => cairn(["watch", "--key", key, "--state", state], { env: current.env });
    await current.admin.task("t");
    expect(await watch()).toMatchObject({ code: 0, stdout: expect.stringContaining("First run") });
    await current.stop();
    const { data } = current;
    cpSync(data, backup, { recursive: true });

    current = await startRuntime({ data });
    await current.admin.batch("t", ["a", "b"]);
    expect(await watch()).toMatchObject({ code: 0, stdout: expect.stringContaining("has 3 entries") });
    const saved = readFileSync(state, "utf8");
    await current.stop();

    // Only D1 goes back: the log notices.
    rmSync(join(data, "d1"), { recursive: true });
    cpSync(join(backup, "d1"), join(data, "d1"), { recursive: true });
    current = await startRuntime({ data });
    expect(await watch()).toMatchObject({ code: 1, stderr: expect.stringContaining("ERR_LOG_DIVERGED") });
    await current.stop();

    // The log goes back too: only the saved checkpoint can tell.
    current = await startRuntime({ data: backup });
    expect(await watch()).toMatchObject({ code: 1, stderr: expect.stringContaining("ROLLBACK") });
    for (const contents of [["x", "y"], ["z"]]) {
      await current.admin.batch("t", contents);
      expect(await watch()).toMatchObject({ code: 1, stderr: expect.stringContaining("FORK") });
    }
    expect(readFileSync(state, "utf8")).toBe(saved);
  });
});

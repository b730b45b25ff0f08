import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, it } from "vitest";
import { MIGRATIONS } from "../../src/core/service/migrations.ts";
import { restClient } from "../support/client.ts";
import { startAccount } from "../support/cloudflare.ts";
import { refuse } from "../support/cloudflare-api.ts";
import { newFolder } from "../support/node.ts";

const fault = () => refuse(10013, "An injected fault");

/** In the order of a first deploy. Where the reply is lost, Cloudflare has done what it was asked. */
const STEPS = [
  [/^POST \/d1\/database /, "lost"],
  [/^POST \/storage\/kv/, "lost"],
  [/^POST \/r2/, "lost"],
  [/^POST \S+\/query .*0003_/, "refused"],
  [/^POST \S+\/query .*0013_/, "lost"],
  [/^PUT \/workers\/scripts\/cairn /, "refused"],
  [/^PUT \/workers\/scripts\/cairn /, "lost"],
  [/^POST \S+\/subdomain/, "refused"],
  [/^PUT \S+\/schedules/, "refused"],
];

it("goes on after a failure at each step, with the storage and the secrets that it first made", async () => {
  const account = await startAccount();
  const { state } = account;
  const url = await account.address("cairn");
  const saved = () =>
    ["admin-token", "signing-key"].map((name) => {
      const path = join(account.home, ".config/cairn/deployments/cairn", state.databases[0].uuid, name);
      return { mode: statSync(path).mode & 0o777, text: readFileSync(path, "utf8").trim() };
    });
  let atFirstUpload;
  let output = "";
  for (const [step, how] of STEPS) {
    account.intercept = async (call, answer) => {
      if (call.startsWith("PUT /workers/scripts/cairn ")) atFirstUpload ??= saved();
      if (!step.test(call)) return undefined;
      if (how === "lost") await answer();
      return fault();
    };
    const { code, stdout, stderr } = await account.deploy("--url", url);
    expect({ step, code, stderr }).toEqual({ step, code: 3, stderr: expect.stringContaining("An injected fault") });
    output += stdout + stderr;
  }

  const answers = [new Response("Not yet", { status: 404 }), Response.json({ version: "1.0.0" })];
  answers.push(Response.json({ code: "ERR_HISTORY_DAMAGED", message: "Damaged." }, { status: 503 }));
  account.intercept = (call) => (call.startsWith("GET /health") ? answers.shift() : undefined);
  expect(await account.deploy("--url", url)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/fails its check.*Damaged/),
  });
  expect(await account.deploy("--url", url)).toMatchObject({ code: 0 });

  const { CAIRN_ADMIN_TOKEN, CAIRN_SIGNING_KEY } = account.bindings("cairn");
  expect(atFirstUpload).toEqual([CAIRN_ADMIN_TOKEN, CAIRN_SIGNING_KEY].map(({ text }) => ({ mode: 0o600, text })));
  expect(saved()).toEqual(atFirstUpload);
  for (const { text } of atFirstUpload) expect(output).not.toContain(text);
  expect([state.databases, state.namespaces, state.buckets].map(({ length }) => length)).toEqual([1, 1, 1]);
  expect(state.workers.cairn).toMatchObject({ subdomain: { enabled: true }, schedules: [{ cron: "* * * * *" }] });
  await restClient(fetch, url, CAIRN_ADMIN_TOKEN.text).task("t");
});

it("takes no failed lookup for a thing that is not there", async () => {
  const account = await startAccount();
  const url = await account.address("cairn");
  account.state.databases.push({ name: "cairn", uuid: "found" });
  for (const lookup of ["/settings ", "/workers/scripts ", "/r2/", "/d1/database ", "/kv/", "/query "]) {
    account.intercept = (call) => (call.includes(lookup) ? refuse(10000, "Authentication error", 404) : undefined);
    const { code, stderr } = await account.deploy("--url", url);
    expect({ lookup, code, stderr }).toEqual({
      lookup,
      code: 3,
      stderr: expect.stringContaining("Authentication error"),
    });
  }
  expect(account.writes()).toEqual([]);
});

it("gets past migrations that reject a trigger in the documented way, from a package and from a clone", async () => {
  const account = await startAccount();
  const url = await account.address("cairn");
  const [inPackage, inClone] = [newFolder(), newFolder()];
  const rejected = { "0001_guards.sql": inPackage, "0019_rotation_guards.sql": inClone };
  account.intercept = (call) =>
    /^POST \S+\/query .*CREATE TRIGGER.*'(0001|0019)_/.test(call)
      ? refuse(7500, "incomplete input: SQLITE_ERROR")
      : undefined;
  for (const [file, cwd] of Object.entries(rejected)) {
    const { code, stderr } = await account.deploy("--url", url);
    expect(code).toBe(3);
    for (const text of [file, "incomplete input: SQLITE_ERROR", "If a migration rejects a trigger"])
      expect(stderr).toContain(text);
    const config = readFileSync("wrangler.toml", "utf8").replace(/0{8}-[0-]+/, account.state.databases[0].uuid);
    writeFileSync(join(inClone, "wrangler.toml"), config);
    for (const input of [
      ["--file", resolve("drizzle", file)],
      ["--command", `INSERT INTO d1_migrations (name) VALUES ('${file}')`],
    ]) {
      const { code, stderr } = await account.wrangler(["d1", "execute", "cairn", "--remote", ...input], cwd);
      expect(code, stderr).toBe(0);
    }
  }
  const { stdout, stderr } = await account.deploy("--url", url, "--json");
  const message = `All ${Object.values(MIGRATIONS).flat().length} are there.`;
  expect(JSON.parse(stdout).checks, stderr).toContainEqual({ name: "triggers", outcome: "ok", message });
});

it("ends with doctor's check, waits out a passing failure, and says when it had no admin token", async () => {
  const account = await startAccount();
  const url = await account.address("cairn");
  const answers = [
    Response.json({ code: "ERR_UNAUTHORIZED", message: "Not yet." }, { status: 401 }),
    Response.json({ ok: false, checks: [{ name: "Log", outcome: "failed", message: "Not yet." }] }),
  ];
  account.intercept = (call) => (call.startsWith("GET /v1/deployment") ? answers.shift() : undefined);
  expect(await account.deploy("--url", url)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Every check passed but the cron's"),
  });
  expect(answers).toEqual([]);

  const { DB, CAIRN_ADMIN_TOKEN } = account.bindings("cairn");
  await account.query(DB.id, "DROP TRIGGER ledger_no_delete");
  expect(await account.deploy()).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("triggers: Missing: ledger_no_delete"),
  });

  CAIRN_ADMIN_TOKEN.text = "changed-since-the-last-deploy";
  const { code, stdout } = await account.deploy();
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining("Only /health was checked") });
  expect(stdout).not.toContain("Admin token");
  expect(account.bindings("cairn").CAIRN_ADMIN_TOKEN.text).toBe("changed-since-the-last-deploy");
});

it("says how to go on when the Worker's database was deleted, and that way keeps the key and the bucket", async () => {
  const account = await startAccount();
  const { state } = account;
  expect(await account.deploy("--url", await account.address("cairn"))).toMatchObject({ code: 0 });
  const { DB, ...others } = structuredClone(account.bindings("cairn"));
  state.databases.length = 0;
  expect(await account.deploy()).toMatchObject({ code: 2, stderr: expect.stringContaining("remove the binding DB") });
  state.workers.cairn.settings.bindings = Object.values(others);
  expect(await account.deploy()).toMatchObject({ code: 0 });
  expect(account.bindings("cairn")).toEqual({ ...others, DB: { ...DB, id: state.databases[0].uuid } });
});

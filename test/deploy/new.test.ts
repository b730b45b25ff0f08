import { cpSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, it } from "vitest";
import { declaredConfig, migrationNames } from "../../src/cli/server/runtime.ts";
import { restClient } from "../support/client.ts";
import { API_TOKEN, startAccount } from "../support/cloudflare.ts";
import { newWorker } from "../support/cloudflare-api.ts";
import { newFolder } from "../support/node.ts";

const adminOf = (account, name, url) => restClient(fetch, url, account.bindings(name).CAIRN_ADMIN_TOKEN.text);

it("deploys, changes nothing the second time, and shares nothing with a second name", async () => {
  const account = await startAccount();
  const { state } = account;
  const url = await account.address("cairn");
  const first = await account.deploy("--url", `${url}/`, "--location", "weur");
  expect(first.code, first.stderr).toBe(0);
  const admin = adminOf(account, "cairn", url);
  await admin.task("t");
  const key = (await admin.get("/log/key")).trim();
  for (const text of [`running at ${url}`, key, `cairn login ${url}`]) expect(first.stdout).toContain(text);

  const bound = structuredClone(account.bindings("cairn"));
  const declared = await declaredConfig();
  const inFile = Object.values({ ...declared, durable_objects: declared.durable_objects.bindings }).flat();
  const names = inFile.flatMap((each) => each.binding ?? each.name ?? []);
  expect(Object.keys(bound)).toEqual(expect.arrayContaining([...names, "FILES"]));
  expect(bound).toMatchObject({ CAIRN_PUBLIC_URL: { text: url }, CAIRN_LOCATION_HINT: { text: "weur" } });
  expect(state).toMatchObject({
    databases: [{ name: "cairn", primary_location_hint: "weur" }],
    buckets: [{ name: "cairn-files", locationHint: "weur" }],
    workers: { cairn: { subdomain: { enabled: true }, schedules: [{ cron: "* * * * *" }] } },
  });
  expect(state.workers.cairn.settings.observability).toEqual(declared.observability);
  const [{ results }] = await account.query(bound.DB.id, "SELECT name FROM d1_migrations");
  expect(results.map(({ name }) => name)).toEqual(await migrationNames());

  const secrets = [API_TOKEN, bound.CAIRN_ADMIN_TOKEN.text, bound.CAIRN_SIGNING_KEY.text];
  for (const secret of secrets) expect(first.stdout + first.stderr).not.toContain(secret);
  const holders = [account.home, account.env.TMPDIR]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => statSync(path).isFile() && secrets.some((secret) => readFileSync(path, "utf8").includes(secret)));
  const folder = join(account.home, ".config/cairn/deployments/cairn", bound.DB.id);
  expect(holders.sort()).toEqual([join(folder, "admin-token"), join(folder, "signing-key")]);

  account.calls.length = 0;
  const second = await account.deploy("--json");
  expect(JSON.parse(second.stdout), second.stderr).toMatchObject({ url, verifier_key: key, secrets_folder: folder });
  expect(account.bindings("cairn")).toEqual(bound);
  expect(account.writes().filter((call) => !/^\w+ \/workers\/scripts\/cairn\//.test(call))).toEqual([]);
  expect(account.calls.some((call) => call.includes(bound.CAIRN_SIGNING_KEY.text))).toBe(false);

  const otherUrl = await account.address("other");
  expect(await account.deploy("--name", "other", "--url", otherUrl)).toMatchObject({ code: 0 });
  const other = account.bindings("other");
  for (const name of ["DB", "OAUTH_KV", "FILES", "RATE_LIMITER", "CAIRN_ADMIN_TOKEN", "CAIRN_SIGNING_KEY"])
    expect({ ...bound[name], ...other[name] }).not.toEqual(bound[name]);
  expect(account.bindings("cairn")).toEqual(bound);
  await expect(adminOf(account, "other", otherUrl).get("/tasks/t")).rejects.toThrow(/NOT_FOUND/);
  expect(JSON.stringify(await admin.get("/tasks/t"))).toContain('"t"');

  // With its Worker deleted, the database still has its history, and gets its own key back.
  delete state.workers.cairn;
  expect(await account.deploy("--url", url)).toMatchObject({ code: 0 });
  expect(account.bindings("cairn")).toMatchObject({ DB: bound.DB, CAIRN_SIGNING_KEY: bound.CAIRN_SIGNING_KEY });
});

it("goes on without R2, and adds the bucket once the account has it", async () => {
  const account = await startAccount();
  account.state.hasR2 = false;
  const url = await account.address("cairn");
  expect(await account.deploy("--url", url)).toMatchObject({ code: 0, stdout: expect.stringContaining("has no R2") });
  const bound = structuredClone(account.bindings("cairn"));
  expect(bound.FILES).toBeUndefined();
  account.state.hasR2 = true;
  expect(await account.deploy()).toMatchObject({ code: 0 });
  expect(account.bindings("cairn")).toEqual({
    ...bound,
    FILES: expect.objectContaining({ bucket_name: "cairn-files" }),
  });
});

it("only looks in a dry run, and past the first page of a list", async () => {
  const account = await startAccount();
  account.state.namespaces = Array.from({ length: 101 }, (_, n) => ({
    id: `${n}`,
    title: n < 100 ? `${n}` : "cairn-oauth",
  }));
  const { stdout, stderr } = await account.deploy("--dry-run", "--json");
  expect(JSON.parse(stdout).steps, stdout + stderr).toEqual([
    "create the database cairn",
    "create the bucket cairn-files",
    "apply the migrations from 0000_tables.sql on",
    "save and set CAIRN_ADMIN_TOKEN",
    "save and set CAIRN_SIGNING_KEY",
    "set CAIRN_PUBLIC_URL to https://cairn.example.workers.dev",
    "create the Worker cairn",
  ]);
  expect(account.writes()).toEqual([]);
  expect(readdirSync(account.home, { recursive: true }).filter((name) => name.includes("cairn"))).toEqual([]);
});

it("takes over no Worker or database of another program, and refuses a bad name", async () => {
  const account = await startAccount();
  const url = await account.address("none");
  account.state.workers.shop = newWorker();
  account.state.databases.push({ name: "orders", uuid: "orders" });
  await account.query("orders", "CREATE TABLE ledger (id)");
  for (const [name, cause] of [
    ["shop", "is not Cairn"],
    ["orders", "names no migration of Cairn's"],
    ["My team", "lower-case letters"],
  ])
    expect(await account.deploy("--name", name, "--url", url)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  expect(account.writes()).toEqual([]);
});

it("says what is missing when there is no login, no one account or no workers.dev subdomain", async () => {
  const account = await startAccount();
  const url = await account.address("cairn");
  const fails = async (code, cause, ...args) =>
    expect(await account.deploy(...args)).toMatchObject({ code, stderr: expect.stringMatching(cause) });
  account.state.accounts.unshift({ id: "home", name: "Home" });
  await fails(2, /Set CLOUDFLARE_ACCOUNT_ID.*home \(Home\), team \(Team\)/, "--url", url);
  account.env.CLOUDFLARE_ACCOUNT_ID = "team";
  account.state.subdomain = undefined;
  await fails(2, /no workers.dev subdomain.*\/team\/workers\/onboarding/, "--dry-run");
  await fails(2, /no workers.dev subdomain/, "--url", url);
  account.env.CLOUDFLARE_API_TOKEN = undefined;
  await fails(3, /wrangler login/, "--url", url);
  expect(account.writes()).toEqual([]);
});

it("takes the name and the account from a clone's wrangler.toml, as wrangler does", async () => {
  const clone = newFolder();
  for (const name of ["dist", "drizzle", "package.json"]) cpSync(name, join(clone, name), { recursive: true });
  symlinkSync(resolve("node_modules"), join(clone, "node_modules"));
  const config = readFileSync("wrangler.toml", "utf8").replace('name = "cairn"', 'name = "ours"\naccount_id = "team"');
  writeFileSync(join(clone, "wrangler.toml"), config);
  const account = await startAccount({ command: [process.execPath, join(clone, "dist/cli.js")] });
  account.env.CLOUDFLARE_ACCOUNT_ID = "home";
  const { stdout, stderr } = await account.deploy("--dry-run");
  expect(stdout, stderr).toMatch(/In the account team, .*create the Worker ours/s);
});

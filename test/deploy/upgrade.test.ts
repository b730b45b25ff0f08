import { cpSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { restClient } from "../support/client.ts";
import { startAccount } from "../support/cloudflare.ts";
import { newWorker, refuse } from "../support/cloudflare-api.ts";
import { newFolder } from "../support/node.ts";

const fixture = (name) => readFileSync(`test/fixtures/v2/${name}`, "utf8").trim();
const OBJECTS = {
  TASK_CHAIN: "TaskChain",
  LOG: "Log",
  SEARCH_INDEX: "SearchIndex",
  WAITING_ROOM: "WaitingRoom",
  NOTIFIER: "Notifier",
};
const SETTINGS = {
  logpush: true,
  limits: { cpu_ms: 1000 },
  placement: { mode: "smart" },
  tail_consumers: [{ service: "tail" }],
  observability: { enabled: true, head_sampling_rate: 0.5, redact_query_string: false },
};

/** What release 1.1 stored, under a Worker that someone set up and changed by hand. */
async function handMade() {
  const data = newFolder();
  cpSync("test/fixtures/v2/data", data, { recursive: true });
  const account = await startAccount({ data });
  const bindings = [
    { name: "DB", type: "d1", id: "cairn" },
    { name: "OAUTH_KV", type: "kv_namespace", namespace_id: "cairn-oauth" },
    ...Object.entries(OBJECTS).map(([name, class_name]) => ({ name, type: "durable_object_namespace", class_name })),
    { name: "RATE_LIMITER", type: "ratelimit", namespace_id: "1001", simple: { limit: 77, period: 60 } },
    { name: "EXTRA", type: "analytics_engine", dataset: "ours" },
    { name: "CAIRN_DEFAULT_GATES", type: "plain_text", text: "ci" },
    // Objects know this location, and R2 does not.
    { name: "CAIRN_LOCATION_HINT", type: "plain_text", text: "sam" },
    { name: "CAIRN_GITHUB_SECRET", type: "secret_text", text: "github" },
    { name: "CAIRN_ADMIN_TOKEN", type: "secret_text", text: fixture("data/admin-token") },
    { name: "CAIRN_SIGNING_KEY", type: "secret_text", text: fixture("data/signing-key") },
  ];
  account.state.databases.push({ name: "team-db", uuid: "cairn" });
  account.state.namespaces.push({ title: "OAUTH_KV", id: "cairn-oauth" });
  account.state.workers.cairn = newWorker({
    tag: "v2",
    settings: { ...SETTINGS, bindings, compatibility_flags: ["global_fetch_strictly_public"] },
    schedules: [{ cron: "* * * * *" }],
    routes: [{ pattern: "cairn.example.com/*" }],
  });
  return { account, url: await account.address("cairn") };
}

it.each([
  ["no bucket", [], "cairn-files"],
  ["a bucket of another name", [{ name: "FILES", type: "r2_bucket", bucket_name: "ours", jurisdiction: "eu" }], "ours"],
])("upgrades 1.1 with %s, and keeps all that was set by hand", async (_name, more, bucket_name) => {
  const { account, url } = await handMade();
  const { state } = account;
  state.workers.cairn.settings.bindings.push(...more);
  const before = structuredClone(account.bindings("cairn"));
  const { code, stderr } = await account.deploy("--url", url);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("migrations from 0011_");
  expect(account.bindings("cairn")).toEqual({
    FILES: { name: "FILES", type: "r2_bucket", bucket_name },
    CAIRN_PUBLIC_URL: { name: "CAIRN_PUBLIC_URL", type: "plain_text", text: url },
    ...before,
  });
  expect(state.workers.cairn).toMatchObject({ settings: SETTINGS, subdomain: { enabled: false } });
  expect(state.workers.cairn.settings.compatibility_flags).toContain("enable_request_signal");
  expect([state.databases.length, state.namespaces.length, state.buckets.length]).toEqual([1, 1, 1 - more.length]);
  expect(account.writes().filter((call) => /^\w+ \S+(routes|domains)/.test(call))).toEqual([]);

  const admin = restClient(fetch, url, fixture("data/admin-token"));
  await admin.task("after-the-upgrade");
  expect((await admin.get("/log/key")).trim()).toBe(fixture("verifier-key"));
});

it("keeps what was changed in the dashboard, through failed uploads whose messages quote no var", async () => {
  const { account, url } = await handMade();
  const worker = account.state.workers.cairn;
  const kept = {
    subdomain: { enabled: true, previews_enabled: true },
    schedules: [{ cron: "*/2 * * * *" }],
    domains: [{ hostname: "cairn.example.com" }],
  };
  const placement = { mode: "targeted", region: "aws:sa-east-1" };
  Object.assign(worker, structuredClone(kept), { editedIn: "dash", routes: [] });
  Object.assign(worker.settings, { placement, observability: undefined });
  account.bindings("cairn").CAIRN_SIGNING_KEY.type = "plain_text";
  const before = structuredClone(account.bindings("cairn"));
  expect(await account.deploy("--dry-run")).toMatchObject({ code: 2, stderr: expect.stringContaining("Pass --url") });

  for (const step of [/^POST \S+\/versions /, /^POST \S+\/deployments /]) {
    account.intercept = (call) => (step.test(call) ? refuse(10013, "An injected fault") : undefined);
    const { code, stderr } = await account.deploy("--url", url);
    expect({ code, stderr }).toEqual({ code: 3, stderr: expect.stringContaining("An injected fault") });
    expect(stderr).not.toContain(before.CAIRN_SIGNING_KEY.text);
  }
  account.intercept = undefined;
  expect(await account.deploy("--url", url)).toMatchObject({ code: 0 });
  expect(account.bindings("cairn")).toMatchObject(before);
  expect(worker).toMatchObject({ ...kept, settings: { placement, observability: { enabled: false } } });
});

it("does not put a Worker back on workers.dev that was taken off it, with its cron", async () => {
  const { account, url } = await handMade();
  const worker = Object.assign(account.state.workers.cairn, { routes: [], schedules: [] });
  expect(await account.deploy("--url", url)).toMatchObject({ code: 0 });
  expect(worker).toMatchObject({ subdomain: { enabled: false }, schedules: [{ cron: "* * * * *" }] });
});

it("adds the objects, and the redaction of logs, that a Worker of 1.0 lacks", async () => {
  const { account, url } = await handMade();
  const { settings } = Object.assign(account.state.workers.cairn, { tag: "v1" });
  const before = structuredClone(account.bindings("cairn"));
  settings.bindings = settings.bindings.filter(({ name }) => !Object.keys(OBJECTS).slice(2).includes(name));
  settings.observability = { enabled: true };
  expect(await account.deploy("--url", url)).toMatchObject({ code: 0 });
  expect(account.bindings("cairn")).toMatchObject(before);
  expect(account.state.workers.cairn).toMatchObject({
    tag: "v2",
    settings: { observability: { enabled: true, redact_query_string: true } },
  });
});

it("changes nothing where it would have to guess, replace or share", async () => {
  const { account, url } = await handMade();
  const refused = async (cause, ...args) =>
    expect(await account.deploy(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  await refused("Pass --url", "--dry-run");
  await refused("CAIRN_LOCATION_HINT is already sam", "--url", url, "--location", "weur");
  account.state.workers.cairn.settings.placement = { mode: "targeted" };
  await refused("placement that wrangler cannot carry over", "--url", url);
  delete account.state.workers.cairn.settings.placement;
  await refused("database team-db belongs to the Worker cairn", "--url", url, "--name", "team-db");
  account.state.workers.cairn.settings.bindings.pop();
  await refused("holds history, but the Worker has no signing key", "--url", url);
  delete account.state.workers.cairn;
  await refused("holds history, but the Worker has no signing key", "--url", url, "--name", "team-db");
  await account.query("cairn", "INSERT INTO d1_migrations (name) VALUES ('9999_later.sql')");
  await refused("from a newer Cairn", "--url", url, "--name", "team-db");
  expect(account.writes()).toEqual([]);
});

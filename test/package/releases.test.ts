// Release 1.1's own Worker, built from the git history, beside today's. It needs a clone that has that commit.
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { build } from "esbuild";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { WORKER_BUILD } from "../../scripts/worker-build.ts";
import { localSettings } from "../../src/cli/common/data-folder.ts";
import { runCron, runSql } from "../../src/cli/server/control.ts";
import { launch, migrate, runtimeOptions } from "../../src/cli/server/runtime.ts";
import { parseLines, restClient } from "../support/client.ts";
import { exportAndVerify, newFolder } from "../support/node.ts";

const RELEASE_1_1 = "976b8aa";
/** Earlier writers set an alarm to save their heads. Today's save none, so workerd drops that alarm with this warning. */
const LEFT_OVER_ALARM = /scheduled alarm without a handler/;
let released;

beforeAll(async () => {
  const folder = newFolder();
  const files = [RELEASE_1_1, "src", "package.json", "tsconfig.json"];
  execFileSync("tar", ["-x", "-C", folder], {
    input: execFileSync("git", ["archive", ...files], { maxBuffer: 2 ** 28 }),
  });
  const outfile = join(folder, "worker.js");
  const from = { entryPoints: [join(folder, "src/worker.ts")], nodePaths: [resolve("node_modules")] };
  await build({ ...WORKER_BUILD, ...from, outfile, bundle: true, format: "esm" });
  released = { modulesRoot: folder, modules: [{ type: "ESModule", path: outfile }] };
});

const readFixture = (version, name) => readFileSync(join("test/fixtures", version, name), "utf8");

function copyOf(version) {
  const data = newFolder();
  cpSync(join("test/fixtures", version, "data"), data, { recursive: true });
  return data;
}

/** Applies today's migrations to the folder, and serves it with today's Worker unless `worker` gives another. */
async function serve(data, worker = {}) {
  const settings = await localSettings(data);
  const handleRuntimeStdio = (stdout, stderr) => {
    stdout.resume();
    createInterface({ input: stderr }).on("line", (line) => LEFT_OVER_ALARM.test(line) || console.error(line));
  };
  const runtime = launch({ ...(await runtimeOptions({ port: 0, data, settings })), ...worker, handleRuntimeStdio });
  let stopped;
  const stop = () => (stopped ??= runtime.dispose());
  onTestFinished(stop);
  await migrate(runtime);
  const url = (await runtime.ready).origin;
  const token = settings.CAIRN_ADMIN_TOKEN;
  return { runtime, url, stop, admin: restClient(fetch, url, token), env: { CAIRN_URL: url, CAIRN_TOKEN: token } };
}

/** One of each kind of keyed write that needs no webhook. */
const WRITES = [
  ["POST", "/tasks", { id: "new", title: "Teapot", labels: ["z"], project_id: "later" }],
  ["PATCH", "/tasks/new", { commit: "c".repeat(40) }],
  ["POST", "/claims", { label: "z" }],
  ["POST", "/sessions", { session_id: "late", intent: "Go on" }],
  ["POST", "/tasks/new/thoughts", { type: "decision", content: "Use stoneware", session_id: "late" }],
  ["POST", "/tasks/new/thoughts/batch", { records: [{ type: "plan", content: "Fire it" }] }],
  ["POST", "/tasks/new/comments", { text: "Which glaze?" }],
  ["POST", "/sessions/late/finalize", {}],
];

async function writeAll({ admin }) {
  const answers = [];
  for (const [position, [method, path, body]] of WRITES.entries())
    answers.push(await admin[method.toLowerCase()](path, { ...body, idempotency_key: `key ${position}` }));
  return answers;
}

it("has 1.1 read and write on the migrated database, and today's Worker carry on from there", async () => {
  const data = copyOf("v2");
  const exported = parseLines(readFixture("v2", "export.jsonl"));
  const old = await serve(data, released);
  const { results } = await runSql(old.runtime, { sql: "SELECT name FROM d1_migrations ORDER BY name" });
  expect(results.map(({ name }) => name)).toEqual(readdirSync("drizzle").filter((name) => name.endsWith(".sql")));
  expect(parseLines(await old.admin.get("/export"))).toMatchObject(exported);
  expect(await old.admin.get("/tasks/done")).toMatchObject({ title: "Café ☕", ci: { status: "success" } });

  const answers = await writeAll(old);
  const { token } = await old.admin.as("agent", "passing");
  await old.admin.remove("/tokens/passing");
  await old.admin.post("/redactions", { index: answers[5].records[0].log_index, reason: "Private" });
  await runCron(old.runtime);
  expect((await old.admin.get("/search?query=stoneware")).results).toMatchObject([{ task_id: "new" }]);
  const { valid, log_size } = await old.admin.verify();
  // The last line is no entry. Only 1.1 writes rules 2.
  const added = parseLines(await old.admin.get("/export")).slice(exported.length - 1, -1);
  expect([valid, added.length >= WRITES.length + 3]).toEqual([true, true]);
  expect(new Set(added.map(({ entry }) => entry.rules))).toEqual(new Set([2]));
  await old.stop();

  const today = await serve(data);
  const repeated = await writeAll(today);
  expect(repeated.map(({ log_index }) => log_index)).toEqual(answers.map(({ log_index }) => log_index));
  expect(repeated[2].claim).toMatchObject(answers[2].claim);
  expect([repeated[3].session_id, repeated[4], repeated[6], repeated[7]]).toMatchObject([
    answers[3].session_id,
    answers[4],
    answers[6],
    answers[7],
  ]);
  expect(await today.admin.verify()).toMatchObject({ valid: true, log_size });
  expect((await restClient(fetch, today.url, token).refused("GET", "/tasks")).code).toBe("ERR_UNAUTHORIZED");
  await today.admin.think("new");
  expect(await exportAndVerify(today)).toMatchObject({ code: 0, size: log_size + 1 });
  await today.stop();

  // The upgrade is one-way from today's first entry.
  const back = await serve(data, released);
  expect((await back.admin.refused("POST", "/tasks", { title: "Too late" })).message).toContain("constraint");
  const { results: sizes } = await runSql(back.runtime, { sql: "SELECT count(*) AS size FROM ledger" });
  expect(sizes).toEqual([{ size: log_size + 1 }]);
});

it.each(["v1", "v2", "v3"])("answers each keyed write of fixture %s with what was stored", async (version) => {
  const { runtime, url, admin } = await serve(copyOf(version));
  const keyed = await runSql(runtime, { sql: "SELECT key FROM idempotency_keys WHERE actor <> ''" });
  expect(keyed.results).toEqual([{ key: "kept" }]);

  const agent = restClient(fetch, url, readFixture(version, "agent-token"));
  const { index, entry } = parseLines(readFixture(version, "export.jsonl")).at(-2);
  const { id, hash, prev_hash, timestamp, task_id, agent_id } = entry;
  const write = { type: "plan", content: "Once", idempotency_key: "kept" };
  const stored = { id, hash, prev_hash, timestamp, task_id, agent_id, content: "Once", log_index: index };
  expect(Object.values(stored)).not.toContain(undefined);
  expect(await agent.post("/tasks/open/thoughts", write)).toMatchObject(stored);
  const other = await agent.refused("POST", "/tasks/open/thoughts", { ...write, content: "Twice" });
  expect(other.code).toBe("ERR_IDEMPOTENCY_CONFLICT");
  expect(await admin.verify()).toMatchObject({ valid: true, log_size: index + 1 });
});

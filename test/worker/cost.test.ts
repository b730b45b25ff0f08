// In production every call to D1 or an object is a network trip, and every row is billed. These tests pin both.
import { abortAllDurableObjects, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { webhookClient } from "../support/webhooks.ts";
import {
  admin,
  BASE,
  connectMcp,
  dispatcher,
  fetchWorker,
  holdCommit,
  interceptD1,
  interceptObjects,
  isCommit,
  logObject,
  query,
  taskObject,
  useSettings,
  useSettingsIn,
} from "../support/workerd.ts";

const COMMIT = "a".repeat(40);
let agent;
let record;

beforeEach(async () => {
  agent = await admin.as("agent");
  await agent.task("done");
  await agent.think("done");
  await agent.patch("/tasks/done", { status: "DONE" });
  await agent.task("t", { project_id: "p", depends_on: ["done"], gates: ["ci", "reflection"] });
  await agent.post("/sessions", { session_id: "s", intent: "i" });
  record = await agent.think("t", "c", { type: "reflection", session_id: "s" });
});

/** Runs `work`, and returns the calls that it waited for. */
async function meter(work) {
  const used = { d1: 0, task: 0, log: 0, rowsWritten: 0, statements: [] };
  const DB = interceptD1(async (run, _sql, statements) => {
    used.d1++;
    used.statements.push(...statements);
    const results = await run();
    for (const result of [results].flat()) used.rowsWritten += result?.meta?.rows_written ?? 0;
    return results;
  });
  const counting = (namespace, counter) =>
    interceptObjects(namespace, async (run, method) => {
      // Nobody waits for a wake-up. Dropping it keeps the log's own reads out of the count.
      if (method === "wake") return;
      used[counter]++;
      return run();
    });
  const settings = { DB, TASK_CHAIN: counting(env.TASK_CHAIN, "task"), LOG: counting(env.LOG, "log") };
  await Promise.all([taskObject("t"), dispatcher(), logObject()].map((stub) => useSettingsIn(stub, settings)));
  useSettings(settings);
  await work();
  // The token's look-up every 3 seconds, and the log's alarm, may fall into any call.
  const incidental = used.statements.filter(({ sql }) =>
    /FROM tokens CROSS|FROM ledger WHERE idx < 0/.test(sql),
  ).length;
  return { ...used, d1: used.d1 - incidental };
}

describe("trips and rows", () => {
  it("acknowledges a warm append after one object call and one D1 call", async () => {
    const mcp = await connectMcp(agent.token);
    const once = { task: 1, d1: 1, log: 0 };
    expect(await meter(() => agent.think("t"))).toMatchObject({ ...once, rowsWritten: 8 });
    expect(await meter(() => mcp.call("thought_record", { task_id: "t", type: "plan", content: "c" }))).toMatchObject(
      once,
    );
    expect(
      await meter(() => agent.think("t", "c", { session_id: "s", idempotency_key: "k", agent_id: "a label" })),
    ).toMatchObject({
      ...once,
      rowsWritten: 11,
    });
    expect(await meter(() => agent.batch("t", times(100, String)))).toMatchObject({ ...once, rowsWritten: 800 });
  });

  it("appends to a task with one read more after its writer has left memory", async () => {
    const first = await runInDurableObject(taskObject("t"), (writer) => writer);
    await abortAllDurableObjects();
    expect(await runInDurableObject(taskObject("t"), (writer) => writer === first)).toBe(false);
    expect(await meter(() => agent.think("t"))).toMatchObject({ task: 1, d1: 2 });
  });

  it("places the writers and the log by CAIRN_LOCATION_HINT", async () => {
    const asked = new Set();
    const watched = (name) => ({
      getByName(id, options) {
        asked.add(`${name} ${options.locationHint}`);
        return env[name].getByName(id);
      },
    });
    useSettings({ CAIRN_LOCATION_HINT: " WEUR ", TASK_CHAIN: watched("TASK_CHAIN"), LOG: watched("LOG") });
    await agent.think("t");
    await agent.get("/status");
    expect([...asked]).toEqual(["TASK_CHAIN weur", "LOG weur"]);
    for (const settings of [{ CAIRN_LOCATION_HINT: "paris" }, { CAIRN_WRITERS: "0" }, { CAIRN_WRITERS: "two" }]) {
      useSettings(settings);
      expect((await agent.refused("GET", "/status")).message).toContain(Object.keys(settings)[0]);
    }
  });

  it("looks a busy token up once, not on every call", async () => {
    const fresh = await admin.as("agent", "fresh");
    stopClock();
    const { statements } = await meter(async () => {
      for (let turn = 0; turn < 20; turn++) await fresh.get("/ping");
    });
    expect(statements.filter(({ sql }) => sql.includes("FROM tokens CROSS"))).toHaveLength(1);
  });

  it.each([
    ["a get", () => agent.get("/tasks/t"), { task: 0, d1: 1, log: 0 }],
    ["a page of thoughts", () => agent.get("/thoughts?task_id=t"), { task: 0, d1: 1, log: 0 }],
    ["a page of history", () => agent.get("/tasks/t/history"), { task: 0, d1: 2, log: 0 }],
    ["an update", () => agent.patch("/tasks/t", { status: "PLAN" }), { task: 1, d1: 2, log: 0 }],
    ["a claim", () => agent.post("/claims"), { task: 2, d1: 4, log: 0 }],
    ["a proof", () => agent.get(`/thoughts/${record.id}/proof`), { task: 0, d1: 1, log: 1 }],
  ])("takes a fixed number of trips for %s", async (_name, work, trips) => {
    expect(await meter(work)).toMatchObject(trips);
  });

  it("commits the appends that wait together", async () => {
    let commits = 0;
    const hold = holdCommit((sql) => isCommit(sql) && ++commits);
    await useSettingsIn(taskObject("t"), { DB: hold.DB });
    const appends = inParallel(30, () => agent.think("t"));
    await hold.queued(taskObject("t"), 29);
    hold.release();
    await appends;
    expect(commits).toBe(2);
  });
});

describe("query plans", () => {
  it("scans no table on a hot path", async () => {
    const { statements } = await meter(async () => {
      await (await admin.as("agent", "fresh")).think("t", "c", { idempotency_key: "k", session_id: "s" });
      await agent.refused("POST", "/tasks/t/thoughts", { type: "plan", content: "c", session_id: "nope" });
      const { claim } = await agent.post("/claims", { project_id: "p" });
      await agent.post("/claims");
      await agent.post("/claims", { claim_id: claim.claim_id });
      await webhookClient(fetchWorker, BASE, env).report({ commit: COMMIT, status: "success" });
      await agent.patch("/tasks/t", { status: "DONE", commit: COMMIT, claim_id: claim.claim_id });
      await agent.post("/sessions/s/finalize");
      const filters = ["", "task_id=t", "session_id=s", "agent_id=agent", "task_id=t&agent_id=agent"].map(
        (filter) => `/thoughts?${filter}`,
      );
      for (const path of [
        "/tasks/t",
        "/tasks/t/history",
        `/thoughts/${record.id}/proof`,
        "/verify?task_id=t",
        ...filters,
      ])
        await agent.get(path);
    });
    expect(statements.length).toBeGreaterThan(40);
    const scans = new Set();
    for (const { sql, values } of statements) {
      for (const { detail } of await query(`EXPLAIN QUERY PLAN ${sql}`, ...values)) {
        if (
          /^SCAN (?!\(subquery|CONSTANT|(record|erased|line|ancestry|related|under|chosen|named|authors|worker)$|.*VIRTUAL TABLE)|AUTOMATIC/.test(
            detail,
          )
        )
          scans.add(detail);
      }
    }
    expect([...scans]).toEqual([]);
  });
});

import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { inParallel, sleep, times } from "../support/client.ts";
import { connectClient } from "../support/sign-in.ts";
import { admin, connectMcp, dispatcher, interceptD1, query, useSettings, useSettingsIn } from "../support/workerd.ts";

const room = () => env.WAITING_ROOM.getByName("waiting room");
const seated = (count) =>
  expect.poll(() => runInDurableObject(room(), ({ seats }) => seats.size), { timeout: 20_000 }).toBe(count);
const activity = (input = {}) => admin.get(`/activity?${new URLSearchParams(input)}`);
const indexesOf = (...pages) => pages.flatMap(({ entries }) => entries.map(({ log_index }) => log_index));

async function allPages(input) {
  const pages = [await activity(input)];
  while (pages.at(-1).has_more) pages.push(await activity({ ...input, cursor: pages.at(-1).next_cursor }));
  return pages;
}

describe("activity", () => {
  it("lists entries as history does, by each filter and in both orders", async () => {
    const start = await activity();
    expect(start).toMatchObject({ entries: [], has_more: false, next_cursor: expect.any(String) });
    const ana = await admin.as("agent", "ana");
    await admin.task("a", { project_id: "p" });
    await admin.task("b");
    await ana.think("a", "x".repeat(2000), { agent_id: "admin" });
    await admin.think("b", "Two", { agent_id: "ana" });
    await ana.post("/claims", { id: "a" });
    await admin.put("/projects/p", { gates: ["ci"] });
    expect((await activity({ task_id: "a" })).entries).toEqual(await admin.history("a"));
    for (const [filter, expected] of [
      [{}, [0, 1, 2, 3, 4, 5, 6]],
      [{ actor: "ana" }, [3, 5]],
      [{ project_id: "p" }, [1, 3, 5, 6]],
      [{ task_id: "b" }, [2, 4]],
      [{ task_id: "none" }, []],
      [{ kind: " Thought", actor: "admin" }, [4]],
      [{ since: "2999-01-01T00:00:00+02:00" }, []],
    ]) {
      expect(indexesOf(...(await allPages({ ...filter, limit: 1 })))).toEqual(expected);
      const newest = await allPages({ ...filter, limit: 2, order: "newest" });
      expect([indexesOf(...newest), newest.at(-1).next_cursor]).toEqual([expected.toReversed(), null]);
    }
    expect(indexesOf(await activity({ cursor: start.next_cursor }))).toHaveLength(7);
    const [brief] = (await activity({ kind: "thought", view: "brief" })).entries;
    expect([brief.hash, brief.content]).toEqual([undefined, expect.stringContaining("has all 2000 characters")]);
    for (const [field, value] of Object.entries({ kind: "task", cursor: "c7", since: "today", wait_seconds: 26 }))
      expect((await admin.refused("GET", `/activity?${field}=${value}`)).details.issues[0].path).toEqual([field]);
  });

  it("misses nothing where a page ends for its size", async () => {
    const mcp = await connectMcp();
    await admin.task("t");
    const { claim } = await admin.post("/claims", {});
    for (const _renewal of times(200, String)) await admin.post("/claims", { claim_id: claim.claim_id });
    const pages = [await mcp.call("activity_list", { limit: 500 })];
    while (pages.at(-1).has_more)
      pages.push(await mcp.call("activity_list", { limit: 500, cursor: pages.at(-1).next_cursor }));
    expect([pages.length, indexesOf(...pages)]).toEqual([2, times(202, (index) => index)]);
  });

  it("bounds each page's scan, and seeks by time and by task", async () => {
    // One entry a second, of one task but for the last.
    await query(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 25000)
      INSERT INTO ledger (idx, mac, entry) SELECT i, '', json_object('kind', 'task.woken', 'task_id', iif(i < 25000, 't', 'u'),
        'task_seq', i % 25000, 'actor', iif(i IN (0, 9999, 10000, 15000, 24999), 'rare', 'common'),
        'at', strftime('%Y-%m-%dT%H:%M:%fZ', 1900000000 + i, 'unixepoch')) FROM n`);
    const rare = [0, 9999, 10_000, 15_000, 24_999];
    for (const filter of [{ actor: "rare" }, { actor: "rare", task_id: "t" }]) {
      const [oldest, newest] = [await allPages(filter), await allPages({ ...filter, order: "newest" })];
      expect([oldest.length, indexesOf(...oldest)]).toEqual([3, rare]);
      expect([newest.length, indexesOf(...newest)]).toEqual([3, rare.toReversed()]);
    }
    let rowsRead = 0;
    const count = async (run) => {
      const result = await run();
      rowsRead += result.meta.rows_read;
      return result;
    };
    useSettings({ DB: interceptD1(count) });
    const since = new Date((1_900_000_000 + 24_998) * 1000).toISOString();
    expect(indexesOf(await activity({ since }))).toEqual([24_998, 24_999, 25_000]);
    expect(indexesOf(await activity({ task_id: "u" }))).toEqual([25_000]);
    expect(indexesOf(await activity({ task_id: "t", cursor: "c20000", limit: 1 }))).toEqual([20_001]);
    expect(indexesOf(await activity({ order: "newest", limit: 1 }))).toEqual([25_000]);
    expect(rowsRead).toBeLessThan(1000);
  });
});

// The time limits are under 25 seconds, after which a waiter that nobody woke looks again anyway.
describe("a waiter", () => {
  it("is woken by the commit that it waits for, and asks D1 nothing until then", async () => {
    await admin.task("t", { status: "CANCELLED" });
    let calls = 0;
    const DB = interceptD1((run) => {
      calls++;
      return run();
    });
    useSettings({ DB });
    for (const stub of [room(), dispatcher()]) await useSettingsIn(stub, { DB });
    const feed = activity({ cursor: "c0", kind: "task.created", wait_seconds: 25 });
    const claim = admin.post("/claims", { wait_seconds: 25, idempotency_key: "k" });
    await seated(2);
    await sleep(1500);
    calls = 0;
    await sleep(1500);
    expect(calls).toBe(0);
    // The second commit follows too soon to wake anyone itself.
    await admin.think("t");
    await sleep(200);
    await admin.task("u");
    expect(await feed).toMatchObject({ entries: [{ task_id: "u" }] });
    expect(await claim).toMatchObject({ task: { id: "u" } });
    const repeat = await admin.post("/claims", { wait_seconds: 25, idempotency_key: "k" });
    expect(repeat.claim).toEqual((await claim).claim);
  }, 24_000);

  it("gets a task whose lease or wait runs out, and otherwise nothing", async () => {
    await admin.task("leased");
    await admin.task("parked");
    await admin.post("/claims", { id: "leased", lease_seconds: 2 });
    await admin.remove("/tasks/parked/claim", { wait_until: "2999-01-01T00:00:00Z" });
    const claims = inParallel(2, () => admin.post("/claims", { wait_seconds: 25 }));
    const empty = admin.post("/claims", { wait_seconds: 1, label: "x" });
    await admin.remove("/tasks/parked/claim", { wait_until: new Date(Date.now() + 2500).toISOString() });
    expect(await empty).toMatchObject({ task: null });
    expect((await claims).map(({ task }) => task.id).sort()).toEqual(["leased", "parked"]);
  }, 24_000);

  it("moves its cursor past entries that came while it waited, and did not match", async () => {
    await admin.task("before");
    let committed;
    // Commits once the feed has begun to wait, and before its second is over.
    const wait = async (waiter) => {
      committed ??= admin.task("meanwhile");
      await committed;
      return room().wait(waiter);
    };
    useSettings({ WAITING_ROOM: { getByName: () => ({ wait, wake: () => room().wake() }) } });
    expect(await activity({ kind: "ci", wait_seconds: 1 })).toMatchObject({ entries: [], next_cursor: "c1" });
  });

  it("gets nothing once its token is revoked, by whatever door it came", async () => {
    const agent = await admin.as("agent");
    const mcp = await connectMcp((await connectClient(agent.token)).access_token);
    const waits = [
      agent.send("GET", "/activity?cursor=c0&wait_seconds=25"),
      agent.refused("POST", "/claims", { wait_seconds: 25 }),
      mcp.refused("task_claim", { wait_seconds: 25 }),
    ];
    await seated(3);
    await admin.remove("/tokens/agent");
    await admin.task("t");
    const [feed, ...claims] = await Promise.all(waits);
    expect([feed.body, ...claims].map(({ code }) => code)).toEqual(times(3, () => "ERR_UNAUTHORIZED"));
    expect(feed.headers.get("WWW-Authenticate")).toContain("invalid_token");
    expect((await admin.get("/tasks/t")).claim).toBeNull();
  });

  it("is refused past its token's share of the room", async () => {
    const other = await admin.as("auditor");
    const waits = inParallel(200, () => activity({ cursor: "c0", wait_seconds: 25 }));
    await seated(200);
    expect(await admin.refused("POST", "/claims", { wait_seconds: 25 })).toMatchObject({ code: "ERR_RATE_LIMITED" });
    const last = other.get("/activity?cursor=c0&wait_seconds=25");
    await seated(201);
    await admin.task("t");
    expect(indexesOf(...(await waits), await last)).toEqual(times(201, () => 1));
  });
});

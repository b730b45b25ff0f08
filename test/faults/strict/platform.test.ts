import { beforeAll, beforeEach, describe, expect, it } from "vitest";
import { inParallel, times } from "../../support/client.ts";
import { ERRORS, TOO_BIG } from "../../support/strict-platform/limits.ts";
import { startStrict } from "../../support/strict-platform/server.ts";

const GREEDY = JSON.stringify("../../faults/strict/greedy-worker.ts");
const TOO_MANY = { error: ERRORS.tooManyCalls };

let server;
const query = (sql, values, method) => server.post("/query", { sql, values, method });
const insert = (...values) => query("INSERT INTO notes VALUES (?, ?)", values, "run");
const stored = async () => (await server.query("SELECT count(*) AS count FROM notes"))[0].count;

beforeAll(async () => {
  server = await startStrict({
    source: `export { Greedy, default } from ${GREEDY};`,
    overrides: { durableObjects: { GREEDY: { className: "Greedy", useSQLite: true } } },
  });
  await server.query("CREATE TABLE notes (first TEXT, second TEXT)");
});

beforeEach(() => Promise.all([server.impose({}), server.query("DELETE FROM notes")]));

describe("the strict platform", () => {
  it("gives rows as D1 does, also where two columns have one name", async () => {
    expect(await query("SELECT a.value, b.value FROM json_each('[2,1]') a, json_each('[3]') b ORDER BY 1")).toEqual({
      result: [
        [1, 3],
        [2, 3],
      ],
    });
  });

  it("takes 2,000,000 bytes in a value or a row, and no more", async () => {
    const half = "é".repeat(500_000);
    expect(await insert(half + half, "")).toHaveProperty("result");
    expect(await insert(`${half}${half}x`, "")).toEqual({ error: TOO_BIG });
    expect(await insert(half, `${half}x`)).toEqual({ error: TOO_BIG });
    expect(await query("SELECT first || 'x' FROM notes")).toEqual({ error: TOO_BIG });
    expect([await stored(), (await server.impose({})).refusals]).toEqual([1, times(3, () => `worker: ${TOO_BIG}`)]);
  });

  it("takes 1,000 calls in a request, and no more", async () => {
    expect(await server.post("/repeat", { count: 1001 })).toEqual(TOO_MANY);
    expect(await server.post("/repeat", { count: 1 })).toEqual({ result: 1 });
    expect(await server.impose({})).toMatchObject({ calls: { worker: 1002 }, refusals: { length: 1 } });
  });

  describe("in an object", () => {
    const ask = (method, count) => server.post("/object", { method, count });
    beforeEach(() => server.impose({ callsAnInvocation: 10 }));

    it.each(["repeat", "inAlarm"])("counts each invocation afresh: %s", async (method) => {
      for (const _turn of [1, 2]) expect(await ask(method, 10)).toEqual({ result: 10 });
      expect(await ask(method, 11)).toEqual(TOO_MANY);
    });

    it("gives nothing more for a call of its own method", async () => {
      expect(await ask("viaOwnMethod", 6)).toEqual(TOO_MANY);
    });

    it("charges a loop to the invocation that started it", async () => {
      expect([await ask("handOver", 6), await ask("handOver", 6)]).toEqual([{ result: 6 }, TOO_MANY]);
    });

    it("has one allowance for invocations that overlap", async () => {
      expect(await inParallel(2, () => ask("together", 6))).toContainEqual(TOO_MANY);
    });
  });

  it.each([
    ["raw", 4],
    ["all", 4],
    ["batch", 8],
  ])("refuses a call that reads too many rows: %s", async (method, rows) => {
    await server.query("INSERT INTO notes SELECT value, '' FROM json_each('[1,2,3,4]')");
    const scan = () => query("SELECT first FROM notes WHERE second = 'none'", [], method);
    await server.impose({ rowsACall: rows });
    expect(await scan()).toHaveProperty("result");
    await server.impose({ rowsACall: rows - 1 });
    expect(await scan()).toEqual({ error: ERRORS.outOfTime });
  });

  it("takes one call at a time, and refuses those that its queue cannot hold", async () => {
    await server.impose({ callMs: 100, queuedCalls: 3 });
    const { outcomes, ms } = await server.post("/crowd", { count: 6 });
    expect(outcomes).toEqual([...times(4, () => ({ result: 1 })), ...times(2, () => ({ error: ERRORS.queueFull }))]);
    expect(ms).toBeGreaterThanOrEqual(399);
  });

  it("fills up, and can then be read and emptied", async () => {
    const { size_after } = (await insert("", "")).result.meta;
    await server.impose({ ballastBytes: 10_000_000_000 - size_after - 100_000 });
    expect(await insert("x".repeat(200_000), "")).toHaveProperty("result");
    expect(await insert("", "")).toEqual({ error: ERRORS.databaseFull });
    expect(await query("SELECT count(*) FROM notes")).toEqual({ result: [[2]] });
    expect(await query("DELETE FROM notes", [], "run")).toHaveProperty("result");
  });

  it("takes one write a second to a key of KV", async () => {
    const steps = [
      ["put", "a"],
      ["put", "b"],
      ["put", "a"],
      ["delete", "a"],
      ["wait", 1010],
      ["put", "a"],
    ];
    const refused = (method) => `KV ${method} failed: 429 Too Many Requests`;
    expect(await server.post("/kv", { steps })).toEqual([null, null, refused("PUT"), refused("DELETE"), null, null]);
  });

  it.each([
    ["before", 0],
    ["after", 1],
  ])("fails a matching call %s its commit, as often as it was told", async (when, rows) => {
    await server.impose({ fault: { message: ERRORS.internal, when, sql: "INSERT", times: 1 } });
    expect(await query("SELECT 2 AS two")).toEqual({ result: [[2]] });
    expect([await insert("", ""), await stored()]).toEqual([{ error: ERRORS.internal }, rows]);
    expect(await insert("", "")).toHaveProperty("result");
  });
});

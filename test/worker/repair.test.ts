// every-cell.test.ts repairs an edit of each column, and test/cli/repair.test.ts runs the command.
import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { formatLines, parseLines, times } from "../support/client.ts";
import { COMMIT, useNewKey } from "../support/fleet.ts";
import { runCron } from "../support/grants.ts";
import { answer, repair } from "../support/repair.ts";
import { emptyCaches } from "../support/storage.ts";
import { partOf, readWhole, said } from "../support/transcripts.ts";
import {
  admin,
  BASE,
  fetchWorker,
  ledgerSize,
  logObject,
  query,
  tamper,
  useSettings,
  verifyExport,
} from "../support/workerd.ts";

const PARTS = "/tasks/t/transcripts";
const TABLES = ["ledger", "thought_records", "tasks", "sessions", "tokens", "projects", "idempotency_keys"];
const health = async () => (await fetchWorker(`${BASE}/health`)).status;
const exported = () => admin.get("/export");
const dump = () => Promise.all([...TABLES, "repair_removals"].map((table) => query(`SELECT * FROM ${table}`)));
const triggers = () => query("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY name");
const contents = async () => (await admin.records()).map(({ content }) => content);
const listed = ({ removals }) => removals.map(({ what, log_index }) => `${what} ${log_index}`);

/** Gives a function that takes D1 back to now, as Time Travel does. */
async function bookmark() {
  const columns = async (table) => (await query(`PRAGMA table_info(${table})`)).map(({ name }) => `"${name}"`).join();
  for (const table of TABLES) await query(`CREATE TABLE then_${table} AS SELECT ${await columns(table)} FROM ${table}`);
  return () =>
    tamper(async () => {
      for (const table of TABLES) {
        await query(`DELETE FROM ${table}`);
        await query(`INSERT INTO ${table} (${await columns(table)}) SELECT * FROM then_${table}`);
      }
      emptyCaches();
    });
}

/** Runs `write` before the log has noticed any damage. */
function beforeTheLogLooks(write) {
  return runInDurableObject(logObject(), async (log, { storage }) => {
    log.wake = async () => {};
    await storage.deleteAlarm();
  })
    .then(write)
    .finally(() => runInDurableObject(logObject(), (log) => delete log.wake));
}

/** The history is valid under the key that it had, and begins with the lines of `copy`. */
async function expectWhole(copy) {
  expect(await admin.verify()).toMatchObject({ valid: true });
  expect(await health()).toBe(200);
  const [now, before] = [await exported(), copy.slice(0, copy.lastIndexOf('{"checkpoint"'))];
  expect(now.slice(0, before.length)).toBe(before);
  expect(await verifyExport(now)).toMatchObject({ origin: "cairn.test/log" });
}

async function seed() {
  await admin.task("t", { description: "About", labels: ["x"] });
  return admin.batch("t", ["one", "two\0é😀", "three"]);
}

it("changes nothing in a sound history, and records that it ran", async () => {
  await seed();
  const [copy, guards] = [await exported(), await triggers()];
  const nothing = { entries: 0, texts: 0, rows: 0, repeated: 0, removed: 0 };
  expect(await repair()).toEqual({ ...nothing, log_index: 4, removals: [] });
  await expectWhole(copy);
  expect(parseLines(await exported()).at(-2).entry).toMatchObject({ kind: "log.repaired", actor: "admin", ...nothing });
  expect(await triggers()).toEqual(guards);
  expect((await admin.post("/claims", { label: "x" })).task.id).toBe("t");
});

it("runs without a bucket, and beside a backup that cannot be read", async () => {
  await seed();
  await env.FILES.put("backups/cairn.test%2Flog/manifest.json", "Damaged");
  expect((await admin.get("/backups")).backups).toMatchObject([{ fault: expect.stringContaining("was changed") }]);
  expect(await repair()).toMatchObject({ log_index: 4 });
  useSettings({ FILES: undefined });
  expect(await repair()).toMatchObject({ log_index: 5 });
});

describe("an edit", () => {
  it.each([
    ["an entry", "UPDATE ledger SET entry = replace(entry, 'admin', 'mallory') WHERE idx = 2", ["entry 2"]],
    [
      "a deleted entry and record",
      "DELETE FROM ledger WHERE idx = 2; DELETE FROM thought_records WHERE log_index = 2",
      [],
    ],
    ["a deleted first entry", "DELETE FROM ledger WHERE idx = 0", []],
    [
      "two swapped entries",
      "UPDATE ledger SET idx = -idx WHERE idx IN (1, 2); UPDATE ledger SET idx = 3 + idx WHERE idx < 0",
      ["entry 1", "entry 2"],
    ],
    ["an entry below the ledger", "UPDATE ledger SET idx = -5 WHERE idx = 1", ["entry -5"]],
    ["a content", "UPDATE thought_records SET content = 'lie' WHERE log_index = 2", ["text 2"]],
    ["a moved record", "UPDATE thought_records SET log_index = 50 WHERE log_index = 2", ["record 50"]],
    ["a row far past the ledger", "UPDATE tasks SET log_index = 9223372036854775806", ["row 9223372036854776000"]],
    ["all of it", TABLES.map((table) => `DELETE FROM ${table}`).join(";"), []],
  ])("is mended: %s", async (_name, damage, removals) => {
    await seed();
    const [copy, task, guards] = [await exported(), await admin.get("/tasks/t"), await triggers()];
    await tamper(damage);
    expect(await admin.verify()).toMatchObject({ valid: false });
    expect(await health()).toBe(503);
    expect(listed(await repair(copy))).toEqual(removals);
    expect(await health()).toBe(200);
    await expectWhole(copy);
    expect(await admin.get("/tasks/t")).toEqual(task);
    expect(await triggers()).toEqual(guards);
    await admin.think("t");
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("of a row, a MAC or a record's field needs no copy", async () => {
    await seed();
    const copy = await exported();
    await tamper(
      "UPDATE tasks SET status = 'DONE', title = 'x'; UPDATE ledger SET mac = 'x'; UPDATE thought_records SET actor = 'x'",
    );
    expect(await repair()).toMatchObject({ entries: 4, texts: 3, rows: 1, removed: 0 });
    await expectWhole(copy);
  });

  it.each([
    ["changed", "replace(detail, 'About', 'Lie')"],
    ["erased", "NULL"],
  ])(
    "that %s a detail which no copy has puts no lie in the task's row, and lists the row's text",
    async (_name, edit) => {
      await seed();
      await admin.patch("/tasks/t", { title: "Sound" });
      const [copy, task] = [await exported(), await admin.get("/tasks/t")];
      await tamper(`UPDATE ledger SET detail = ${edit} WHERE idx = 0`);
      expect(await repair()).toMatchObject({
        lost_texts: { count: 1, first_index: 0 },
        removals: [{ what: "text", log_index: 0, stored: "description of task t", text: "About" }],
      });
      expect(await admin.get("/tasks/t")).toMatchObject({ title: "Sound", description: "[redacted]" });
      expect((await repair()).removals).toEqual([]);
      await repair(copy);
      await expectWhole(copy);
      expect(await admin.get("/tasks/t")).toEqual(task);
    },
  );

  it("that deleted a record which no copy has is settled by a redaction", async () => {
    await seed();
    await tamper("DELETE FROM thought_records WHERE log_index = 2");
    expect(await repair()).toMatchObject({ lost_texts: { count: 1, first_index: 2 } });
    await admin.post("/redactions", { index: 2, reason: "Lost" });
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("of a receipt deletes that receipt alone, among thousands", async () => {
    await admin.task("t", { idempotency_key: "kept" });
    await admin.task("u", { idempotency_key: "z" });
    await tamper(`UPDATE idempotency_keys SET log_index = 0 WHERE key = 'z';
      WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4100)
      INSERT INTO idempotency_keys (actor, key, digest) SELECT 'admin', 'old ' || i, 'd' FROM n`);
    expect((await repair()).removals).toEqual([
      { what: "receipt", log_index: 0, stored: '{"actor":"admin","key":"z"}', text: null },
    ]);
    expect(await admin.verify()).toMatchObject({ valid: true });
    expect(await admin.task("t", { idempotency_key: "kept" })).toMatchObject({ id: "t" });
  });

  it("of a transcript's events is mended, and search forgets a forged text", async () => {
    await seed();
    await admin.post(PARTS, partOf(0, [said("Hello")]));
    const copy = await exported();
    const [{ key }] = (await env.FILES.list({ prefix: "transcripts/" })).objects;
    await env.FILES.put(key, "{}");
    await tamper("UPDATE thought_records SET content = 'forgery' WHERE log_index = 1");
    const found = async (q) => (await admin.get(`/search?query=${q}`)).results.length;
    await found("one");
    const outcome = await repair(copy);
    expect(outcome).toMatchObject({ texts: 2, removals: [{ what: "text", log_index: 1, text: "forgery" }] });
    await expectWhole(copy);
    expect((await readWhole(admin, `${PARTS}/run`)).events).toMatchObject([said("Hello")]);
    expect([await found("one"), await found("forgery")]).toEqual([1, 0]);
  });
});

describe("a cut tail", () => {
  it("comes back with its rows, over several pages", { timeout: 60_000 }, async () => {
    await seed();
    const goBack = await bookmark();
    await admin.post("/sessions", { session_id: "s", intent: "Why" });
    for (const batch of times(21, (each) => each))
      await admin.batch(
        "t",
        times(100, (each) => `${batch} ${each}`),
        { session_id: "s" },
      );
    await admin.post("/sessions/s/finalize");
    await admin.post(PARTS, partOf(0, [said("Hello")], { commits: [COMMIT] }));
    await admin.task("child", { parent_id: "t" });
    await admin.put("/projects/p", { gates: ["approval"] });
    const agent = await admin.as("agent");
    await admin.remove("/tokens/agent");
    const [copy, tasks, size] = [await exported(), await admin.get("/tasks"), await ledgerSize()];
    await goBack();

    expect(await repair(copy)).toMatchObject({ entries: size - 4, removed: 0, repeated: 0, log_index: size });
    await expectWhole(copy);
    expect(await admin.get("/tasks")).toEqual(tasks);
    expect(await agent.refused("GET", "/tasks")).toMatchObject({ code: "ERR_UNAUTHORIZED" });
  });

  it("displaces the writes that took its place, lists them, and repeats their revocations and redactions", async () => {
    const [agent, [secret]] = [await admin.as("agent"), await seed()];
    const goBack = await bookmark();
    await admin.batch("t", ["four", "five"]);
    const copy = await exported();
    await goBack();
    await beforeTheLogLooks(async () => {
      const standIn = await admin.think("t", "stand-in");
      await admin.think("t", "second stand-in");
      await admin.task("late", { idempotency_key: "k" });
      for (const { log_index } of [secret, standIn])
        await admin.post("/redactions", { index: log_index, reason: "Leak" });
    });
    expect(await health()).toBe(503);
    await admin.remove("/tokens/agent");

    const outcome = await repair(copy);
    expect(outcome).toMatchObject({ entries: 2, repeated: 2 });
    expect(listed(outcome).filter((each) => !each.startsWith("receipt"))).toEqual([
      ...times(6, (each) => `entry ${5 + each}`),
      ...["record 5", "record 6", "row 7"],
    ]);
    expect(outcome.removals.flatMap(({ text }) => text ?? []).join()).toMatch(/Task late.*second stand-in/);
    expect(await admin.verify()).toMatchObject({ valid: true });
    expect(await verifyExport()).toMatchObject({ size: 10 });
    expect(await contents()).toEqual([null, "two\0é😀", "three", "four", "five"]);
    expect(await agent.refused("GET", "/tasks")).toMatchObject({ code: "ERR_UNAUTHORIZED" });
    expect(await admin.task("late", { idempotency_key: "k" })).toMatchObject({ id: "late" });
  });

  it("repeats a displaced revocation that its row has lost, and forgets the commits of a displaced part", async () => {
    const [agent] = [await admin.as("agent"), await seed()];
    const copy = await exported();
    await tamper("DELETE FROM ledger WHERE idx = 4; DELETE FROM thought_records WHERE log_index = 4");
    await beforeTheLogLooks(async () => {
      await admin.post(PARTS, partOf(0, [said("Hello")], { commits: [COMMIT] }));
      await admin.remove("/tokens/agent");
    });
    await tamper("UPDATE tokens SET revoked_at = NULL, revoke_index = NULL");
    expect(await repair(copy)).toMatchObject({ repeated: 1 });
    expect(await agent.refused("GET", "/tasks")).toMatchObject({ code: "ERR_UNAUTHORIZED" });
    expect(await query("SELECT * FROM made_commits")).toEqual([]);
  });

  it("comes back only as far as a gap in the copy, since a hole would rule out a restart", async () => {
    await seed();
    const gapped = formatLines(parseLines(await exported()).filter(({ index }) => index !== 2));
    await tamper("DELETE FROM ledger WHERE idx > 0");
    const outcome = await repair(gapped);
    expect(outcome).toMatchObject({ entries: 1, lost_entries: { count: 2, first_index: 2 } });
    expect(outcome.next_step).toContain("only a restart of the log will do");
    await useNewKey("cairn.test/second");
    await admin.post("/log/restart");
    await repair(gapped);
    expect([(await admin.verify()).valid, await contents()]).toEqual([true, ["one"]]);
  });

  it("that no copy covers needs a restart, after which a second repair mends the rest", async () => {
    const agent = await admin.as("agent");
    await seed();
    await admin.task("covered", { description: "Text" });
    await admin.think("covered", "Kept");
    const copy = await exported();
    await admin.think("t", "Lost");
    await admin.remove("/tokens/agent");
    await tamper("DELETE FROM ledger WHERE idx >= 5; DELETE FROM thought_records WHERE log_index = 6");

    const outcome = await repair(copy);
    expect(outcome).toMatchObject({
      entries: 2,
      repeated: 1,
      lost_entries: { count: 2, first_index: 7 },
      log_index: null,
    });
    expect(outcome.next_step).toContain("only a restart of the log will do");
    expect(await health()).toBe(503);
    await useNewKey("cairn.test/second");
    await admin.post("/log/restart");
    expect((await repair(copy)).removals).toContainEqual(expect.objectContaining({ what: "record", text: "Lost" }));
    expect(await admin.verify()).toMatchObject({ valid: true });
    expect(await admin.get("/tasks/covered")).toMatchObject({ description: "Text" });
    expect(await contents()).toContain("Kept");
    expect(await agent.refused("GET", "/tasks")).toMatchObject({ code: "ERR_UNAUTHORIZED" });
  });
});

describe("what it will not do", () => {
  it("take a forged entry, content, detail or events, or drop the entries after them", async () => {
    await seed();
    await admin.post(PARTS, partOf(0, [said("Hello")]));
    const copy = await exported();
    const forged = copy.replaceAll('"admin"', '"mallory"');
    await tamper("DELETE FROM ledger WHERE idx = 2");
    const before = await dump();
    const outcome = await repair(forged);
    expect(outcome).toMatchObject({ entries: 0, lost_entries: { count: 1, first_index: 2 } });
    expect(outcome.next_step).toContain("only a restore will do");
    expect(await dump()).toEqual(before);

    await tamper("UPDATE thought_records SET content = NULL WHERE log_index = 1; UPDATE ledger SET detail = NULL");
    await env.FILES.delete((await env.FILES.list({ prefix: "transcripts/" })).objects[0].key);
    const lies = copy.replace('"one"', '"lie"').replace("About", "Lie").replace("Hello", "Lie");
    expect(await repair(lies)).toMatchObject({ entries: 1, texts: 0, lost_texts: { count: 3, first_index: 0 } });
    expect(JSON.stringify(await dump())).not.toMatch(/"lie"|Lie/);
    await repair(copy);
    await expectWhole(copy);
  });

  it("sign an entry that somebody else appended", async () => {
    await Promise.all([seed(), admin.as("agent", "x")]);
    const copy = await exported();
    await tamper(`INSERT INTO ledger (idx, entry, mac) VALUES (5, '{"v":1,"kind":"token.revoked","name":"x"}', 'x')`);
    expect(await repair()).toMatchObject({ repeated: 0, removals: [{ what: "entry", log_index: 5 }] });
    await expectWhole(copy);
  });

  it("revive a redacted text, even where the redaction was deleted or rolled back", async () => {
    await seed();
    await admin.post(PARTS, partOf(0, [said("Hello")]));
    const [old, goBack] = [await exported(), await bookmark()];
    for (const index of [0, 1, 4]) await admin.post("/redactions", { index, reason: "Leak" });
    const current = await exported();
    const hasSecret = async () =>
      /About|"one"/.test(JSON.stringify(await dump())) ||
      (await env.FILES.list({ prefix: "transcripts/" })).objects.length > 0;

    await tamper("DELETE FROM ledger WHERE idx IN (0, 6); DELETE FROM thought_records WHERE log_index = 1");
    expect(await repair(old)).toMatchObject({ lost_entries: { count: 1, first_index: 6 } });
    expect(await hasSecret()).toBe(false);
    const both = old + current;
    await repair(both);
    expect(await hasSecret()).toBe(false);

    const repaired = await exported();
    await goBack();
    expect(await hasSecret()).toBe(true);
    expect((await repair(old + repaired)).removals).toEqual([]);
    expect(await hasSecret()).toBe(false);
    await expectWhole(current);
  });

  it("list the text of a redacted record that was moved", async () => {
    await seed();
    await admin.post("/redactions", { index: 1, reason: "Leak" });
    await tamper("UPDATE thought_records SET log_index = 50, content = 'one' WHERE log_index = 1");
    expect((await repair()).removals).toMatchObject([{ what: "record", log_index: 50, text: null }]);
  });

  it("put back events whose redaction may have been lost at a restart", async () => {
    await admin.task("t");
    await admin.post(PARTS, partOf(0, [said("Hello")]));
    const copy = await exported();
    await admin.post("/redactions", { index: 1, reason: "Leak" });
    await tamper("DELETE FROM ledger WHERE idx = 2");
    await useNewKey("cairn.test/second");
    await admin.post("/log/restart");
    expect(await repair(copy)).toMatchObject({ lost_texts: { count: 1, first_index: 1 } });
    expect((await env.FILES.list({ prefix: "transcripts/" })).objects).toEqual([]);
  });

  it("put back a text whose redaction may have been lost at a restart", async () => {
    await seed();
    const copy = await exported();
    await admin.post("/redactions", { index: 1, reason: "Leak" });
    await tamper("DELETE FROM ledger WHERE idx = 4");
    // With its index taken, the size alone does not show the loss.
    await beforeTheLogLooks(() => admin.task("stand-in"));
    await useNewKey("cairn.test/second");
    await admin.post("/log/restart");

    const outcome = await repair(copy);
    expect(outcome).toMatchObject({ lost_texts: { count: 1, first_index: 1 } });
    expect((await contents())[0]).toBe(null);
    expect(outcome.next_step).toContain("POST /v1/redactions");
    await admin.post("/redactions", { index: 1, reason: "Lost" });
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("run under another key, or where the log has lost its storage and cannot tell what it signed", async () => {
    await seed();
    await tamper("UPDATE ledger SET mac = 'x' WHERE idx = 1");
    const before = await dump();
    await runInDurableObject(logObject(), (_log, { storage }) => storage.kv.delete("state"));
    expect((await admin.refused("POST", "/repair", {})).message).toContain("stopped at index 1");
    await useNewKey("cairn.test/second");
    expect(await admin.refused("POST", "/repair", {})).toMatchObject({ code: "ERR_LOG_DIVERGED", wrong_key: true });
    expect([await dump(), await query("SELECT * FROM repair_marker")]).toEqual([before, []]);
  });

  it("write to an empty deployment, which a restore would then refuse", async () => {
    expect((await admin.refused("POST", "/repair", {})).message).toContain("`cairn restore`");
    expect([await ledgerSize(), await health()]).toEqual([0, 200]);
  });

  it("call a history whole that the log has rebuilt shorter than its own backup", async () => {
    await admin.task("first");
    const goBack = await bookmark();
    await seed();
    await runCron();
    await goBack();
    await runInDurableObject(logObject(), (_log, { storage }) => storage.kv.delete("state"));
    expect(await admin.verify()).toMatchObject({ valid: true, log_size: 1 });
    expect((await admin.refused("POST", "/repair", {})).message).toContain("this log does not continue");
    expect(await ledgerSize()).toBe(1);
  });

  it("write in the name of an admin whom the mended history has revoked", async () => {
    const former = await admin.as("admin", "former");
    const goBack = await bookmark();
    await admin.remove("/tokens/former");
    const copy = await exported();
    await goBack();
    await expect(repair(copy, { client: former })).rejects.toThrow("401");
    await repair(copy);
    await expectWhole(copy);
  });
});

describe("while it runs", () => {
  it("pauses writes, search and health, but not reads, until it is stopped", async () => {
    await seed();
    const { cursor } = await repair(undefined, { until: "rows" });
    for (const [method, path, body] of [
      ["POST", "/tasks", { title: "x" }],
      ["POST", "/tasks/t/thoughts", { type: "plan", content: "x" }],
      ["POST", "/log/restart"],
      ["GET", "/search?query=one"],
    ])
      expect(await admin.refused(method, path, body)).toMatchObject({
        status: 503,
        message: expect.stringContaining("being repaired"),
      });
    expect([await health(), (await contents()).length]).toEqual([503, 3]);

    expect([await admin.remove("/repair"), await admin.remove("/repair")]).toEqual([
      { was_under_way: true },
      { was_under_way: false },
    ]);
    expect((await admin.refused("POST", "/repair", { cursor })).message).toContain("was stopped");
    await admin.think("t");
    expect(await health()).toBe(200);
  });

  it("can be begun again from any stage, and then lists all that both runs took out", async () => {
    await seed();
    for (const until of ["tail", "texts", "rows", "receipts", "removals", "finish"]) {
      const copy = await exported();
      await tamper("UPDATE ledger SET entry = entry || ' ' WHERE idx = 2; UPDATE tasks SET title = 'x'");
      const { cursor } = await repair(copy, { until });
      const outcome = await repair(copy);
      expect([outcome.entries, outcome.rows, listed(outcome)], until).toEqual([1, 1, ["entry 2"]]);
      expect(await admin.refused("POST", "/repair", { cursor })).toMatchObject({ code: "ERR_INVALID_TRANSITION" });
      await expectWhole(copy);
    }
  });

  it("takes a step that is sent several times at once only once", async () => {
    await seed();
    const copy = await exported();
    await tamper("UPDATE ledger SET entry = entry || ' ' WHERE idx = 2");
    const { cursor } = await admin.post("/repair", {});
    const body = answer(await admin.post("/repair", { cursor }), copy);
    await Promise.all(times(4, () => admin.send("POST", "/repair", body)));
    expect(await repair(copy)).toMatchObject({ entries: 1, removed: 1 });
  });

  it("appends a revocation only once, though its step is sent several times at once", async () => {
    await admin.as("agent");
    await tamper("UPDATE tokens SET revoked_at = created_at, revoke_index = 1");
    const { cursor } = await repair(undefined, { until: "tail" });
    await Promise.all(times(4, () => admin.send("POST", "/repair", { cursor })));
    expect(await query("SELECT idx FROM ledger WHERE kind = 'token.revoked'")).toEqual([{ idx: 1 }]);
  });

  it("stops at an entry that was changed behind it, and refuses a cursor that is not its own", async () => {
    await seed();
    const copy = parseLines(await exported());
    const { cursor } = await repair(formatLines(copy), { until: "texts" });
    await tamper("UPDATE ledger SET entry = entry || ' ' WHERE idx = 2");
    expect((await admin.refused("POST", "/repair", { cursor })).message).toContain("changed at index 2");
    expect(await admin.refused("POST", "/repair", { cursor: `x${cursor}` })).toMatchObject({ code: "INVALID_PARAMS" });
  });
});

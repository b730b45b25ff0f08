import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import worker from "../../src/worker.ts";
import { times } from "../support/client.ts";
import { redact, search, snippets } from "../support/search.ts";
import { admin, loggedEvents, query, tamper, useSettings, useSettingsIn } from "../support/workerd.ts";

const index = () => env.SEARCH_INDEX.getByName("search");
const inIndex = (work) => runInDurableObject(index(), (_instance, { storage }) => work(storage.sql));
/** Every value in every table of the index, blobs included, as text. */
const indexContents = () =>
  inIndex((sql) => {
    const tables = sql.exec("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf_*'").toArray();
    const values = tables.flatMap(({ name }) => [...sql.exec(`SELECT * FROM ${name}`).raw()].flat());
    return values.map((value) => (value instanceof ArrayBuffer ? Buffer.from(value).toString("latin1") : value)).join();
  });

describe("the index", () => {
  it("holds no word of a redacted text once the redaction is acknowledged", async () => {
    await admin.task("t", { description: "wvutsrqp" });
    const record = await admin.think("t", "The key is zqxjkvbw");
    await admin.batch("t", ["The key is safe"]);
    await search("key");
    expect(await indexContents()).toMatch(/wvutsrqp.*zqxjkvbw/s);
    await redact(record);
    await redact({ log_index: 0 });
    expect(await indexContents()).not.toMatch(/vutsrqp|qxjkvbw/);
    expect(await snippets("zqxjkvbw wvutsrqp key")).toEqual(["The key is safe"]);
    expect(await indexContents()).not.toMatch(/vutsrqp|qxjkvbw/);
  });

  it("keeps no redacted word as the key of one of its pages", async () => {
    await admin.task("t");
    const words = (suffix) => times(4000, (n) => `k${1000 + n}${suffix}`).join(" ");
    const [, secret] = await admin.batch("t", [words(""), words("q")]);
    await search("k1000");
    await redact(secret);
    expect((await indexContents()).match(/k\d{4}q/g)).toBeNull();
    expect((await search("k1000 k3000 k4999")).results).toHaveLength(1);
  });

  /** An index of several merge steps, in which many pages start with a word of the record that this gives. */
  async function largeIndex() {
    await admin.task("t");
    const words = (suffix) => times(4000, (n) => `k${1000 + n}${suffix}`).join(" ");
    const [, secret] = await admin.batch("t", [words(""), words("q")]);
    const filler = (text) => times(200, (n) => `w${text}n${n}`.padEnd(300, "z")).join(" ");
    for (const batch of [0, 1, 2])
      await admin.batch(
        "t",
        times(20, (text) => filler(batch * 20 + text)),
      );
    await search("k1000");
    return secret;
  }
  const secretKeys = () =>
    inIndex((sql) => sql.exec("SELECT 1 FROM postings_idx WHERE CAST(term AS TEXT) GLOB '0k*q'").toArray().length);
  async function expectSwept() {
    for (let step = 0; step < 50 && (await secretKeys()) > 0; step++) await runDurableObjectAlarm(index());
    expect((await indexContents()).match(/k\d{4}q/g)).toBeNull();
    await inIndex((sql) => void sql.exec("INSERT INTO postings (postings, rank) VALUES ('integrity-check', 1)"));
    expect((await search("k1000 k3000 k4999")).results).toHaveLength(1);
    expect(loggedEvents("search_index_discarded")).toEqual([]);
  }

  it("rewrites a large index in steps, between which it indexes, erases and answers", async () => {
    const secret = await largeIndex();
    const [pages, written] = await runInDurableObject(index(), async (instance, { storage: { sql } }) => {
      const count = (query) => [...sql.exec(query).raw()][0][0];
      instance.store.erase(secret.log_index);
      const erased = count("SELECT total_changes()");
      await instance.erase(secret.log_index);
      return [count("SELECT count(*) FROM postings_data"), count("SELECT total_changes()") - erased];
    });
    // A merged page is written, filed and deleted.
    expect([pages > 750, written < 1000, (await secretKeys()) > 0], `${written} of ${pages}`).toEqual([
      true,
      true,
      true,
    ]);
    await redact(secret);
    const later = await admin.think("t", "heron");
    expect(await snippets("heron k1000q")).toEqual(["heron"]);
    await redact(later);
    await expectSwept();
  });

  it("keeps the index when a step of that fails, and goes on by the cron", async () => {
    const secret = await largeIndex();
    await runInDurableObject(index(), ({ store }) => {
      store.sweep = () => {
        throw new Error("out of memory: SQLITE_NOMEM");
      };
    });
    await redact(secret);
    expect([await snippets("k1000q"), (await secretKeys()) > 0]).toEqual([[], true]);
    await runInDurableObject(index(), ({ store }) => delete store.sweep);
    await worker.scheduled({}, env);
    await expectSwept();
  });

  it.each([
    ["out of memory: SQLITE_NOMEM", 0],
    ["database or disk is full: SQLITE_FULL", 1],
    ["malformed: SQLITE_CORRUPT", 1],
  ])("loses the words of an erasure that failed with %s, and is discarded %i times", async (message, discards) => {
    await admin.task("t");
    const record = await admin.think("t", "zqxjkvbw");
    await search("anything");
    await runInDurableObject(index(), ({ store }) => {
      store.erase = () => {
        delete store.erase;
        throw new Error(message);
      };
    });
    await redact(record);
    await worker.scheduled({}, env);
    expect(await indexContents()).not.toContain("zqxjkvbw");
    expect(loggedEvents("search_index_discarded")).toHaveLength(discards);
  });

  it("rebuilds an index of the format that release 1.1 stored", async () => {
    await admin.task("PAY-1", { title: "heron" });
    await search("heron");
    await runInDurableObject(index(), (_instance, { storage }) => {
      storage.sql.exec("DROP TABLE leftovers; DELETE FROM tasks");
      storage.kv.put("progress", { ...storage.kv.get("progress"), format: 1 });
    });
    expect(await snippets("PAY-1")).toEqual(["heron"]);
  });

  it("stops no write when it is out of reach, and erases by the cron what it missed", async () => {
    await admin.task("t");
    const record = await admin.think("t", "zqxjkvbw");
    await search("anything");
    useSettings({ SEARCH_INDEX: undefined });
    await admin.think("t");
    await redact(record);
    expect(await indexContents()).toContain("zqxjkvbw");
    await worker.scheduled({}, env);
    expect(await indexContents()).not.toContain("zqxjkvbw");
  });

  it.each(["DROP TABLE postings", "DROP TABLE documents", "INSERT INTO documents VALUES (1, 't', 'a', NULL, 'stray')"])(
    "rebuilds itself after %s",
    async (damage) => {
      await admin.task("t", { title: "heron" });
      await search("heron");
      await inIndex((sql) => void sql.exec(damage));
      await admin.think("t", "heron again");
      expect(await snippets("heron")).toEqual(["heron", "heron again"]);
      expect(loggedEvents("search_index_discarded")).toHaveLength(1);
    },
  );

  it("answers from what it has when it is full", async () => {
    await admin.task("t", { title: "heron" });
    await search("heron");
    await runInDurableObject(index(), ({ store }) => {
      store.apply = () => {
        throw new Error("database or disk is full: SQLITE_FULL");
      };
    });
    await admin.think("t", "heron again");
    expect(await search("heron")).toMatchObject({ results: [{ snippet: "heron" }], building: true });
  });

  it("says that it is building, and finishes by itself", async () => {
    await useSettingsIn(index(), { CAIRN_QUERY_BUDGET: "1" });
    await admin.task("t", { title: "early" });
    for (const _batch of times(4, String)) await admin.batch("t", Array(500).fill("x"));
    await admin.think("t", "late");
    expect(await search("early late")).toMatchObject({
      results: [{ snippet: "early" }],
      building: true,
      warning: expect.stringContaining("99%"),
    });
    await expect.poll(indexContents, { timeout: 10_000 }).toContain("late");
    expect(await search("late")).toEqual({ results: [expect.anything()], next_cursor: null, clamped_limit: null });
  });

  it("notices a ledger that was rolled back, and pauses for a restore", async () => {
    await admin.task("t");
    await admin.think("t", "zqxjkvbw");
    await search("zqxjkvbw");
    await tamper("DELETE FROM thought_records; DELETE FROM ledger WHERE idx = 1");
    expect(await search("zqxjkvbw")).toMatchObject({ results: [] });
    expect(await indexContents()).not.toContain("zqxjkvbw");
    await query("INSERT INTO restore_marker (checkpoint, key) VALUES ('checkpoint', 'key')");
    expect((await admin.refused("GET", "/search?query=task")).message).toContain("being restored");
  });

  it("starts over when the log is restarted on edited history", async () => {
    await admin.task("t");
    await admin.batch("t", ["before", "last"]);
    await search("before");
    const restart = JSON.stringify({ v: 1, rules: 3, kind: "log.restarted" });
    await tamper(
      `UPDATE thought_records SET content = 'after' WHERE log_index = 1; INSERT INTO ledger (idx, entry, mac) VALUES (3, '${restart}', 'm')`,
    );
    expect([await snippets("before"), await snippets("after")]).toEqual([[], ["after"]]);
  });
});

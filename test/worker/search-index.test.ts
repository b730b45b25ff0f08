import { runInDurableObject } from "cloudflare:test";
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
    await query("INSERT INTO restore_marker VALUES ('checkpoint', 'key')");
    expect((await admin.refused("GET", "/search?query=task")).message).toContain("being restored");
  });

  it("starts over when the log is restarted on edited history", async () => {
    await admin.task("t");
    await admin.batch("t", ["before", "last"]);
    await search("before");
    const restart = JSON.stringify({ v: 1, rules: 2, kind: "log.restarted" });
    await tamper(
      `UPDATE thought_records SET content = 'after' WHERE log_index = 1; INSERT INTO ledger (idx, entry, mac) VALUES (3, '${restart}', 'm')`,
    );
    expect([await snippets("before"), await snippets("after")]).toEqual([[], ["after"]]);
  });
});

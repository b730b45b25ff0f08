// The server's side of a restore, with a client that cannot be trusted to have verified anything.
import { applyD1Migrations, reset, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, describe, expect, it } from "vitest";
import { signCheckpoint } from "../../src/core/proof/checkpoint.ts";
import { leafHash, TreeBuilder } from "../../src/core/proof/merkle.ts";
import { generateKey, parseSigner } from "../../src/core/proof/note.ts";
import worker from "../../src/worker.ts";
import { parseLines, times } from "../support/client.ts";
import { useNewKey } from "../support/fleet.ts";
import { runRandomDay } from "../support/random-day.ts";
import { canonical } from "../support/reference.ts";
import { webhookClient } from "../support/webhooks.ts";
import {
  admin,
  BASE,
  fetchWorker,
  interceptD1,
  isCommit,
  ledgerSize,
  loggedEvents,
  logObject,
  query,
  useSettings,
  useSettingsIn,
  verifyExport,
} from "../support/workerd.ts";

const OLD_ORIGIN = "cairn.test/old";
const logState = () => runInDurableObject(logObject(), (_log, { storage }) => storage.kv.get("state"));
const triggers = () => query("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY name");
// Readiness is not folded from entries. The first claim after a restore works it out.
const folded = async (table) => (await query(`SELECT * FROM ${table}`)).map(({ readiness, recheck_at, ...row }) => row);
const rows = () => Promise.all(["tasks", "sessions", "tokens", "thought_records"].map(folded));

async function replaceDatabase() {
  const tables = await query(
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB 'sqlite*'",
  );
  await env.DB.batch(tables.map(({ name }) => env.DB.prepare(`DROP TABLE ${name}`)));
  await applyD1Migrations(env.DB, env.MIGRATIONS);
}

async function signed(lines) {
  const { signingKey, verifierKey } = await generateKey(OLD_ORIGIN);
  const tree = new TreeBuilder();
  for (const { entry } of lines) await tree.append(await leafHash(canonical(entry)));
  const head = { size: tree.size, root: await tree.root() };
  return { key: verifierKey, checkpoint: await signCheckpoint(head, await parseSigner(signingKey)) };
}

/** The history so far, as another log would have exported it. It leaves the deployment empty. */
async function exportAndWipe() {
  const lines = parseLines(await admin.get("/export")).slice(1, -1);
  await runInDurableObject(logObject(), (_log, state) => state.storage.deleteAlarm());
  await reset();
  await applyD1Migrations(env.DB, env.MIGRATIONS);
  return { lines, source: await signed(lines) };
}

async function load(source, lines, batchSize = 1000) {
  let { stored } = await admin.post("/restore", source);
  let calls = 0;
  for (; stored < lines.length; calls++) {
    ({ stored } = await admin.post("/restore/entries", { ...source, lines: lines.slice(stored, stored + batchSize) }));
  }
  return calls;
}

async function seed() {
  const agent = await admin.as("agent");
  await agent.task("t", { description: "Secret" });
  await agent.post("/sessions", { session_id: "s", intent: "Why" });
  await agent.think("t", "First", { session_id: "s" });
  await agent.post("/sessions/s/finalize");
  await agent.post("/claims", { id: "t" });
  await admin.as("lead");
  await admin.remove("/tokens/lead");
  return agent;
}

afterEach(() => useSettingsIn(logObject(), {}));

describe("restore", () => {
  it.each([1, 3, 1000])(
    "folds the same rows in batches of %i, and leaves every trigger in place",
    async (batchSize) => {
      await seed();
      await admin.post("/redactions", { index: 3, reason: "Leak" });
      const before = [await rows(), await triggers()];
      const { lines, source } = await exportAndWipe();
      await load(source, lines, batchSize);
      expect(await admin.post("/restore/finish", source)).toMatchObject({ restarted: { log_index: lines.length } });
      expect([await rows(), await triggers()]).toEqual(before);
      expect(await admin.verify()).toMatchObject({ valid: true, log_size: lines.length + 1 });

      await useNewKey(OLD_ORIGIN);
      expect((await admin.refused("POST", "/log/restart")).message).toContain("new name");
    },
  );

  it("brings back a random day with every kind of entry, and hands out the same tasks", async () => {
    await runRandomDay({ seed: 3 });
    const state = async () => [
      (await admin.get("/tasks?include_deleted=true")).tasks.map(({ claim, waiting, ...task }) => task),
      await query("SELECT id, claim_id, claim_expires_at, waiting FROM tasks"),
      await Promise.all(["/projects", "/tokens", "/sessions", "/thoughts?limit=500"].map((path) => admin.get(path))),
    ];
    await admin.task("last", { labels: ["x"] });
    await admin.task("blocked", { labels: ["x"], priority: "P0", depends_on: ["last"] });
    const before = await state();
    const { lines, source } = await exportAndWipe();
    await load(source, lines, 70);
    await admin.post("/restore/finish", source);
    expect(await state()).toEqual(before);
    expect((await admin.post("/claims", { label: "x" })).task.id).toBe("last");
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("lets nothing else write, sign or sign in until it is done", async () => {
    const agent = await seed();
    const { lines, source } = await exportAndWipe();
    // This leaves a permit behind.
    await admin.post("/claims", { idempotency_key: "nothing to claim" });
    await load(source, lines);
    const paused = { code: "ERR_UNAVAILABLE", message: expect.stringContaining("being restored") };
    for (const [method, path, body] of [
      ["POST", "/tasks", { title: "T" }],
      ["POST", "/tasks/t/thoughts", { type: "plan", content: "c" }],
      ["DELETE", "/tokens/agent"],
      ["POST", "/log/restart"],
      ...["/log/checkpoint", "/export", "/verify", "/status"].map((path) => ["GET", path]),
    ]) {
      expect(await admin.refused(method, path, body), path).toMatchObject(paused);
    }
    await expect.poll(async () => (await agent.send("GET", "/tasks/t")).body, { timeout: 5000 }).toMatchObject(paused);
    const reported = await webhookClient(fetchWorker, BASE, env).report({ commit: "a".repeat(40), status: "success" });
    expect(reported.status).toBe(503);
    await worker.scheduled({}, env);
    expect([await ledgerSize(), (await logState()).size, loggedEvents("chore_failed")]).toEqual([lines.length, 0, []]);

    await admin.post("/restore/finish", source);
    await agent.think("t");
    expect(await verifyExport()).toMatchObject({ size: lines.length + 2 });
  });

  it("refuses a false checkpoint, changed text, unknown kinds and gaps, and stores none of the batch", async () => {
    await seed();
    const { lines, source } = await exportAndWipe();
    const other = await signed(lines.slice(0, 2));
    expect((await admin.refused("POST", "/restore", { ...source, key: other.key })).message).toContain("not signed");
    const send = (sent) => admin.refused("POST", "/restore/entries", { ...source, lines: sent });
    expect((await send(lines)).message).toContain("No restore is under way");

    // Another file can take over until an entry is stored.
    await admin.post("/restore", other);
    await admin.post("/restore", source);
    const edited = (index, fields) => lines.with(index, { ...lines[index], ...fields });
    for (const [sent, cause] of [
      [edited(3, { content: "Forged" }), "does not match its hash"],
      [edited(1, { detail: { ...lines[1].detail, title: "Forged" } }), "detail_hash"],
      [edited(0, { entry: { ...lines[0].entry, kind: "token.cloned" } }), "later release"],
      [edited(5, { entry: { ...lines[5].entry, task_seq: 9 } }), "task_seq"],
      [lines.toSpliced(2, 1), "does not follow"],
      [lines.slice(1), "from index 0"],
      [[...lines, { ...lines[0], index: lines.length }], "does not cover"],
      [[7], "not an object"],
    ]) {
      expect(await send(sent)).toMatchObject({ code: "INVALID_PARAMS", message: expect.stringContaining(cause) });
    }
    expect(await ledgerSize()).toBe(0);

    await load(source, lines.slice(0, 2));
    expect((await admin.refused("POST", "/restore/finish", source)).message).toContain("Load the rest");
    expect((await admin.refused("POST", "/restore", other)).message).toContain("Another export");
  });

  it.each([
    ["a changed entry", (lines) => lines.with(0, { ...lines[0], entry: { ...lines[0].entry, role: "admin" } }), "root"],
    ["withheld text", (lines) => lines.with(3, { ...lines[3], content: null }), "text is missing"],
  ])("signs nothing over %s, and starts afresh on a new database", async (_name, damage, cause) => {
    await seed();
    const { lines, source } = await exportAndWipe();
    await load(source, damage(lines));
    expect((await admin.refused("POST", "/restore/finish", source)).message).toContain(cause);
    await query("DELETE FROM restore_marker");
    expect((await admin.get("/log/checkpoint")).split("\n")[1]).toBe("0");

    await replaceDatabase();
    await load(source, lines);
    await admin.post("/restore/finish", source);
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("needs a new key name beside a log that outlived its database, and takes one at any step", async () => {
    await seed();
    const lines = parseLines(await admin.get("/export")).slice(1, -1);
    const source = await signed(lines);
    await replaceDatabase();
    expect((await admin.refused("POST", "/restore", source)).message).toContain("new name");
    await useNewKey(OLD_ORIGIN);
    expect((await admin.refused("POST", "/restore", source)).message).toContain("new name");
    await useNewKey("cairn.test/second");
    await load(source, lines.slice(0, 4));
    await useNewKey("cairn.test/third");
    await load(source, lines);
    expect(await admin.post("/restore/finish", source)).toMatchObject({ restarted: { origin: "cairn.test/third" } });
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("stores a batch and the restart once, when requests race or the last one dies after its commit", async () => {
    await seed();
    const { lines, source } = await exportAndWipe();
    await admin.post("/restore", source);
    await Promise.all(times(3, () => admin.post("/restore/entries", { ...source, lines })));
    const DB = interceptD1(async (run, sql) => {
      const result = await run();
      if (isCommit(sql)) throw new Error("D1_ERROR: overloaded");
      return result;
    });
    useSettings({ DB });
    await admin.refused("POST", "/restore/finish", source);
    useSettings({});
    expect((await logState()).size).toBe(0);

    await admin.think("t", "No further step was needed");
    for (const path of ["/restore", "/restore/finish"]) {
      expect(await admin.post(path, source)).toMatchObject({ restarted: { log_index: lines.length } });
    }
    expect(await verifyExport()).toMatchObject({ size: lines.length + 2 });
  });

  it("erases text that a redaction names, and takes history that broke the rules", async () => {
    await seed();
    const { detail } = parseLines(await admin.get("/export"))[2];
    await admin.post("/redactions", { index: 1, reason: "Leak" });
    await admin.post("/sessions", { session_id: "closed", intent: "Why" });
    await admin.task("u");
    await admin.think("u", "Too late", { session_id: "closed" });
    const { lines } = await exportAndWipe();
    const { v, rules, at, actor } = lines[0].entry;
    const closing = { entry: { v, rules, at, actor, kind: "session.closed", session_id: "closed", nonce: "n" } };
    const history = lines
      .with(1, { ...lines[1], detail })
      .toSpliced(-1, 0, closing)
      .map((line, index) => ({ ...line, index }));
    const source = await signed(history);
    await load(source, history, 1);
    await admin.post("/restore/finish", source);
    expect(JSON.stringify([await rows(), await query("SELECT * FROM ledger")])).not.toContain("Secret");
    expect(await admin.verify()).toMatchObject({ problem_count: 0, broken_rules: [{ index: history.length - 1 }] });
  });

  it("takes part of a batch whose rows would not fit in memory", async () => {
    const ids = times(20, (task) => `t${task}`);
    for (const id of ids) await admin.task(id, { description: "x".repeat(65_536) });
    for (const id of ids) await admin.post("/claims", { id });
    const before = await rows();
    const { lines, source } = await exportAndWipe();
    expect(await load(source, lines, 20)).toBe(3);
    expect(await rows()).toEqual(before);
  });
});

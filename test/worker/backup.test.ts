// test/cli/backup.test.ts restores a lost deployment from its bucket.
import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, expect, it, vi } from "vitest";
import worker from "../../src/worker.ts";
import { parseLines, times } from "../support/client.ts";
import { skip } from "../support/clock.ts";
import { partOf, said } from "../support/transcripts.ts";
import {
  admin,
  loggedEvents,
  logObject,
  tamper,
  useSettings,
  useSettingsIn,
  verifyExport,
} from "../support/workerd.ts";

const PARTS = "/tasks/t/transcripts";
const GET = "/backups/export?log=cairn.test/log";
const NOTICES_ON = { CAIRN_NOTIFY_URL: "http://127.0.0.1:1/hook" };
const runCron = (settings = {}) => worker.scheduled({}, { ...env, ...settings });
const copiedSize = async () => (await verifyExport(await admin.get(GET))).size;
const failures = () => loggedEvents("chore_failed").flatMap(({ chore, cause }) => (chore === "back_up" ? cause : []));
const keys = async (prefix = "backups/") => (await env.FILES.list({ prefix })).objects.map(({ key }) => key);
const storedText = async () =>
  (await Promise.all((await keys()).map(async (key) => (await env.FILES.get(key)).text()))).join();
const isManifestPut = (method, key) => method === "put" && key.endsWith("manifest.json");

/** The real bucket, with each call passing through `around(run, method, key)`. */
const intercepted = (around) => ({
  FILES: new Proxy(
    {},
    {
      get:
        (_bucket, method) =>
        (...input) =>
          around(() => env.FILES[method](...input), method, input[0]),
    },
  ),
});

const bucketDown = intercepted(() => Promise.reject(new Error("down")));
const crashingAtManifest = intercepted((run, ...call) =>
  isManifestPut(...call) ? Promise.reject(new Error("crash")) : run(),
);

/** Turns notices on. Returns a function that has the notifier look, and gives the types of all that it has sent. */
async function watchNotices() {
  const posted = [];
  vi.stubGlobal("fetch", async (_url, { body }) => posted.push(JSON.parse(body).type) && new Response());
  const notifier = env.NOTIFIER.getByName("notifier");
  await useSettingsIn(notifier, NOTICES_ON);
  return async () => {
    await notifier.wake(0);
    await runDurableObjectAlarm(notifier);
    return posted;
  };
}

/** As after an upgrade, or when a bucket is first bound. */
async function forgetBackup() {
  await env.FILES.delete(await keys());
  await logObject().noteAudit({ pass: { backup: undefined } });
}

beforeEach(async () => {
  await admin.task("t");
  await admin.think("t", "Secret thought");
  await admin.post(PARTS, partOf(0, [said("Secret event")]));
  await runCron();
});

it("equals the export, writes only what is new, and nothing when idle", async () => {
  await admin.batch("t", times(40, String));
  await runCron();
  const [large] = await keys();
  for (const _minute of times(6, String)) {
    await admin.think("t");
    await runCron();
  }
  expect(await admin.get(GET)).toBe(await admin.get("/export"));
  expect(await keys()).toContain(large);
  expect((await keys()).length).toBeLessThan(5);

  useSettings({ CAIRN_QUERY_BUDGET: 5 });
  const first = await admin.get(GET);
  const { next_from } = parseLines(first).at(-1).error;
  useSettings({});
  expect(first.replace(/.*\n$/, "") + (await admin.get(`${GET}&from=${next_from}`))).toBe(await admin.get("/export"));

  const methods = new Set();
  skip(3_600_000);
  await runCron(intercepted((run, method) => methods.add(method) && run()));
  expect([...methods]).toEqual(["get", "list"]);
  expect((await admin.get("/status")).backup).toMatchObject({ state: "on", size: 49, age_seconds: 0 });
});

it("keeps the last good copy through a crash before the manifest, and clears up after it", async () => {
  const { log_index } = await admin.think("t", "Secret too");
  await runCron(crashingAtManifest);
  const left = await keys();
  await runCron(crashingAtManifest);
  expect(await keys()).toEqual(left);
  expect([await copiedSize(), await storedText()]).toEqual([3, expect.stringContaining("Secret too")]);
  await admin.post("/redactions", { index: log_index, reason: "Leak" });
  await runCron();
  expect([await copiedSize(), await storedText()]).toEqual([5, expect.not.stringContaining("Secret too")]);
});

it("deletes redacted text that a crash after the manifest left behind, however long the cron was down", async () => {
  await admin.post("/redactions", { index: 1, reason: "Leak" });
  await runCron(intercepted((run, method) => (method === "delete" ? Promise.reject(new Error("crash")) : run())));
  expect([await copiedSize(), await storedText()]).toEqual([4, expect.stringContaining("Secret thought")]);
  skip(3_600_000);
  await runCron();
  expect(await storedText()).not.toContain("Secret thought");
});

it.each(["the first", "a later"])("lets no slow run replace %s copy of one that overtook it", async (which) => {
  if (which === "the first") await env.FILES.delete(await keys());
  await admin.think("t");
  await runCron(
    intercepted(async (run, ...call) => {
      if (!isManifestPut(...call)) return run();
      await admin.think("t");
      await runCron();
      return run();
    }),
  );
  expect([await copiedSize(), failures()]).toEqual([5, []]);
});

it.each([
  ["edited text", () => tamper("UPDATE thought_records SET content = 'forged' WHERE log_index = 3"), 3],
  ["lost text", () => tamper("UPDATE thought_records SET content = NULL WHERE log_index = 3"), 3],
  ["edited events", (key) => env.FILES.put(key, '{"events":["forged"],"salt":""}'), 4],
  ["lost events", (key) => env.FILES.delete(key), 4],
])("does not copy %s, and goes on after their redaction", async (_name, damage, index) => {
  await admin.think("t");
  await admin.post(PARTS, partOf(1, [said("New")]));
  await damage(`transcripts/${(await admin.history("t")).at(-1).events_hash}`);
  await runCron();
  expect([await copiedSize(), failures()]).toEqual([3, [expect.stringContaining(`before entry ${index}`)]]);
  expect(await storedText()).not.toContain("forged");
  await admin.post("/redactions", { index, reason: "Damaged" });
  await runCron();
  expect(await copiedSize()).toBe(6);
});

it("keeps what it copied before the damage, and then writes nothing more while that lasts", async () => {
  // More than a segment, so that one is written before the damage is met.
  for (const part of [1, 2, 3, 4, 5])
    await admin.post(
      PARTS,
      partOf(
        part,
        times(20, () => said("x".repeat(50_000))),
      ),
    );
  await admin.think("t");
  await tamper("UPDATE thought_records SET content = 'forged' WHERE log_index = 8");
  await runCron();
  const methods = new Set();
  await runCron(intercepted((run, method) => methods.add(method) && run()));
  expect([await copiedSize(), failures().length, [...methods]]).toEqual([3, 2, ["get", "list"]]);
  await admin.post("/redactions", { index: 8, reason: "Damaged" });
  await runCron();
  expect(await copiedSize()).toBe(10);
});

it.each([
  ["text", () => tamper("UPDATE thought_records SET content = 'forged' WHERE log_index = 303"), 303],
  ["events", (key) => env.FILES.delete(key), 304],
])("fails health at damaged %s that the cron's verification is far from", async (_name, damage, index) => {
  for (const _batch of [1, 2, 3]) await admin.batch("t", times(100, String));
  await admin.think("t");
  const older = await keys("transcripts/");
  await admin.post(PARTS, partOf(1, [said("New")]));
  await damage((await keys("transcripts/")).find((key) => !older.includes(key)));
  // The cron's check of parts is past this one, as it is when the first copy of a long history meets damage.
  await logObject().noteAudit({ pass: { parts: { nextNew: 305, nextOld: 305 } } });
  await runCron();
  expect(await admin.refused("GET", "/status")).toMatchObject({ code: "ERR_HISTORY_DAMAGED", first_bad_index: index });
  await admin.post("/redactions", { index, reason: "Damaged" });
  await runCron();
  expect((await admin.get("/status")).backup.size).toBe(306);
});

it("does not copy an edited entry", async () => {
  await admin.batch("t", ["a", "b"]);
  await tamper("UPDATE ledger SET entry = replace(entry, 'plan', 'decision') WHERE idx = 3");
  await runCron();
  expect(await copiedSize()).toBe(3);
});

it("outlasts a cut tail, also when the log forgets it and signs a longer history", async () => {
  const before = await admin.get(GET);
  await tamper("DELETE FROM ledger WHERE idx = 2");
  await runCron();
  expect(await admin.get(GET)).toBe(before);
  await runInDurableObject(logObject(), (log) => {
    log.store.startOver(log.store.state());
    log.ctx.storage.kv.delete("state");
  });
  await runCron();
  for (const id of ["a", "b"]) await admin.task(id);
  await runCron();
  expect(await admin.get(GET)).toBe(before);
  expect(failures()).toEqual(times(2, () => expect.stringContaining("does not continue")));
});

it.each([
  [1, "Secret thought"],
  [2, "Secret event"],
])("drops the text of entry %i once its redaction is copied, and verifies until then", async (index, text) => {
  expect(await admin.post("/redactions", { index, reason: "Leak" })).not.toHaveProperty("warning");
  for (const part of [1, 2, 3]) await admin.post(PARTS, partOf(part, [said("Later")]));
  // So small a budget takes several runs.
  const tight = { CAIRN_QUERY_BUDGET: 20 };
  await runCron(tight);
  expect([await copiedSize(), await storedText()]).toEqual([3, expect.stringContaining(text)]);
  for (const _run of [1, 2]) await runCron(tight);
  expect([await copiedSize(), await storedText()]).toEqual([7, expect.not.stringContaining(text)]);
  expect(await admin.get(GET)).toBe(await admin.get("/export"));
});

it("names a segment or a manifest that was changed", async () => {
  for (const key of await keys()) {
    await env.FILES.put(key, "{}\n");
    expect(await admin.refused("GET", GET)).toMatchObject({
      code: "ERR_HISTORY_DAMAGED",
      message: expect.stringContaining(key),
    });
  }
  expect((await admin.get("/backups")).backups).toMatchObject([{ fault: expect.stringContaining("manifest.json") }]);
});

it("passes over folders that are no log's", async () => {
  for (const name of ["100%", "my copy"]) await env.FILES.put(`backups/${name}/manifest.json`, "{}");
  expect([(await admin.get("/backups")).backups.length, await copiedSize()]).toEqual([1, 3]);
});

it("shows its age, and sends one notice when it is stale", async () => {
  const sent = await watchNotices();
  skip(0);
  await admin.think("t");
  for (const [minutes, state, notices] of [
    [14, "on", []],
    [2, "stale", ["backup_stale"]],
    [2, "stale", ["backup_stale"]],
  ]) {
    skip(minutes * 60_000);
    await runCron({ ...NOTICES_ON, ...bucketDown });
    expect([(await admin.get("/status")).backup.state, await sent()]).toEqual([state, notices]);
  }
  expect((await admin.get("/status")).backup).toMatchObject({ size: 3, age_seconds: 18 * 60 });
  await runCron();
  expect((await admin.get("/status")).backup).toMatchObject({ state: "on", size: 4, age_seconds: 0 });
});

it("sends no notice while the first copy of an old history gets further", async () => {
  for (const part of [1, 2, 3]) await admin.post(PARTS, partOf(part, [said("Later")]));
  await forgetBackup();
  const sent = await watchNotices();
  skip(3_600_000);
  expect(await sent()).toEqual([]);
  for (const _run of [1, 2, 3]) {
    await runCron({ ...NOTICES_ON, CAIRN_QUERY_BUDGET: 20 });
    skip(10 * 60_000);
    const { backup } = await admin.get("/status");
    expect([backup, await sent()]).toMatchObject([{ state: "on", size: 0, copied_at: null }, []]);
  }
  skip(10 * 60_000);
  expect(await sent()).toEqual(["backup_stale"]);
});

it("sends a notice if the first copy never gets anywhere", async () => {
  await forgetBackup();
  const sent = await watchNotices();
  for (const notices of [[], [], ["backup_stale"]]) {
    skip(10 * 60_000);
    await runCron({ ...NOTICES_ON, ...bucketDown });
    expect(await sent()).toEqual(notices);
  }
});

it("is off without a bucket, and says so", async () => {
  useSettings({ FILES: undefined });
  await runCron({ FILES: undefined });
  expect([(await admin.get("/status")).backup.state, failures()]).toEqual(["off", []]);
  for (const path of ["/backups", GET]) expect((await admin.refused("GET", path)).code).toBe("ERR_BACKUP_OFF");
});

import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import worker from "../../src/worker.ts";
import { skip, stopClock } from "../support/clock.ts";
import { admin, connectMcp, useSettings, useSettingsIn } from "../support/workerd.ts";

const notifier = () => env.NOTIFIER.getByName("notifier");
const status = async () => (await admin.get("/status")).notices;
let settings;
let posted;
let replies;

async function pointAt(path) {
  settings = { CAIRN_NOTIFY_URL: `http://127.0.0.1:1/${path}` };
  useSettings(settings);
  await useSettingsIn(notifier(), settings);
}

/** Wakes the notifier twice, since a wake-up must not get round a pause. */
async function postedAfter(ms) {
  skip(ms);
  for (const _ of [1, 2]) {
    await worker.scheduled({}, { ...env, ...settings });
    await runDurableObjectAlarm(notifier());
  }
  return posted.splice(0);
}

async function needApproval(...ids) {
  for (const id of ids) await admin.task(id, { status: "VERIFY", gates: ["approval"] });
}

beforeEach(async () => {
  stopClock();
  [posted, replies] = [[], []];
  vi.stubGlobal("fetch", async (_url, { body }) => {
    posted.push(JSON.parse(body).task_id);
    return new Response(null, replies.shift());
  });
  await pointAt("hook");
  await postedAfter(0);
});
afterEach(() => vi.unstubAllGlobals());

it("posts one notice a second, and shows the backlog", async () => {
  await needApproval("a", "b", "c");
  expect(await postedAfter(0)).toEqual(["a"]);
  expect(await status()).toEqual({ state: "on", backlog: 2, oldest_at: new Date().toISOString(), paused_until: null });
  expect([await postedAfter(999), await postedAfter(1), await postedAfter(5000)]).toEqual([[], ["b"], ["c"]]);
  expect(await status()).toMatchObject({ backlog: 0, oldest_at: null });
});

it.each([
  ["seconds", () => "30", 30_000],
  ["a date", () => new Date(Date.now() + 30_000).toUTCString(), 30_000],
  ["more than a day", () => "9".repeat(30), 86_400_000],
])("holds every notice back for a Retry-After of %s", async (_name, header, ms) => {
  skip(1000 - (Date.now() % 1000));
  replies.push({ status: 429, headers: { "Retry-After": header() } });
  await needApproval("a", "b");
  expect(await postedAfter(0)).toEqual(["a"]);
  expect(await status()).toMatchObject({ state: "paused", paused_until: new Date(Date.now() + ms).toISOString() });
  expect([await postedAfter(ms - 1), await postedAfter(1), await postedAfter(1000)]).toEqual([[], ["b"], ["a"]]);
});

it.each(["soon", "-5", ""])("retries as usual after a Retry-After of '%s'", async (value) => {
  replies.push({ status: 503, headers: { "Retry-After": value } });
  await needApproval("a");
  expect([await postedAfter(0), await postedAfter(1999), await postedAfter(401)]).toEqual([["a"], [], ["a"]]);
});

it("stops at a 410, and sends what it kept once the URL changes", async () => {
  replies.push({ status: 410 });
  await needApproval("a");
  expect(await postedAfter(0)).toEqual(["a"]);
  await needApproval("b");
  expect(await postedAfter(7 * 86_400_000)).toEqual([]);
  expect(await status()).toMatchObject({ state: "gone", backlog: 2 });
  await pointAt("new");
  expect([await postedAfter(0), await postedAfter(1000)]).toEqual([["a"], ["b"]]);
});

it("sends a notice that release 1.1 queued", async () => {
  await runInDurableObject(notifier(), async (_object, { storage }) => {
    await storage.deleteAll();
    storage.kv.put("place", { next: 0 });
    storage.sql.exec(`CREATE TABLE outbox (id TEXT PRIMARY KEY, type TEXT, subject TEXT, sentence TEXT,
        found_at INTEGER, failures INTEGER, due_at INTEGER);
      INSERT INTO outbox VALUES ('msg_1', 'answer_needed', 'old', 'Task old needs an answer', 1000, 3, 2000)`);
  });
  expect(await status()).toMatchObject({ backlog: 1, oldest_at: "1970-01-01T00:00:01.000Z" });
  expect(await postedAfter(0)).toEqual(["old"]);
});

it("tells a token that is limited to projects neither the backlog nor the size of the database", async () => {
  const { token } = await admin.post("/tokens", { name: "scoped", role: "agent", projects: ["p"] });
  const { database, notices } = await (await connectMcp(token)).call("server_health");
  expect([database, notices]).toEqual([{ limit_bytes: 10_000_000_000 }, undefined]);
  useSettings({ CAIRN_NOTIFY_URL: "" });
  expect(await admin.get("/status")).toMatchObject({
    database: { bytes: expect.any(Number), percent_full: 0 },
    notices: { state: "off", backlog: 0 },
  });
});

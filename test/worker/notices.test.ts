// What needs the cron or damage to D1. test/cli/notices.test.ts runs the rest against a receiver on loopback.
import { runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { ADVICE } from "../../src/core/model/advice.ts";
import { generateKey } from "../../src/core/proof/note.ts";
import worker from "../../src/worker.ts";
import { skip } from "../support/clock.ts";
import { admin, logObject, query, tamper, useSettings, useSettingsIn } from "../support/workerd.ts";

const ON = { CAIRN_NOTIFY_URL: "http://127.0.0.1:1/hook" };
const notifier = () => env.NOTIFIER.getByName("notifier");
let posted;

async function runCron(settings = ON) {
  skip(60_000);
  await useSettingsIn(notifier(), settings);
  await worker.scheduled({}, { ...env, ...settings });
  await runDurableObjectAlarm(notifier());
}

beforeEach(() => {
  posted = [];
  vi.stubGlobal("fetch", async (_url, { body }) => {
    posted.push(JSON.parse(body));
    return new Response();
  });
});
afterEach(() => vi.unstubAllGlobals());

it.each([
  ["UPDATE thought_records SET content = 'edited'", "damage to Cairn's history at index 1"],
  ["DELETE FROM thought_records; DELETE FROM ledger WHERE idx = 1", "disagree at index 1"],
])("tells once of the damage that the cron finds after %s", async (damage, words) => {
  await admin.task("t");
  await admin.think("t");
  await runCron();
  expect(posted).toEqual([]);
  await tamper(damage);
  await runCron();
  await runCron();
  expect(posted).toMatchObject([{ type: "damage_found", text: expect.stringContaining(words) }]);
  expect(posted[0].text).toContain(`${words}. ${ADVICE.repair}\n`);
});

it("tells of a replaced signing key, and then of the damage that it hid", async () => {
  await admin.task("t");
  await admin.think("t");
  await runCron();
  await tamper("DELETE FROM thought_records; DELETE FROM ledger WHERE idx = 1");
  const replaced = { ...ON, CAIRN_SIGNING_KEY: (await generateKey("cairn.test/other")).signingKey };
  for (const settings of [replaced, replaced, ON]) {
    await useSettingsIn(logObject(), settings);
    await runCron(settings);
  }
  expect(posted).toMatchObject([
    { type: "damage_found", text: expect.stringContaining(`is not the key of its log. ${ADVICE.putKeyBack}`) },
    { type: "damage_found", text: expect.stringContaining("disagree at index 1") },
  ]);
});

it("replays nothing from a time when notices were off, and pauses for a restore", async () => {
  const ask = async (id) => {
    await admin.task(id);
    await admin.post(`/tasks/${id}/comments`, { text: "Which?", question: true });
  };
  await runCron();
  await runCron({});
  await ask("unheard");
  await runCron();
  await ask("heard");
  await query("INSERT INTO restore_marker (checkpoint, key) VALUES ('checkpoint', 'key')");
  await notifier().wake(0);
  await runDurableObjectAlarm(notifier());
  expect(posted).toEqual([]);
  await query("DELETE FROM restore_marker");
  await runCron({ ...ON, CAIRN_PUBLIC_URL: "https://cairn.example" });
  expect(posted).toMatchObject([{ type: "answer_needed", url: "https://cairn.example/ui/tasks/heard" }]);
});

it.each([
  ["CAIRN_NOTIFY_URL", "hooks.example/secret"],
  ["CAIRN_NOTIFY_SECRET", "a secret!"],
  ["CAIRN_DATABASE_MB", "10GB"],
])("names a wrong %s in health without quoting it, and goes on writing", async (name, value) => {
  useSettings({ ...ON, [name]: value });
  await admin.task("t");
  const { message } = await admin.refused("GET", "/status");
  expect([message.includes(name), message.includes(value)]).toEqual([true, false]);
});

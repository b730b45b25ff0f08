import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, it, vi } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { MIGRATIONS } from "../../src/core/service/migrations.ts";
import { skip } from "../support/clock.ts";
import { runCron } from "../support/grants.ts";
import {
  admin,
  interceptD1,
  interceptObjects,
  ledgerSize,
  logObject,
  query,
  tamper,
  useSettings,
} from "../support/workerd.ts";

/** The message of each check that has this outcome. */
async function found(wanted = "failed") {
  const { ok, checks } = await admin.get("/deployment");
  expect(ok).toBe(!checks.some(({ outcome }) => outcome === "failed"));
  return Object.fromEntries(
    checks.flatMap(({ name, outcome, message }) => (outcome === wanted ? [[name, message]] : [])),
  );
}

const like = (pattern) => expect.stringMatching(pattern);
const refuse = () => Promise.reject(new Error("It is down"));

it("expects the migrations of drizzle/, and each trigger from the last that creates it", async () => {
  const fileOf = (trigger) =>
    env.MIGRATIONS.findLast(({ queries }) => queries.join().includes(`CREATE TRIGGER ${trigger} `)).name;
  const expected = Object.fromEntries(env.MIGRATIONS.map(({ name }) => [name, []]));
  for (const { name } of await query("SELECT name FROM sqlite_master WHERE type = 'trigger' ORDER BY name"))
    expected[fileOf(name)].push(name);
  expect(Object.fromEntries(Object.entries(MIGRATIONS).map(([file, names]) => [file, names.toSorted()]))).toEqual(
    expected,
  );
});

it("passes a sound deployment, and writes no history", async () => {
  await runCron();
  expect([await found(), await found("note"), await ledgerSize()]).toEqual([{}, {}, 0]);
  await admin.task("t");
  expect([(await found("ok")).signing, await ledgerSize()]).toEqual([like("at size 1"), 1]);
});

it("names a missing migration and a missing trigger, and notes a newer migration", async () => {
  await runCron();
  await query("UPDATE d1_migrations SET name = '9999_next.sql' WHERE name = '0005_grants.sql'");
  await query("DROP TRIGGER tokens_only_revoked");
  expect(await found()).toEqual({
    migrations: like(/Not applied: 0005_grants.sql\. To apply .*cairn deploy --name/),
    triggers: like(/Missing: tokens_only_revoked \(drizzle\/0019_rotation_guards.sql\)\. .*d1 execute/),
  });
  await query("INSERT INTO d1_migrations (name) VALUES ('0005_grants.sql')");
  expect(await found("note")).toEqual({ migrations: like("9999_next.sql") });
});

it("still reports when D1 does not answer", async () => {
  useSettings({ DB: interceptD1(refuse) });
  expect(await found()).toMatchObject({ migrations: like("It is down"), triggers: like("It is down. See that") });
});

it("names each class of object that does not answer, or is not bound", async () => {
  await runCron();
  for (const binding of env.OBJECT_BINDINGS) {
    const name = binding.toLowerCase().replace(/(?:^|_)(.)/g, (_all, letter) => letter.toUpperCase());
    for (const broken of [interceptObjects(env[binding], refuse), undefined]) {
      useSettings({ [binding]: broken });
      const failures = await found();
      expect(failures[name]).toMatch(new RegExp(`cairn deploy.*binds ${binding}`));
      expect(Object.keys(failures)).toEqual(binding === "LOG" ? [name, "cron", "signing", "health"] : [name]);
    }
  }
});

it("notes that there is no bucket, and fails one that refuses or hangs", async () => {
  await runCron();
  useSettings({ FILES: undefined });
  expect([await found(), await found("note")]).toEqual([{}, { bucket: like(/subscribe to R2.*cairn deploy/) }]);
  useSettings({ FILES: { list: refuse } });
  expect(await found()).toEqual({ bucket: like("It is down. See that the bucket") });

  const list = vi.fn(() => new Promise(() => {}));
  useSettings({ FILES: { list } });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const failures = found();
  while (list.mock.calls.length === 0) await scheduler.wait(1);
  vi.advanceTimersByTime(10_000);
  expect(await failures).toMatchObject({ bucket: like("No answer came within 10 seconds") });
});

it("fails a cron that has never run, or not lately", async () => {
  expect(await found()).toEqual({ cron: like(/never run.*cairn deploy/) });
  await runCron();
  skip(6 * 60_000);
  expect(await found()).toEqual({ cron: like(/has not run since.*cairn deploy/) });
});

it("fails a log that has another key, a bad signature, a backlog or a cut ledger", async () => {
  await runCron();
  useSettings({ CAIRN_SIGNING_KEY: (await generateKey("other/log")).signingKey });
  expect((await found()).signing).toMatch(/not signed by.*CAIRN_SIGNING_KEY/);

  useSettings({});
  const stale = await runInDurableObject(logObject(), (log) => log.pin());
  await admin.task("t");
  const answering = (value) => interceptObjects(env.LOG, (run, method) => (method === "pin" ? { value } : run()));
  useSettings({ LOG: answering(stale.value) });
  expect(await found()).toEqual({ signing: like("signed 0 of 1 entries") });
  useSettings({ LOG: answering({ ...stale.value, checkpoint: stale.value.checkpoint.replace("\n0\n", "\n1\n") }) });
  expect(await found()).toEqual({ signing: like("signature does not match") });

  useSettings({});
  await tamper("DELETE FROM ledger");
  expect((await found()).signing).toContain("the end of the ledger was cut off");
});

it("fails a setting that fails health", async () => {
  await runCron();
  useSettings({ CAIRN_NOTIFY_URL: "nowhere" });
  expect(await found()).toEqual({ health: like("CAIRN_NOTIFY_URL") });
});

import { expect, it } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { useNewKey } from "../support/fleet.ts";
import { signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, logObject, tamper, useSettingsIn } from "../support/workerd.ts";

it("blames a replaced signing key, and not the database", async () => {
  await admin.task("t");
  await admin.get("/log/checkpoint");
  await useNewKey("cairn.test/other");

  const cause = /^CAIRN_SIGNING_KEY is not the key of this log/;
  for (const path of ["/status", "/export", "/tasks/t/proof"]) {
    const refusal = await admin.refused("GET", path);
    expect(refusal, path).toMatchObject({ code: "ERR_LOG_DIVERGED", first_bad_index: 1, wrong_key: true });
    expect(refusal.message).toMatch(cause);
    expect(refusal.message).toContain("put the log's key back");
  }
  expect(await admin.verify()).toMatchObject({
    valid: false,
    wrong_key: true,
    problems: [{ message: expect.stringMatching(cause) }],
  });

  const health = await (await fetchWorker(`${BASE}/health`)).json();
  expect(health).toMatchObject({ status: 503, code: "ERR_LOG_DIVERGED", wrong_key: true });

  const headers = { Cookie: await signIn(admin.token) };
  for (const path of ["/health", "/ui", "/ui/log", "/ui/tasks/t"]) {
    const text = await (await fetchWorker(BASE + path, { headers })).text();
    expect(text, path).toContain("is not the key of this log");
    expect(text, path).not.toMatch(/disagree|is damaged|breaks a rule/);
  }
});

it("still shows a task's damage on its page", async () => {
  await admin.task("t");
  await admin.think("t");
  await admin.get("/log/checkpoint");
  await tamper("UPDATE thought_records SET content = 'edited'");
  await useNewKey("cairn.test/other");
  const page = await fetchWorker(`${BASE}/ui/tasks/t`, { headers: { Cookie: await signIn(admin.token) } });
  expect(await page.text()).toContain("This history is damaged.");
});

it("blames the key for a refused write while a deploy has reached only the log", async () => {
  await admin.task("t");
  await useSettingsIn(logObject(), { CAIRN_SIGNING_KEY: (await generateKey("cairn.test/other")).signingKey });
  await admin.refused("GET", "/status");
  const refusal = await admin.refused("POST", "/tasks", { title: "u" });
  expect(refusal).toMatchObject({ status: 503, code: "ERR_LOG_DIVERGED", wrong_key: true });
});

it("still names damage that was found before the key was replaced", async () => {
  await admin.task("t");
  await admin.think("t");
  await tamper("UPDATE ledger SET entry = json_set(entry, '$.actor', 'x') WHERE idx = 0");
  expect(await admin.verify()).toMatchObject({ valid: false, first_bad_index: 0 });
  await useNewKey("cairn.test/other");
  expect((await admin.refused("GET", "/status")).message).toContain("already disagreed with the log at index 0");
});

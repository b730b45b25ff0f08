import { expect, it } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { inParallel } from "../support/client.ts";
import { useNewKey } from "../support/fleet.ts";
import { pressButton, readPage, signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, logObject, tamper, useSettings, useSettingsIn } from "../support/workerd.ts";

async function verifyOnLogPage() {
  await pressButton(await signIn(admin.token), "/ui/log");
  return readPage(admin.token, "/ui/log");
}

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

it("counts the key once, however many calls a verification takes", async () => {
  await admin.task("t");
  // More bytes than one step reads.
  await inParallel(2, () => admin.batch("t", Array(40).fill("x".repeat(60_000))));
  await admin.get("/log/checkpoint");
  const { signingKey } = await useNewKey("cairn.test/other");
  useSettings({ CAIRN_SIGNING_KEY: signingKey, CAIRN_QUERY_BUDGET: "1" });
  const { next_cursor } = await admin.verify();
  const resumed = await admin.get(`/verify?cursor=${next_cursor}`);
  expect(resumed).toMatchObject({ valid: false, wrong_key: true, problem_count: 1, problems: [expect.anything()] });
});

it("tells damage from the key when the log's page verifies", async () => {
  await admin.task("t");
  await admin.think("t");
  await admin.get("/log/checkpoint");
  await useNewKey("cairn.test/other");
  const intact = await verifyOnLogPage();
  expect(intact).toContain("cannot be verified under this signing key");
  expect(intact).not.toMatch(/is damaged|were broken/);

  await tamper("UPDATE thought_records SET content = 'edited'");
  const edited = await verifyOnLogPage();
  expect(edited).toContain("cannot be verified under this signing key");
  expect(edited).toContain("The history is damaged.</strong> Damaged thoughts: 1. Other damage: 0.");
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

it("still counts a divergence that was known before, and that no walk of the log would meet", async () => {
  await admin.task("t");
  await admin.get("/log/checkpoint");
  await tamper("INSERT INTO ledger (idx, entry, mac) VALUES (1, '{}', 'forged')");
  expect(await admin.verify()).toMatchObject({ valid: false, problem_count: 1 });
  await useNewKey("cairn.test/other");
  expect(await admin.verify()).toMatchObject({ valid: false, problem_count: 2, wrong_key: true });
  const page = await fetchWorker(`${BASE}/ui/tasks/t`, { headers: { Cookie: await signIn(admin.token) } });
  expect(await page.text()).toContain("This history is damaged.");
});

import { beforeEach, describe, expect, it } from "vitest";
import { useNewKey } from "../support/fleet.ts";
import { pressButton, readPage, signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, tamper } from "../support/workerd.ts";

const logPage = () => readPage(admin.token, "/ui/log");
const verifyNow = async () => pressButton(await signIn(admin.token), "/ui/log");
const download = async (path) => fetchWorker(BASE + path, { headers: { Cookie: await signIn(admin.token) } });
const cut = () => tamper("DELETE FROM ledger WHERE idx >= 2");
const edit = (index) => tamper(`UPDATE thought_records SET content = 'edited' WHERE log_index = ${index}`);
async function restart() {
  await useNewKey("cairn.test/second");
  await admin.post("/log/restart");
}

/** Indexes: 0 the task, 1-3 its thoughts. */
beforeEach(async () => {
  await admin.task("t");
  for (const key of ["k1", "k2", "k3"]) await admin.think("t", key, { idempotency_key: key });
  await admin.get("/log/checkpoint");
});

describe("the Log page", () => {
  it("keeps its findings at an address that can be opened again, until a run finds none", async () => {
    await edit(2);
    expect((await verifyNow()).headers.get("Location")).toBe("/ui/log");
    expect(await logPage()).toMatch(/The history is damaged.*Entry 2, task t.*was changed after/s);
    await tamper("UPDATE thought_records SET content = 'k2' WHERE log_index = 2");
    await verifyNow();
    expect(await logPage()).toContain("The history holds");
  });

  it("drops a clean verdict once another verification finds damage", async () => {
    await verifyNow();
    await edit(2);
    await admin.verify();
    const page = await logPage();
    expect(page).toMatch(/Verification has found damage.*Entry 2/s);
    expect(page).not.toContain("The history holds");
  });

  it("names a restart, the old key and what was lost", async () => {
    const oldKey = (await admin.get("/log/key")).trim();
    expect(await logPage()).not.toContain("restarted");
    await cut();
    await restart();
    const page = await logPage();
    expect(page).toMatch(/restarted by admin.*in entry 2.*2 signed entries were cut off/s);
    expect(page).toContain(oldKey);
  });

  it("gives the key as a file, and no witnessed export without witnesses", async () => {
    const key = await download("/ui/log/key");
    expect(key.headers.get("Content-Disposition")).toContain("attachment");
    expect(await key.text()).toBe(await admin.get("/log/key"));
    expect(await logPage()).not.toContain("witnessed export");
    expect(await logPage()).toMatch(/leaves out transcripts.*includes them.*cairn export/s);
    expect(await (await download("/ui/log/export?witnessed=true")).text()).toContain("CAIRN_WITNESS_POLICY");
  });
});

describe("a cut tail", () => {
  it.each([
    ["as it is", async () => {}],
    ["after a restart", restart],
  ])("is named as the cause of its leftovers, %s", async (_name, then) => {
    await cut();
    await then();
    const result = await admin.verify();
    expect(result).toMatchObject({ valid: false, first_bad_index: 2, broken_count: 2 });
    for (const { message } of result.broken_records) expect(message).toContain("cut off from index 2");
    expect(JSON.stringify(result.problems)).toMatch(/k3.{0,40}has lost its entry: the end of the ledger was cut off/);
    await verifyNow();
    for (const page of [await logPage(), await readPage(admin.token, "/ui/tasks/t")]) {
      expect(page).toContain("cut off");
      expect(page).not.toMatch(/was edited|never recorded|>forged</);
    }
  });

  it("excuses no edit of a receipt that was written in its place after a restart", async () => {
    await cut();
    await restart();
    await admin.task("later", { idempotency_key: "k4" });
    await tamper("UPDATE idempotency_keys SET digest = 'x' WHERE key = 'k4'");
    const { problems } = await admin.verify();
    expect(problems.find(({ message }) => message.includes('"k4"')).message).toContain("was edited");
  });

  it("excuses no forgery or edit, inside the cut or outside it", async () => {
    await cut();
    await edit(3);
    await tamper(`UPDATE idempotency_keys SET digest = 'x' WHERE key = 'k1';
      INSERT INTO thought_records SELECT 50, 'forged', type, task_id, agent_id, actor, NULL, timestamp, hash, hash, content FROM thought_records WHERE log_index = 2`);
    const { broken_records, problems } = await admin.verify();
    expect(broken_records.map(({ index, message }) => [index, message])).toEqual([
      [2, expect.stringContaining("cut off")],
      [3, "The ledger has no entry for it."],
      [50, "The ledger has no entry for it."],
    ]);
    expect(JSON.stringify(problems)).toMatch(/k1.{0,40}was edited/);
  });
});

// An operator's slip, or an intruder's edit, must show, and must not get worse by itself.
import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import worker from "../../src/worker.ts";
import { times } from "../support/client.ts";
import { expectValid } from "../support/fleet.ts";
import { admin, BASE, fetchWorker, query, tamper } from "../support/workerd.ts";

const runCron = () => worker.scheduled(createScheduledController(), env);
const health = async () => (await fetchWorker(`${BASE}/health`)).status;

describe("an edited session", () => {
  const append = ["POST", "/tasks/t/thoughts", { type: "plan", content: "late", session_id: "s" }];
  const unsealed = "closed_at = NULL, seal_index = NULL, root = NULL, record_count = NULL, finalized_at = NULL";
  it.each([
    ["takes no record after its seal", "UPDATE sessions SET closed_at = NULL", append],
    ["is not sealed twice", `UPDATE sessions SET ${unsealed}`, ["POST", "/sessions/s/finalize"]],
    ["does not start twice", "DELETE FROM sessions", ["POST", "/sessions", { session_id: "s", intent: "i" }]],
  ])("%s, so the repair is whole", async (_name, edit, write) => {
    await admin.task("t");
    await admin.post("/sessions", { session_id: "s", intent: "i" });
    await admin.think("t", "c", { session_id: "s" });
    await admin.post("/sessions/s/finalize");
    await query("CREATE TABLE kept AS SELECT * FROM sessions");
    await tamper(edit);
    expect(await admin.refused(...write)).toMatchObject({ code: "ERR_HISTORY_DAMAGED" });
    await tamper("REPLACE INTO sessions SELECT * FROM kept");
    await query("DROP TABLE kept");
    await expectValid();
  });
});

describe("damage past the ledger's last entry", () => {
  it.each([
    ["UPDATE idempotency_keys SET digest = 'x' || digest", "UPDATE idempotency_keys SET digest = substr(digest, 2)"],
    [
      "INSERT INTO sessions (log_index, id, actor, started_at) VALUES (9999, 'stray', 'admin', '')",
      "DELETE FROM sessions",
    ],
  ])("fails health until it is repaired, however the ledger grows: %s", async (edit, repair) => {
    await admin.task("t", { idempotency_key: "k" });
    await tamper(edit);
    await runCron();
    const records = times(100, () => ({ type: "plan", content: "c" }));
    for (let batch = 0; batch < 4; batch++) await admin.post("/tasks/t/thoughts/batch", { records });
    expect([await runCron().then(health), await runCron().then(health)]).toEqual([503, 503]);
    await tamper(repair);
    expect(await runCron().then(health)).toBe(200);
  });
});

describe("an edited receipt", () => {
  const edits = ["log_index = 1", "log_index = 1, mac = 'x'", "log_index = NULL, mac = NULL"];
  it.each(edits)("never makes a retry return another record: %s", async (edit) => {
    await admin.task("t");
    await admin.think("t", "another");
    const write = ["POST", "/tasks/t/thoughts", { type: "plan", content: "mine", idempotency_key: "k" }];
    await admin.send(...write);
    await query(`UPDATE idempotency_keys SET ${edit} WHERE key = 'k'`);
    expect(await admin.refused(...write)).toMatchObject({ code: "ERR_HISTORY_DAMAGED" });
  });

  it("is found past the first page of receipts", async () => {
    await admin.task("t");
    await Promise.all(times(120, (key) => admin.think("t", "c", { idempotency_key: `k${key + 100}` })));
    await query("UPDATE idempotency_keys SET digest = 'x' WHERE key = 'k219'");
    const seen = [];
    for (let run = 0; run < 3; run++) seen.push(await runCron().then(health));
    expect(seen).toEqual([200, 200, 503]);
  });
});

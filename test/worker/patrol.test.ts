// An operator's slip, or an intruder's edit, must show, and must not get worse by itself.
import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import worker from "../../src/worker.ts";
import { times } from "../support/client.ts";
import { admin, BASE, fetchWorker, ledgerSize, tamper } from "../support/workerd.ts";

const runCron = () => worker.scheduled(createScheduledController(), env);
const health = async () => (await fetchWorker(`${BASE}/health`)).status;

describe("the cron's verification", () => {
  it("goes a slice at a time, and damage fails health until it is repaired", async () => {
    await admin.task("t");
    await admin.batch("t", times(250, String));
    const progress = async () => (await admin.get("/status")).verification;
    await runCron();
    expect(await progress()).toEqual({ last_pass_ended_at: null, next_index: 100 });
    await runCron();
    await runCron();
    expect(await progress()).toEqual({ last_pass_ended_at: expect.any(String), next_index: 0 });

    await tamper("UPDATE thought_records SET content = 'edited' WHERE log_index = 150");
    const seen = [];
    for (let run = 0; run < 4; run++) seen.push(await runCron().then(health));
    expect(seen).toEqual([200, 503, 503, 503]);
    expect(await admin.refused("GET", "/status")).toMatchObject({ code: "ERR_HISTORY_DAMAGED", first_bad_index: 150 });
    await admin.think("t", "Damaged text stops no write");
    await tamper("UPDATE thought_records SET content = '149' WHERE log_index = 150");
    expect(await runCron().then(health)).toBe(200);
  });

  it("takes the word of a verification that somebody ran, both ways", async () => {
    await admin.task("t");
    const setTitle = (title) =>
      tamper(`UPDATE tasks SET title = '${title}'`)
        .then(() => admin.verify("t"))
        .then(health);
    expect([await setTitle("Edited"), await setTitle("Task t")]).toEqual([503, 200]);
  });

  it("seals no session that was closed by an edit", async () => {
    await admin.task("t");
    await admin.post("/sessions", { session_id: "s", intent: "i" });
    await admin.think("t", "c", { session_id: "s" });
    await tamper("UPDATE sessions SET closed_at = '2020-01-01T00:00:00.000Z'");
    await runCron();
    expect([await ledgerSize(), await health()]).toEqual([3, 503]);
  });
});

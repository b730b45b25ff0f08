import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import worker from "../../src/worker.ts";
import { parseLines, times } from "../support/client.ts";
import { COMMIT, ci, expectValid, finish, OTHER_COMMIT, useEverywhere } from "../support/fleet.ts";
import { runRandomDay } from "../support/random-day.ts";
import { admin, BASE, fetchWorker, loggedEvents, query, tamper, verifyExport } from "../support/workerd.ts";

/** What the server finds, in all and in the one task, must be what `cairn verify` finds. */
async function brokenRules(taskId = "t") {
  const [all, one, offline] = [
    await admin.verify(),
    await admin.verify(taskId),
    await verifyExport(undefined, { mayBreakRules: true }),
  ];
  expect(all).toMatchObject({ valid: false, problem_count: 0, broken_count: 0, broken_rules: offline.broken_rules });
  expect(one).toMatchObject({
    valid: false,
    broken_rules: all.broken_rules.filter(({ task_id }) => task_id === taskId),
  });
  return all.broken_rules.map(({ index, task_id, rule }) => [index, task_id, rule]);
}

/** Edits a column for as long as `work` takes. */
async function whileEdited(table, column, value, work, where = "TRUE") {
  const [{ before }] = await query(`SELECT ${column} AS before FROM ${table} WHERE ${where}`);
  const set = (to) => tamper(() => query(`UPDATE ${table} SET ${column} = ? WHERE ${where}`, to));
  await set(value);
  await work();
  await set(before);
}

describe("a row that was edited for a move and put back", () => {
  it("is found after a jump past stepwise, and does not fail health", async () => {
    await admin.task("t", { gates: ["stepwise"] });
    await whileEdited("tasks", "gates", "[]", () => admin.patch("/tasks/t", { status: "VERIFY" }));
    await finish("t");
    expect(await brokenRules()).toEqual([[1, "t", "move"]]);
    await worker.scheduled(createScheduledController(), env);
    expect([(await fetchWorker(`${BASE}/health`)).status, loggedEvents("rule_broken")]).toMatchObject([
      200,
      [{ index: 1, rule: "move" }],
    ]);
  });

  it("is found after an approval of another commit was brought back, and so are the others", async () => {
    const agent = await admin.as("agent");
    await agent.task("t", { gates: ["approval"] });
    await agent.patch("/tasks/t", { commit: COMMIT });
    await admin.post("/tasks/t/approval", { commit: COMMIT });
    const [{ approvals }] = await query("SELECT approvals FROM tasks");
    await agent.patch("/tasks/t", { commit: OTHER_COMMIT });
    await whileEdited("tasks", "approvals", approvals, () => finish("t", agent));

    await agent.task("u");
    await admin.post("/claims", { id: "u" });
    await whileEdited("tasks", "claim_expires_at", null, () => agent.patch("/tasks/u", { status: "PLAN" }), "id = 'u'");
    await query("DELETE FROM derived_parts");
    expect(await brokenRules()).toEqual([
      [6, "t", "gate"],
      [9, "u", "lease"],
    ]);
    expect((await admin.verify()).by_task).toMatchObject([
      { task_id: "t", valid: false },
      { task_id: "u", valid: false },
    ]);
  });

  it("is found after a DONE over a hidden subtask", async () => {
    await admin.task("t");
    await admin.task("child", { parent_id: "t" });
    await whileEdited("tasks", "parent_id", null, () => finish("t"), "id = 'child'");
    await query("DELETE FROM derived_parts");
    expect(await brokenRules()).toEqual([[3, "t", "gate"]]);
  });

  it("is found after a DONE under a weakened policy", async () => {
    await admin.put("/projects/p", { gates: ["ci"], required_checks: ["slow"] });
    await admin.task("t", { project_id: "p" });
    await admin.patch("/tasks/t", { commit: COMMIT });
    await ci.report({ commit: COMMIT, status: "success" });
    await whileEdited("projects", "required_checks", "[]", () => finish("t"));
    expect(await brokenRules()).toEqual([[5, "t", "gate"]]);
  });

  it("is found after a write beyond a token's scope", async () => {
    const outsider = await admin.as("agent", "outsider", ["p"]);
    await admin.task("t", { project_id: "q" });
    await whileEdited("tasks", "project_id", "p", () => outsider.think("t"));
    expect(await brokenRules()).toEqual([[2, "t", "scope"]]);
  });
});

describe("a replay", () => {
  it("judges a DONE by the checks that were required then, and by what stood at its index", async () => {
    const lead = await admin.as("lead");
    await useEverywhere({ CAIRN_REQUIRED_CHECKS: "build" });
    await admin.task("t", { gates: ["ci", "approval"] });
    await admin.patch("/tasks/t", { commit: COMMIT });
    await ci.report({ commit: COMMIT, status: "success" });
    await lead.post("/tasks/t/approval", { commit: COMMIT });
    await finish("t");
    expect((await admin.history("t")).at(-1)).toMatchObject({ rules: 3, evidence: { required_checks: ["build"] } });
    await useEverywhere({ CAIRN_REQUIRED_CHECKS: "never" });
    await ci.report({ commit: COMMIT, status: "failure", attempt: 2 });
    await lead.think("t");
    await admin.remove("/tokens/lead");
    await expectValid();
    expect(await admin.verify("t")).toMatchObject({ valid: true });
  });

  it.each([1, 2])("raises no false alarm on a random day with races (seed %i), however it is paged", async (seed) => {
    await runRandomDay({ seed });
    const entries = parseLines(await admin.get("/export")).flatMap(({ entry }) => entry ?? []);
    expect(new Set(entries.map(({ kind }) => kind)).size).toBeGreaterThanOrEqual(12);
    expect(entries.filter(({ status }) => status === "DONE").length).toBeGreaterThan(0);
    await expectValid();
    for (const { id } of (await admin.get("/tasks?include_deleted=true")).tasks) {
      expect(await admin.verify(id), id).toMatchObject({ valid: true, broken_rules: [] });
    }
    // The cron's slices begin in the middle of every task.
    for (const _slice of times(4, Number)) await worker.scheduled(createScheduledController(), env);
    expect([loggedEvents("rule_broken"), loggedEvents("damage_found"), loggedEvents("chore_failed")]).toEqual([
      [],
      [],
      [],
    ]);
  });
});

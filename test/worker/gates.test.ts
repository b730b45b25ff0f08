import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import { webhookClient } from "../support/webhooks.ts";
import { admin, BASE, fetchWorker, holdCommit, taskObject, useSettings, useSettingsIn } from "../support/workerd.ts";

const [COMMIT, OTHER] = ["a".repeat(40), "b".repeat(40)];
const ci = webhookClient(fetchWorker, BASE, env);
let agent;
let lead;

beforeEach(async () => {
  [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
});

async function gatedTask(gates, commit = COMMIT) {
  await agent.task("t", { gates, status: "VERIFY" });
  await agent.patch("/tasks/t", { commit });
  return agent.think("t");
}

/** What keeps the task from DONE. Empty if it went through. */
async function unmet(patch = {}) {
  const { body } = await agent.send("PATCH", "/tasks/t", { status: "DONE", ...patch });
  return body.status === "DONE" ? [] : (body.missing_fields ?? body.code);
}

describe("gates", () => {
  it("lists all that is unmet with the call that meets it, and records the evidence", async () => {
    await agent.task("t", { gates: ["approval", "ci", "reflection"] });
    const first = await agent.refused("PATCH", "/tasks/t", { status: "DONE" });
    expect(first.unmet.map(({ field }) => field)).toEqual(["thought_record", "reflection", "ci", "approval"]);
    await agent.think("t");
    const second = await agent.refused("PATCH", "/tasks/t", { status: "DONE" });
    expect(second).toMatchObject({ code: "ERR_GATE_FAILED", missing_fields: ["reflection", "ci", "approval"] });
    expect(second.message).toMatch(/thought_record.*patch\.commit.*POST \/v1\/tasks\/t\/approval/);

    await agent.think("t", "Looking back", { type: "reflection" });
    await agent.patch("/tasks/t", { commit: COMMIT });
    await ci.report({ commit: COMMIT, status: "success" });
    await lead.post("/tasks/t/approval", { commit: COMMIT });
    expect(await unmet()).toEqual([]);
    const history = await admin.history("t");
    const at = (kind) => history.findLast((entry) => entry.kind === kind).log_index;
    expect(history.at(-1).evidence).toEqual({
      gates: ["reflection", "ci", "approval"],
      thought: at("thought"),
      reflection: at("thought"),
      ci: [at("ci")],
      approval: at("task.approved"),
    });
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("adds the workspace's gates, which only a lead removes", async () => {
    await useSettingsIn(taskObject("t"), { CAIRN_DEFAULT_GATES: " Approval, stepwise " });
    for (const status of ["DONE", "VERIFY"]) await agent.refused("POST", "/tasks", { id: "t", title: "t", status });
    expect(await agent.task("t", { gates: ["ci"] })).toMatchObject({ gates: ["stepwise", "ci", "approval"] });
    await agent.think("t");
    expect(await unmet({ gates: [] })).toBe("ERR_FORBIDDEN");
    expect(await agent.refused("PATCH", "/tasks/t", { gates: ["ci", "stepwise", "reflection"] })).toMatchObject({
      code: "ERR_FORBIDDEN",
    });
    await lead.patch("/tasks/t", { gates: [] });
    expect((await admin.history("t")).at(-1)).toMatchObject({ kind: "task.updated", actor: "lead", gates: [] });
    expect(await unmet()).toEqual([]);
  });

  it("fails closed on a misspelt default gate", async () => {
    const settings = { CAIRN_DEFAULT_GATES: "aproval" };
    await useSettingsIn(taskObject("t"), settings);
    useSettings(settings);
    expect((await agent.refused("POST", "/tasks", { id: "t", title: "t" })).message).toContain('"aproval"');
    expect((await fetchWorker(`${BASE}/health`)).status).toBe(503);
  });

  it("wants a reflection written since the last rework", async () => {
    await gatedTask(["reflection"]);
    await agent.think("t", "Before", { type: "reflection" });
    await agent.patch("/tasks/t", { status: "APPLY" });
    expect(await unmet()).toEqual(["reflection"]);
    await agent.think("t", "After", { type: "reflection" });
    expect(await unmet()).toEqual([]);
  });

  it.each([
    [{ commit: OTHER }],
    [{ commit: null }],
    [{ title: "Other work" }],
    [{ description: "More" }],
    [{ status: "APPLY" }],
  ])("voids an approval on %j", async (patch) => {
    await gatedTask(["approval"]);
    await lead.post("/tasks/t/approval", { commit: COMMIT });
    if (!patch.status) expect(await unmet(patch)).toEqual(["approval"]);
    await agent.patch("/tasks/t", patch);
    expect(await unmet({ commit: COMMIT })).toEqual(["approval"]);
  });

  it("keeps an approval through a patch that changes none of those", async () => {
    await gatedTask(["approval"]);
    await lead.post("/tasks/t/approval", { commit: COMMIT.toUpperCase() });
    expect(await unmet({ commit: COMMIT, title: "Task t", assignee: "ana" })).toEqual([]);
  });

  it("takes approval only from a lead who wrote no thought and names the current commit", async () => {
    await gatedTask(["approval"]);
    expect(await agent.refused("POST", "/tasks/t/approval", { commit: COMMIT })).toMatchObject({
      code: "ERR_FORBIDDEN",
    });
    for (const body of [{}, { commit: OTHER }])
      expect((await lead.refused("POST", "/tasks/t/approval", body)).message).toContain(COMMIT);
    await lead.post("/tasks/t/approval", { commit: COMMIT });
    await lead.think("t", "Now it is my work too", { agent_id: "someone-else" });
    expect(await unmet()).toEqual(["approval"]);
    expect(await lead.refused("POST", "/tasks/t/approval", { commit: COMMIT })).toMatchObject({
      code: "ERR_FORBIDDEN",
    });
    await admin.post("/tasks/t/approval", { commit: COMMIT });
    expect(await unmet()).toEqual([]);
  });

  it("counts CI only from a webhook, and only on the commit as patched", async () => {
    await ci.report({ commit: OTHER, status: "success" });
    await gatedTask(["ci"]);
    await agent.think("t", JSON.stringify({ kind: "ci", commit: COMMIT, status: "success" }), {
      agent_id: "ci:github",
    });
    expect(await unmet()).toEqual(["ci"]);
    await ci.report({ commit: COMMIT, status: "success" });
    expect(await unmet({ commit: "c".repeat(40) })).toEqual(["ci"]);
    expect(await unmet({ commit: OTHER })).toEqual([]);
  });

  it("never lets a CI result stand in for a thought", async () => {
    await agent.task("t", { gates: ["ci"] });
    await ci.report({ commit: COMMIT, status: "success" });
    expect(await unmet({ commit: COMMIT })).toEqual(["thought_record"]);
  });

  it("waits for every required check", async () => {
    await gatedTask(["ci"]);
    await useSettingsIn(taskObject("t"), { CAIRN_REQUIRED_CHECKS: "build, test (20, linux)" });
    await ci.report({ commit: COMMIT, status: "success" });
    expect((await agent.refused("PATCH", "/tasks/t", { status: "DONE" })).message).toContain('"test (20, linux)"');
    await ci.report({ commit: COMMIT, status: "success", name: "test (20, linux)" });
    expect(await unmet()).toEqual([]);
  });

  it("refuses DONE when a red result lands between its check and its commit", async () => {
    await gatedTask(["ci"]);
    await ci.report({ commit: COMMIT, status: "success" });
    const hold = holdCommit();
    await useSettingsIn(taskObject("t"), { DB: hold.DB });
    const verdict = unmet();
    await hold.reached();
    await ci.report({ commit: COMMIT, status: "failure", name: "slow" });
    hold.release();
    expect(await verdict).toEqual(["ci"]);
  });
});

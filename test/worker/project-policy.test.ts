import { beforeEach, describe, expect, it } from "vitest";
import { COMMIT, ci, expectValid, finish, useEverywhere } from "../support/fleet.ts";
import { admin, holdCommit, taskObject, useSettingsIn } from "../support/workerd.ts";

let agent;
let lead;
beforeEach(async () => {
  [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
});

describe("a project's policy", () => {
  it("adds its gates, replaces the required checks, and is recorded by DONE", async () => {
    await useEverywhere({ CAIRN_REQUIRED_CHECKS: "web" });
    const policy = await lead.put("/projects/api", { gates: ["ci"], required_checks: ["build"] });
    await agent.task("t", { project_id: "api" });
    await agent.task("elsewhere", { project_id: "web", gates: ["ci"] });
    await ci.report({ commit: COMMIT, status: "success" });
    expect((await agent.patch("/tasks/t", { commit: COMMIT })).ci.status).toBe("success");
    expect((await agent.patch("/tasks/elsewhere", { commit: COMMIT })).ci).toMatchObject({
      status: "pending",
      missing_checks: ["web"],
    });
    await finish("t", agent);
    expect((await admin.history("t")).at(-1).evidence).toMatchObject({
      gates: ["ci"],
      required_checks: ["build"],
      policy: policy.policy_index,
    });
    const first = await agent.get("/projects?limit=1");
    expect([first.projects, (await agent.get(`/projects?cursor=${first.next_cursor}`)).projects]).toEqual([
      [policy],
      [{ id: "web", gates: [], required_checks: null, policy_index: null }],
    ]);
    await expectValid();
  });

  it("cannot be got round by moving a task", async () => {
    await lead.put("/projects/strict", { gates: ["approval"] });
    await agent.task("t", { project_id: "strict" });
    await agent.task("loose", { project_id: "free" });
    expect((await agent.task("child", { parent_id: "t" })).gates).toEqual(["approval"]);
    for (const [id, patch] of [
      ["t", { project_id: "free" }],
      ["t", { clear: ["project_id"] }],
      ["t", { clear: ["gates"] }],
      ["loose", { project_id: "strict" }],
    ]) {
      expect(await agent.refused("PATCH", `/tasks/${id}`, patch)).toMatchObject({ code: "ERR_FORBIDDEN" });
    }
    await agent.patch("/tasks/loose", { project_id: "other" });
    await agent.think("loose");
    expect(
      (await lead.refused("PATCH", "/tasks/loose", { project_id: "strict", status: "DONE" })).missing_fields,
    ).toEqual(["approval"]);
    expect((await lead.patch("/tasks/loose", { project_id: "strict", gates: ["ci"] })).gates).toEqual([
      "ci",
      "approval",
    ]);
    await expectValid();
  });

  it("binds a task whose creation it overtakes", async () => {
    const hold = holdCommit();
    await useSettingsIn(taskObject("t"), { DB: hold.DB });
    const created = agent.task("t", { project_id: "p" });
    await hold.reached();
    await lead.put("/projects/p", { gates: ["approval"] });
    hold.release();
    expect((await created).gates).toEqual(["approval"]);
  });
});

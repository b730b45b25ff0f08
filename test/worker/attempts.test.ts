import { beforeEach, describe, expect, it } from "vitest";
import { expectValid, ids, nextUp } from "../support/fleet.ts";
import { runRandomDay } from "../support/random-day.ts";
import { admin, tamper } from "../support/workerd.ts";

const attempts = async () => (await admin.get("/tasks/t")).attempts;

describe("a task's attempts", () => {
  let agent;
  beforeEach(async () => {
    agent = await admin.as("agent");
    await agent.task("t", { project_id: "p" });
  });

  it("count its claims without renewals and resumptions, since a lead last stepped in", async () => {
    const { claim_id } = (await agent.post("/claims", { agent_id: "w" })).claim;
    await agent.post("/claims", { id: "t", claim_id });
    await agent.post("/claims", { agent_id: "w", resume: true });
    await agent.patch("/tasks/t", { status: "VERIFY", force: true });
    await agent.remove("/tasks/t/claim", { force: true });
    await admin.post("/tasks/t/comments", { text: "No answer, since nobody asked" });
    expect(await attempts()).toBe(1);
    await admin.post("/tasks/t/rework", { comment: "Again" });
    await nextUp(agent);
    await nextUp(agent);
    await admin.patch("/tasks/t", { status: "CANCELLED" });
    expect(await attempts()).toBe(2);
    expect(await admin.post("/tasks/t/reopen", { reason: "Again" })).toMatchObject({ attempts: 0 });
  });

  it("end at the project's most with a question, whose answer hands it out again", async () => {
    await admin.put("/projects/p", { max_attempts: 2 });
    await agent.task("next", { project_id: "p", priority: "low" });
    await agent.patch("/tasks/t", { priority: "high" });
    expect([await nextUp(agent), await nextUp(agent), await nextUp(admin)]).toEqual(["t", "t", "next"]);
    expect(ids(await admin.get("/tasks?needs=answer"))).toEqual(["t"]);
    expect(await agent.refused("POST", "/claims", { id: "t" })).toMatchObject({ attempts: 2, max_attempts: 2 });
    expect((await admin.history("t")).filter(({ question }) => question)).toMatchObject([{ actor: "system:waits" }]);
    expect(await nextUp(admin, { id: "t" })).toBe("t");
    await admin.post("/tasks/t/comments", { text: "Use the sandbox." });
    expect([await attempts(), await nextUp(agent)]).toEqual([0, "t"]);
    await expectValid();
  });

  it("raise no question while the last of them may still finish the task", async () => {
    await admin.put("/projects/p", { max_attempts: 1 });
    const { claim_id } = (await agent.post("/claims", {})).claim;
    await agent.think("t");
    await agent.patch("/tasks/t", { status: "VERIFY", gates: ["approval"], claim_id });
    expect(await agent.refused("POST", "/claims", { id: "t", force: true })).toMatchObject({ max_attempts: 1 });
    await agent.remove("/tasks/t/claim", { claim_id, finish: true });
    expect(await agent.refused("POST", "/claims", { id: "t" })).toMatchObject({ max_attempts: 1 });
    expect((await admin.send("POST", "/tasks/t/approval", {})).body).toMatchObject({ status: "DONE" });
  });

  it("are judged by the policy of their time", async () => {
    for (const max_attempts of [1, 2, null]) {
      await admin.put("/projects/p", { max_attempts });
      expect(await nextUp(agent)).toBe("t");
    }
    await admin.put("/projects/p", { max_attempts: 1 });
    await expectValid();
    expect(await admin.verify("t")).toMatchObject({ valid: true, broken_rules: [] });
  });
});

it("counts in SQL, for rows that lack the column, what the model counts", async () => {
  await runRandomDay({ seed: 25, steps: 60 });
  const counts = async () => (await admin.get("/tasks?include_deleted=true")).tasks.map((task) => task.attempts);
  const folded = await counts();
  await tamper("UPDATE tasks SET attempts = NULL");
  expect([await counts(), new Set(folded).size > 1]).toEqual([folded, true]);
});

it("keeps a policy's newer fields through a PUT that omits them, unless it is empty", async () => {
  const newer = { max_attempts: 3, leads_only: ["cancel"] };
  await admin.put("/projects/p", newer);
  await admin.task("t");
  expect(await (await admin.as("agent")).refused("PATCH", "/tasks/t", { project_id: "p" })).toMatchObject({
    code: "ERR_FORBIDDEN",
  });
  expect(await admin.put("/projects/p", { gates: ["ci"] })).toMatchObject({ gates: ["ci"], ...newer });
  expect(await admin.put("/projects/p", { max_attempts: null })).toEqual({
    id: "p",
    gates: [],
    required_checks: null,
    leads_only: ["cancel"],
    policy_index: 4,
  });
  expect(await admin.put("/projects/p", {})).toEqual({ id: "p", gates: [], required_checks: null, policy_index: 5 });
  await expectValid();
});

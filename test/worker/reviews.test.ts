import { beforeEach, describe, expect, it } from "vitest";
import { expectValid, ids, useEverywhere } from "../support/fleet.ts";
import { admin, ledgerSize } from "../support/workerd.ts";

let agent;
let lead;
const revision = async () => (await admin.get("/tasks/t")).revision;

beforeEach(async () => {
  [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
});

describe("rework and reopening", () => {
  it.each([
    [[], "APPLY"],
    [["stepwise"], "GATHER"],
  ])("sends a task with gates %j back to %s, past its lease", async (gates, status) => {
    await agent.task("t", { status: "VERIFY" });
    await agent.patch("/tasks/t", { gates });
    await agent.post("/claims");
    await lead.post("/tasks/t/approval", {});
    expect(await lead.post("/tasks/t/rework", { comment: "Add tests" })).toMatchObject({
      status,
      approvals: [],
      claim: { actor: "agent" },
    });
    expect(await lead.refused("POST", "/tasks/t/rework", { comment: "Again" })).toMatchObject({
      code: "ERR_INVALID_TRANSITION",
    });
    await expectValid();
  });

  it("reopens a finished task as rework, under today's policy", async () => {
    await agent.task("t", { project_id: "p", gates: ["reflection"] });
    await agent.think("t", "c", { type: "reflection" });
    expect(await lead.refused("POST", "/tasks/t/reopen", { reason: "r" })).toMatchObject({
      code: "ERR_INVALID_TRANSITION",
    });
    await agent.patch("/tasks/t", { status: "DONE" });
    await lead.put("/projects/p", { gates: ["approval"] });
    await useEverywhere({ CAIRN_DEFAULT_GATES: "ci" });
    expect(await lead.post("/tasks/t/reopen", { reason: "It broke" })).toMatchObject({
      status: "INIT",
      gates: ["reflection", "ci", "approval"],
    });
    expect((await agent.refused("PATCH", "/tasks/t", { status: "DONE" })).missing_fields).toEqual([
      "reflection",
      "ci",
      "approval",
    ]);
    await expectValid();
  });
});

describe("revisions", () => {
  it("grow with a field, the state or the holder, and with nothing else", async () => {
    await agent.task("t");
    let claim_id;
    const claim = async (input) => ({ claim_id } = (await agent.post("/claims", { agent_id: "w", ...input })).claim);
    const seen = [];
    for (const step of [
      () => agent.patch("/tasks/t", { title: "New", labels: ["x"] }),
      () => claim(),
      () => claim({ claim_id }),
      () => claim({ resume: true }),
      () => agent.think("t"),
      () => agent.post("/tasks/t/comments", { text: "?", question: true }),
      () => lead.post("/tasks/t/approval", {}),
      () => agent.patch("/tasks/t", { status: "PLAN", claim_id }),
      () => agent.remove("/tasks/t/claim", { claim_id }),
      () => admin.post("/redactions", { index: 3, reason: "r" }),
    ]) {
      await step();
      seen.push(await revision());
    }
    expect(seen).toEqual([2, 3, 3, 3, 3, 3, 3, 4, 5, 6]);
    await expectValid();
  });

  it("refuse a write that was decided on an older one, and say what changed", async () => {
    await agent.task("t", { status: "VERIFY" });
    const if_revision = await revision();
    await agent.patch("/tasks/t", { title: "Something else", description: "More" });
    const size = await ledgerSize();
    for (const [method, path, body] of [
      ["POST", "/tasks/t/approval"],
      ["POST", "/tasks/t/rework", { comment: "c" }],
      ["POST", "/tasks/t/reopen", { reason: "r" }],
      ["PATCH", "/tasks/t", { status: "CANCELLED" }],
      ["DELETE", "/tasks/t/claim", { force: true }],
    ]) {
      expect(await lead.refused(method, path, { ...body, if_revision })).toMatchObject({
        status: 409,
        code: "ERR_CONFLICT",
        revision: 2,
        changed: ["title", "description"],
      });
    }
    expect(await ledgerSize()).toBe(size);
    expect((await lead.post("/tasks/t/approval", { if_revision: 2 })).approvals).toHaveLength(1);
  });
});

describe("what needs approval", () => {
  it("is what waits for it, or is in VERIFY with that gate unmet", async () => {
    for (const id of ["gated", "approved", "void"]) await agent.task(id, { status: "VERIFY", gates: ["approval"] });
    for (const id of ["parked", "plain"]) await agent.task(id, { status: "VERIFY" });
    await agent.task("early", { gates: ["approval"] });
    await agent.remove("/tasks/parked/claim", { wait_for: "approval" });
    for (const id of ["approved", "void"]) await lead.post(`/tasks/${id}/approval`, {});
    await lead.think("void");
    expect(ids(await admin.get("/tasks?needs=approval"))).toEqual(["gated", "void", "parked"]);
  });
});

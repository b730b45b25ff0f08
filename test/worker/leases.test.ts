import { describe, expect, it } from "vitest";
import { inParallel, sleep, times } from "../support/client.ts";
import { admin } from "../support/workerd.ts";

describe("claims", () => {
  it("has one winner among 20 parallel claims on one task", async () => {
    await admin.task("t");
    const replies = await inParallel(20, () => admin.send("POST", "/claims", { id: "t" }));
    expect(replies.map(({ status, body }) => body.code ?? status).sort()).toEqual([
      200,
      ...times(19, () => "ERR_CLAIMED"),
    ]);
  });

  it("gives 20 parallel claims the 20 best tasks", async () => {
    await inParallel(3, (task) => admin.task(`later-${task}`, { priority: "low" }));
    await inParallel(20, (task) => admin.task(`t${task}`, { priority: "high" }));
    const claims = await inParallel(20, () => admin.post("/claims"));
    expect(claims.map(({ task }) => task.id).sort()).toEqual(times(20, (task) => `t${task}`).sort());
  });

  it("takes by priority, then age", async () => {
    for (const [id, priority] of [
      ["none"],
      ["odd", "someday"],
      ["low", "Low"],
      ["p2", "p2"],
      ["high", "HIGH"],
      ["p1", "P1"],
      ["top", "critical"],
    ])
      await admin.task(id, { priority });
    const taken = [];
    for (let turn = 0; turn < 8; turn++) taken.push((await admin.post("/claims")).task?.id);
    expect(taken).toEqual(["top", "high", "p1", "p2", "low", "none", "odd", undefined]);
  });

  it("needs the holder's actor and claim_id while the lease runs", async () => {
    const [holder, rival] = [await admin.as("agent", "holder"), await admin.as("agent", "rival")];
    await admin.task("t");
    const { claim, task } = await holder.post("/claims", { agent_id: "worker-1" });
    const { claim_id } = claim;
    expect(Date.parse(claim.expires_at) - Date.parse(task.updated_at)).toBe(15 * 60_000);
    for (const [client, proof] of [
      [holder, {}],
      [holder, { claim_id: "other" }],
      [rival, {}],
      [rival, { claim_id }],
    ]) {
      for (const [method, path, body] of [
        ["PATCH", "/tasks/t", { status: "PLAN" }],
        ["DELETE", "/tasks/t/claim"],
        ["POST", "/claims", { id: "t" }],
      ]) {
        expect(await client.refused(method, path, { ...body, ...proof })).toMatchObject({ code: "ERR_CLAIMED" });
      }
    }
    await rival.think("t", "anyone may add thoughts");
    expect(JSON.stringify([await rival.get("/tasks/t"), await rival.history("t")])).not.toContain(claim_id);
    const renewed = await holder.post("/claims", { claim_id, lease_seconds: 86_400 });
    expect(renewed).toMatchObject({ claim: { claim_id }, task: { claim: { agent_id: "worker-1" } } });
    expect(renewed.claim.expires_at > claim.expires_at).toBe(true);
    await holder.patch("/tasks/t", { status: "PLAN", claim_id });
    expect(await holder.remove(`/tasks/t/claim?claim_id=${claim_id}`)).toMatchObject({ claim: null, status: "PLAN" });
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("hands a lapsed task on with its latest thoughts, and fences out the first agent", async () => {
    await admin.task("t");
    const first = (await admin.post("/claims", { lease_seconds: 1 })).claim;
    const thoughts = await admin.batch(
      "t",
      times(8, (step) => `step ${step}`),
    );
    await sleep(1050);
    expect((await admin.get("/tasks/t")).claim).toMatchObject({ lapsed: true });
    const second = await admin.post("/claims");
    expect(second.recent_thoughts).toEqual(thoughts.slice(-5));
    for (const force of [false, true]) {
      expect(
        await admin.refused("PATCH", "/tasks/t", { status: "DONE", claim_id: first.claim_id, force }),
      ).toMatchObject({ code: "ERR_CLAIMED" });
    }
    expect(await admin.patch("/tasks/t", { status: "DONE", claim_id: second.claim.claim_id })).toMatchObject({
      claim: null,
    });
  });

  it("lets a lead or the holder's actor force, and records it", async () => {
    const [holder, rival, lead] = [
      await admin.as("agent", "holder"),
      await admin.as("agent", "rival"),
      await admin.as("lead"),
    ];
    await admin.task("t");
    await holder.post("/claims");
    expect(await rival.refused("DELETE", "/tasks/t/claim", { force: true })).toMatchObject({ code: "ERR_FORBIDDEN" });
    await holder.patch("/tasks/t", { status: "PLAN", force: true });
    await lead.post("/claims", { id: "t", force: true });
    await admin.remove("/tasks/t/claim?force=true");
    expect((await admin.history("t")).slice(1).map(({ kind, actor, forced }) => [kind, actor, forced])).toEqual([
      ["task.claimed", "holder", undefined],
      ["task.updated", "holder", true],
      ["task.claimed", "lead", true],
      ["task.released", "admin", true],
    ]);
  });
});

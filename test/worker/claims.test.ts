import { describe, expect, it } from "vitest";
import { sleep, times } from "../support/client.ts";
import { expectValid, finish, ids, nextUp } from "../support/fleet.ts";
import { admin, holdCommit, query, taskObject, useSettingsIn } from "../support/workerd.ts";

describe("a claim without an id", () => {
  it("filters, and passes over what is assigned to another live token", async () => {
    const [agent, lead] = [await admin.as("agent"), await admin.as("lead"), await admin.as("agent", "gone")];
    await admin.remove("/tokens/gone");
    await admin.task("leads", { assignee: "lead" });
    await admin.task("orphan", { assignee: "gone" });
    await admin.task("epic");
    await admin.task("tagged", { labels: ["ui", "ui", "bug"], assignee: "a person" });
    await admin.task("child", { parent_id: "epic" });
    expect([await nextUp(agent), await nextUp(lead)]).toEqual(["orphan", "leads"]);
    const filters = [
      { label: "bug" },
      { assignee: "a person" },
      { parent_id: "epic" },
      { assignee: "lead" },
      { label: "b" },
    ];
    const taken = [];
    for (const filter of filters) taken.push(await nextUp(agent, filter));
    await admin.patch("/tasks/child", { labels: ["bug"], priority: "high" });
    expect(await nextUp(agent, { label: "bug" })).toBe("child");
    await admin.patch("/tasks/child", { labels: [] });
    expect(await nextUp(agent, { label: "bug" })).toBe("tagged");
    await expectValid();
    expect([taken, await nextUp(agent, { id: "leads" })]).toEqual([
      ["tagged", "tagged", "child", undefined, undefined],
      "leads",
    ]);
  });

  it("ranks 0 to 4 as P0 to P4, and urgent as critical", async () => {
    for (const [id, priority] of [
      ["four", 4],
      ["low", "low"],
      ["one", 1],
      ["p0", "P0"],
      ["zero", "0"],
      ["urgent", "Urgent"],
      ["three", "3"],
    ]) {
      expect((await admin.task(id, { priority })).priority).toBe(String(priority));
    }
    const order = ["p0", "zero", "urgent", "one", "low", "three", "four"];
    expect(ids(await admin.get("/tasks?order=claim"))).toEqual(order);
    for (const id of order) expect((await admin.post("/claims")).task.id).toBe(id);
  });

  it("is not told that nothing is ready while a rival's claim may yet fail", async () => {
    await admin.task("t");
    await admin.think("t", "c", { idempotency_key: "used" });
    const hold = holdCommit();
    await useSettingsIn(taskObject("t"), { DB: hold.DB });
    const doomed = admin.refused("POST", "/claims", { idempotency_key: "used" });
    await hold.reached();
    const second = admin.post("/claims");
    await sleep(100);
    hold.release();
    expect([(await doomed).code, (await second).task.id]).toEqual(["ERR_IDEMPOTENCY_CONFLICT", "t"]);
  });

  it("does not take a task that is parked between its choice and its commit", async () => {
    await admin.task("a");
    await admin.task("b", { priority: "low" });
    await admin.patch("/tasks/a", { priority: "high" });
    const hold = holdCommit();
    await useSettingsIn(taskObject("a"), { DB: hold.DB });
    const claimed = admin.post("/claims");
    await hold.reached();
    await admin.patch("/tasks/b", { parent_id: "a" });
    hold.release();
    expect((await claimed).task.id).toBe("b");
  });

  it("rebuilds readiness where it is missing, and heals a row that was wrongly ready", async () => {
    await admin.task("first", { priority: "low" });
    await admin.task("second", { priority: "high", depends_on: ["first"] });
    await nextUp();
    await query("UPDATE tasks SET readiness = 'ready'");
    expect(await nextUp()).toBe("first");
    for (const statement of [
      "UPDATE tasks SET readiness = NULL",
      "DELETE FROM dependents",
      "DELETE FROM derived_parts",
    ])
      await query(statement);
    await expectValid();
    expect(await nextUp()).toBe("first");
    await finish("first");
    expect(await nextUp()).toBe("second");
  });
});

describe("resume", () => {
  it("gives an agent its own running claim back, under a new claim_id", async () => {
    const [pool, rival] = [await admin.as("agent", "pool"), await admin.as("agent", "rival")];
    for (const id of ["a", "b", "c", "d"]) await admin.task(id);
    await pool.post("/claims", { agent_id: "w1" });
    const lost = (await pool.post("/claims", { agent_id: "w2" })).claim;
    expect((await pool.refused("POST", "/claims", { id: "b", agent_id: "w2" })).message).toContain("resume");
    const { task, claim } = await pool.post("/claims", { agent_id: "w2", resume: true });
    expect([task.id, claim.claim_id === lost.claim_id, (await admin.history("b")).at(-1).resumed]).toEqual([
      "b",
      false,
      true,
    ]);
    expect((await pool.refused("PATCH", "/tasks/b", { status: "PLAN", claim_id: lost.claim_id })).message).toContain(
      'id "b"',
    );

    expect(await pool.refused("POST", "/claims", { id: "a", agent_id: "w2", resume: true })).toMatchObject({
      code: "ERR_CLAIMED",
    });
    expect((await rival.post("/claims", { agent_id: "w2", resume: true })).task.id).toBe("c");
    for (const agent_id of [undefined, "pool"]) {
      expect((await pool.refused("POST", "/claims", { agent_id, resume: true })).message).toContain("agent_id");
    }
    await expectValid();
  });
});

describe("a claim's context", () => {
  it("holds the standing decisions of the task, its ancestors and its dependencies", async () => {
    const decide = (id, content, fields) => admin.think(id, content, { type: "decision", ...fields });
    for (const id of ["far", "unrelated"]) await decide((await admin.task(id)).id, id);
    await decide((await admin.task("dependency", { depends_on: ["far"] })).id, "of the dependency");
    await admin.patch("/tasks/dependency", { status: "DONE" });
    const replaced = await decide((await admin.task("epic")).id, "replaced");
    await decide("epic", "of the epic", { supersedes: replaced.id });
    await admin.task("t", { parent_id: "epic", depends_on: ["dependency"] });
    await decide("t", "its own");
    const { context } = await admin.post("/claims", { id: "t" });
    expect([context.decisions.map(({ content }) => content), context.omitted]).toEqual([
      ["of the dependency", "of the epic", "its own"],
      0,
    ]);
  });

  it("gives each task its turn, and counts all the rest", async () => {
    await admin.think((await admin.task("epic")).id, "of the epic", { type: "decision" });
    await admin.task("t", { parent_id: "epic" });
    await admin.batch("t", times(26, String), { type: "decision" });
    const { context } = await admin.post("/claims");
    expect([
      context.decisions[0].content,
      context.decisions.at(-1).content,
      context.decisions.length + context.omitted,
    ]).toEqual(["of the epic", "25", 27]);
  });

  it("keeps to its budget, and counts what it left out", async () => {
    await admin.task("t");
    await admin.batch(
      "t",
      times(12, (step) => `${step} ${"x".repeat(2000)}`),
      { type: "decision" },
    );
    const { context } = await admin.post("/claims");
    expect(JSON.stringify(context).length).toBeLessThan(12_500);
    expect([context.decisions.length + context.omitted, context.decisions.at(-1).content.slice(0, 2)]).toEqual([
      12,
      "11",
    ]);
  });
});

import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import worker from "../../src/worker.ts";
import { sleep } from "../support/client.ts";
import { skip, stopClock } from "../support/clock.ts";
import { COMMIT, ci, expectValid, finish, ids, inSeconds, nextUp, OTHER_COMMIT } from "../support/fleet.ts";
import { admin, connectMcp, holdCommit, taskObject, useSettings, useSettingsIn } from "../support/workerd.ts";

let agent;
let lead;
const waiting = async () => (await admin.get("/tasks/t")).waiting;

beforeEach(async () => {
  [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
  await agent.task("t", { status: "VERIFY", project_id: "p" });
  await agent.patch("/tasks/t", { commit: COMMIT });
});

async function park(wait) {
  const { claim } = await agent.post("/claims", { id: "t" });
  return agent.remove("/tasks/t/claim", { claim_id: claim.claim_id, ...wait });
}

describe("a wait", () => {
  it.each([
    ["ci", "a pass", () => ci.report({ commit: COMMIT, status: "success" })],
    ["ci", "a failure", () => ci.report({ commit: COMMIT, status: "failure" })],
    ["ci", "a new commit", () => agent.patch("/tasks/t", { commit: OTHER_COMMIT })],
    ["approval", "an approval", () => lead.post("/tasks/t/approval", { commit: COMMIT })],
    ["approval", "a lead's rework", () => lead.post("/tasks/t/rework", { comment: "No" })],
    ["approval", "a move back", () => agent.patch("/tasks/t", { status: "APPLY" })],
    ["approval", "a claim by id", () => nextUp(agent, { id: "t" })],
  ])("for %s parks the task until %s", async (wait_for, _name, end) => {
    expect((await park({ wait_for })).waiting).toMatchObject({ for: wait_for, since: expect.any(String) });
    await ci.report({ commit: COMMIT, status: "pending" });
    await lead.post("/tasks/t/comments", { text: "Looking" });
    expect(await agent.post("/claims")).toEqual({
      task: null,
      reason: expect.stringContaining("1 waiting"),
      blocked: 0,
      waiting: 1,
      claimed: 0,
    });
    await end();
    expect([await waiting(), await nextUp()]).toEqual([null, "t"]);
    await expectValid();
  });

  it.each([
    [{}, "time"],
    [{ wait_for: "ci" }, "ci"],
  ])("with %j ends when its time passes", async (wait, kind) => {
    stopClock();
    const until = inSeconds(2);
    expect((await park({ ...wait, wait_until: until })).waiting).toMatchObject({ for: kind, until });
    expect(await nextUp()).toBeUndefined();
    skip(2020);
    await expectValid();
    expect([await waiting(), await nextUp()]).toEqual([null, "t"]);
  });

  it("for CI lasts an hour by default, and stays ended when a rerun begins", async () => {
    const { since, until } = (await park({ wait_for: "ci" })).waiting;
    expect(Date.parse(until) - Date.parse(since)).toBe(3_600_000);
    await ci.report({ commit: COMMIT, status: "failure" });
    await ci.report({ commit: COMMIT, status: "pending", attempt: 2 });
    expect(await waiting()).toBeNull();
  });

  it("does not begin once its end has come, and is refused if it could never end", async () => {
    await ci.report({ commit: COMMIT, status: "success" });
    await lead.post("/tasks/t/approval", { commit: COMMIT });
    for (const wait of [{ wait_for: "ci" }, { wait_for: "approval" }, { wait_until: inSeconds(-1) }]) {
      expect(await park(wait)).toMatchObject({ waiting: null, claim: null });
    }
    await agent.patch("/tasks/t", { status: "APPLY", commit: null });
    const { claim } = await agent.post("/claims");
    for (const [wait_for, cause] of [
      ["ci", "names no commit"],
      ["approval", "only VERIFY"],
    ]) {
      expect(
        (await agent.refused("DELETE", "/tasks/t/claim", { claim_id: claim.claim_id, wait_for })).message,
      ).toContain(cause);
    }
    expect((await admin.get("/tasks/t")).claim).toMatchObject({ actor: "agent" });
  });

  it("does not miss a result that lands between the release's check and its commit", async () => {
    const { claim } = await agent.post("/claims");
    const hold = holdCommit();
    await useSettingsIn(taskObject("t"), { DB: hold.DB });
    const released = agent.remove("/tasks/t/claim", { claim_id: claim.claim_id, wait_for: "ci" });
    await hold.reached();
    await ci.report({ commit: COMMIT, status: "success" });
    hold.release();
    expect([(await released).waiting, await nextUp()]).toEqual([null, "t"]);
  });

  it("for CI is ended by the cron after a webhook could not, or the required checks changed", async () => {
    const runCron = () => worker.scheduled(createScheduledController(), env);
    await lead.put("/projects/p", { required_checks: ["web"] });
    await park({ wait_for: "ci" });
    await ci.report({ commit: COMMIT, status: "success" });
    await runCron();
    expect(await waiting()).toMatchObject({ for: "ci" });
    await lead.put("/projects/p", {});
    await runCron();
    expect(await waiting()).toBeNull();

    await agent.patch("/tasks/t", { commit: OTHER_COMMIT });
    await park({ wait_for: "ci" });
    useSettings({ TASK_CHAIN: undefined });
    expect(await ci.report({ commit: OTHER_COMMIT, status: "success" })).toMatchObject({ status: "stored" });
    useSettings({});
    await runCron();
    expect(await waiting()).toBeNull();
    await expectValid();
  });
});

describe("a question", () => {
  const ask = async () =>
    (await connectMcp(agent.token)).call("task_comment", { id: "t", text: "Which region?", question: true });

  it("outlives claims, and parks the task until a lead comments without asking", async () => {
    expect(await ask()).toMatchObject({ question: true, waiting: { for: "answer" } });
    const { task, claim } = await agent.post("/claims", { id: "t" });
    expect(task).toMatchObject({ waiting: null, question: { actor: "agent" } });
    await agent.remove("/tasks/t/claim", { claim_id: claim.claim_id });
    await agent.post("/tasks/t/comments", { text: "Any news?" });
    await lead.post("/tasks/t/comments", { text: "Why does it matter?", question: true });
    expect([await nextUp(), ids(await admin.get("/tasks?needs=answer"))]).toEqual([undefined, ["t"]]);

    await lead.post("/tasks/t/comments", { text: "Europe" });
    const { context } = await agent.post("/claims");
    expect(context.comments.map(({ text }) => text)).toEqual([
      "Which region?",
      "Any news?",
      "Why does it matter?",
      "Europe",
    ]);
    expect(ids(await admin.get("/tasks?needs=answer"))).toEqual([]);
    await expectValid();
  });

  it("parks a task whose lease lapses, and stands behind another wait", async () => {
    await ask();
    await agent.post("/claims", { id: "t", lease_seconds: 1 });
    await sleep(1020);
    expect([await nextUp(), await waiting()]).toMatchObject([undefined, { for: "answer" }]);
    expect((await park({ wait_for: "ci" })).waiting.for).toBe("ci");
    await ci.report({ commit: COMMIT, status: "success" });
    expect([await nextUp(), await waiting()]).toMatchObject([undefined, { for: "answer" }]);
  });

  it("is not missed by an answer that races the release", async () => {
    for (let round = 0; round < 4; round++) {
      const { claim } = await agent.post("/claims");
      await agent.post("/tasks/t/comments", { text: "?", question: true });
      const calls = [
        () => agent.remove("/tasks/t/claim", { claim_id: claim.claim_id }),
        () => lead.post("/tasks/t/comments", { text: "!" }),
      ];
      await Promise.all((round % 2 ? calls : calls.toReversed()).map((call) => call()));
      expect(await waiting()).toBeNull();
    }
  });

  it("ends with the task, which then takes comments but no question", async () => {
    await ask();
    expect(await finish("t")).not.toHaveProperty("question");
    await agent.post("/tasks/t/comments", { text: "Shipped" });
    expect(await agent.refused("POST", "/tasks/t/comments", { text: "?", question: true })).toMatchObject({
      code: "ERR_INVALID_TRANSITION",
    });
    expect(await lead.post("/tasks/t/reopen", { reason: "r" })).toMatchObject({ waiting: null });
  });
});

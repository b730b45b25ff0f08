import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import worker from "../../src/worker.ts";
import { skip } from "../support/clock.ts";
import { COMMIT, ci, expectValid, ids, OTHER_COMMIT, readyIds, useEverywhere } from "../support/fleet.ts";
import { readPage } from "../support/sign-in.ts";
import { admin, interceptD1, isCommit, ledgerSize, query, tamper, verifyExport } from "../support/workerd.ts";

let agent;
const runCron = () => worker.scheduled(createScheduledController(), env);
const get = (id = "t") => admin.get(`/tasks/${id}`);
const approve = (id = "t", commit = COMMIT) => admin.send("POST", `/tasks/${id}/approval`, { commit });
const report = (status, commit = COMMIT) => ci.report({ commit, status });

async function worked(gates, id = "t", commit = COMMIT) {
  await agent.task(id, { gates });
  const { claim_id } = (await agent.post("/claims", { id })).claim;
  await agent.think(id);
  await agent.patch(`/tasks/${id}`, { status: "VERIFY", commit, claim_id });
  return ["DELETE", `/tasks/${id}/claim`, { claim_id, finish: true }];
}
const finished = async (...task) => (await agent.send(...(await worked(...task)))).body;

const refusingSystemWrites = () =>
  interceptD1((run, sql, statements) =>
    isCommit(sql) && JSON.stringify(statements.map(({ values }) => values)).includes("system:waits")
      ? Promise.reject(new Error("D1_ERROR: D1 DB is overloaded."))
      : run(),
  );

beforeEach(async () => {
  agent = await admin.as("agent");
});

describe("a task that is released with finish", () => {
  it("is DONE at once if its gates are met", async () => {
    expect(await finished([])).toMatchObject({ status: "DONE", claim: null, waiting: null });
    expect((await admin.history("t")).at(-1)).toMatchObject({
      actor: "system:waits",
      evidence: { thought: expect.any(Number) },
    });
    await expectValid();
  });

  it.each([
    ["CI", [approve, () => report("success")]],
    ["approval", [() => report("success"), approve]],
  ])("waits, and is DONE when %s comes last", async (_last, [first, last]) => {
    expect(await finished(["ci", "approval"])).toMatchObject({ status: "VERIFY", waiting: { for: "gates" } });
    expect([await readyIds(), ids(await admin.get("/tasks?needs=approval"))]).toEqual([[], ["t"]]);
    await first();
    expect(await get()).toMatchObject({ waiting: { for: "gates" } });
    await last();
    expect(await get()).toMatchObject({ status: "DONE", attempts: 1 });
    await expectValid();
  });

  it("shows in the inbox after an hour, unless it is there for its approval", async () => {
    await finished(["ci"], "silent");
    await finished(["ci", "approval"], "unapproved");
    const stalled = async () => (await readPage(admin.token, "/ui/inbox/stalled")).match(/Task \w+/g);
    expect(await stalled()).toBeNull();
    skip(61 * 60_000);
    expect(await stalled()).toEqual(["Task silent"]);
  });

  it.each([
    ["CI fails", () => report("failure"), /came back.*failed: "build"/],
    ["a lead sends it back", () => admin.post("/tasks/t/rework", { comment: "Add a test" }), /Add a test/],
    [
      "it gains a gate that needs an agent",
      () => admin.patch("/tasks/t", { gates: ["ci", "approval", "reflection"] }),
      /no reflection/,
    ],
  ])("is ready again when %s, and the next claim says why", async (_cause, happen, why) => {
    await finished(["ci", "approval"]);
    await happen();
    expect((await agent.post("/claims", {})).context.comments.at(-1).text).toMatch(why);
    await expectValid();
  });

  it.each([
    ["a new commit", () => agent.patch("/tasks/t", { commit: OTHER_COMMIT }), OTHER_COMMIT],
    ["a question", () => agent.post("/tasks/t/comments", { text: "Really?", question: true }), COMMIT],
  ])("is not finished after %s", async (_cause, happen, commit) => {
    await finished(["approval"]);
    await happen();
    await approve("t", commit);
    expect(await get()).toMatchObject({ status: "VERIFY", approvals: [{ actor: "admin" }] });
  });

  it("is refused, and keeps its claim, while something is missing that only an agent can give", async () => {
    await report("failure", OTHER_COMMIT);
    const [parent, asked] = [await worked([], "parent"), await worked([], "asked")];
    await agent.task("child", { parent_id: "parent" });
    await agent.post("/tasks/asked/comments", { text: "Which?", question: true });
    await agent.task("early");
    await agent.task("empty", { status: "VERIFY" });
    for (const [call, cause] of [
      [await worked(["reflection", "approval"], "unreflected"), "no reflection"],
      [await worked(["ci"], "uncommitted", null), "names no commit"],
      [await worked(["ci"], "red", OTHER_COMMIT), "failed"],
      [parent, "subtask"],
      [asked, "open question"],
      [["DELETE", "/tasks/early/claim", { finish: true }], "only VERIFY"],
      [["DELETE", "/tasks/empty/claim", { finish: true }], "no thought"],
      [["DELETE", "/tasks/empty/claim", { finish: true, wait_for: "ci" }], "leave out wait_for"],
    ]) {
      const size = await ledgerSize();
      expect([(await agent.refused(...call)).message, await ledgerSize()]).toEqual([
        expect.stringContaining(cause),
        size,
      ]);
    }
  });

  it("is finished by the cron after a crash between its last gate and the DONE", async () => {
    await finished(["approval"]);
    await useEverywhere({ DB: refusingSystemWrites() });
    expect(await approve()).toMatchObject({ status: 200, body: { status: "VERIFY" } });
    await useEverywhere({});
    await runCron();
    expect(await get()).toMatchObject({ status: "DONE" });
  });

  it("is given back by the cron after a crash, if it gained the ci gate and names no commit", async () => {
    await finished(["approval"], "t", null);
    await useEverywhere({ DB: refusingSystemWrites() });
    await admin.patch("/tasks/t", { gates: ["ci", "approval"] });
    await useEverywhere({});
    expect(await readyIds()).toEqual([]);
    await runCron();
    expect(await readyIds()).toEqual(["t"]);
  });

  it("ends up DONE or back with the agents, whatever races with it", async () => {
    for (let round = 0; round < 12; round++) {
      const [id, commit] = [`t${round}`, round.toString(16).repeat(40)];
      const finish = await worked(["ci", "approval"], id, commit);
      const spoilers = [
        [],
        [() => admin.send("POST", `/tasks/${id}/rework`, { comment: "No" })],
        [() => admin.send("PATCH", `/tasks/${id}`, { commit: "f".repeat(40), force: true })],
      ][round % 3];
      const steps = [
        () => agent.send(...finish),
        () => report("success", commit),
        () => approve(id, commit),
        ...spoilers,
      ];
      await Promise.all(steps.map((step, position) => scheduler.wait(((position + round) % 4) * 4).then(step)));
      const task = await get(id);
      if (task.status === "DONE" || spoilers.length === 0) expect(task).toMatchObject({ status: "DONE", commit });
      else expect(task.status === "APPLY" || task.commit !== commit).toBe(true);
    }
    await expectValid();
  });

  it.each([
    ["had no such wait", [], `waiting = '{"for":"gates","since":""}'`, "wait"],
    ["had an unmet gate", ["approval"], "gates = '[]'", "gate"],
  ])("breaks a rule in both verifiers if it %s", async (_cause, gates, edit, rule) => {
    const [method, path, body] = await worked(gates);
    await agent.send(method, path, { ...body, finish: gates.length > 0 });
    await tamper(`UPDATE tasks SET ${edit}`);
    await runCron();
    const [{ idx: index }] = await query("SELECT idx FROM ledger WHERE entry ->> 'actor' = 'system:waits'");
    for (const verdict of [
      await admin.verify(),
      await admin.verify("t"),
      await verifyExport(undefined, { mayBreakRules: true }),
    ])
      expect(verdict.broken_rules).toMatchObject([{ index, rule }]);
  });
});

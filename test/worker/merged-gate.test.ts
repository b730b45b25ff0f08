import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import { Inspection } from "../../src/core/model/inspection.ts";
import { parseVerifier } from "../../src/core/proof/note.ts";
import { openTaskProof } from "../../src/core/proof/verify-task-proof.ts";
import worker from "../../src/worker.ts";
import { ci, expectValid, readyIds } from "../support/fleet.ts";
import { hashOf, secondsFromNow } from "../support/pull-events.ts";
import { admin, tamper, verifyExport } from "../support/workerd.ts";

const [A, B] = ["a", "b"].map(hashOf);
const get = () => admin.get("/tasks/t");
const done = ["PATCH", "/tasks/t", { status: "DONE" }];
const finish = ["DELETE", "/tasks/t/claim", { finish: true, force: true }];
const merge = (fields) => ci.pull({ state: "merged", ...fields });
let agent;

async function judgeProof(proof) {
  const inspection = new Inspection();
  const key = await parseVerifier((await admin.get("/log/key")).trim());
  inspection.oneTask((await openTaskProof(proof, key, inspection)).lines);
  return inspection.result();
}

beforeEach(async () => {
  await admin.put("/projects/p", { gates: ["merged"], repositories: [" https://github.example/Acme/Shop.git"] });
  agent = await admin.as("agent");
  await agent.task("t", { project_id: "p" });
  await agent.think("t");
  await agent.patch("/tasks/t", { status: "VERIFY", commit: A });
});

describe("the merged gate", () => {
  it("finishes a waiting task when its code lands, with evidence that its proof bears out", async () => {
    expect((await agent.send(...finish)).body).toMatchObject({ waiting: { for: "gates" } });
    await ci.pull();
    await merge();
    const { status, pull_requests } = await get();
    expect(status).toBe("DONE");
    expect((await admin.history("t")).at(-1).evidence).toMatchObject({ merged: pull_requests[0].log_index });
    await expectValid();
    expect(await admin.verify("t")).toMatchObject({ valid: true, broken_rules: [] });

    const proof = await admin.get("/tasks/t/proof");
    expect(await judgeProof(proof)).toEqual({});
    const related = proof.related.filter(({ entry }) => entry.state !== "merged");
    await expect(judgeProof({ ...proof, related })).rejects.toThrow("the proof lacks entries");
  });

  it("counts a merge that arrives just before the task names its commit", async () => {
    await merge({ head: B });
    expect(await agent.patch("/tasks/t", { commit: B, status: "DONE" })).toMatchObject({ status: "DONE" });
    await expectValid();
  });

  it.each([
    ["a closed pull request with a merge commit", { state: "closed" }, /closed without a merge/],
    ["a merge into a side branch", { base: "side" }, /"side", which is not the default/],
    ["a merge in another repository", { repository: "fork/shop" }, /policy does not name/],
    ["a merge at another head", { head: B }, /merged at another commit, b{40}/],
    ["a merge from before the task was made", { at: "2020-01-01T00:00:00Z" }, /before the task was made/],
  ])("is not met by %s", async (_case, fields, cause) => {
    await ci.pull({ repository: fields.repository, at: "2019-01-01T00:00:00Z" });
    await merge(fields);
    expect(await agent.refused(...done)).toMatchObject({
      missing_fields: ["merged"],
      message: expect.stringMatching(cause),
    });
  });

  it("is not met by a merge from before a rework or a reopening, even within that second", async () => {
    await merge({ at: secondsFromNow(1) });
    await agent.patch("/tasks/t", { status: "DONE" });
    await admin.post("/tasks/t/reopen", { reason: "Broken" });
    expect((await agent.refused(...done)).message).toMatch(/merged before/);
    await merge({ number: 2 });
    await agent.patch("/tasks/t", { status: "DONE" });
    await expectValid();
  });

  it("keeps a DONE sound after later events and a redaction", async () => {
    await ci.pull({ head: B, at: secondsFromNow(-5) });
    await merge();
    await agent.patch("/tasks/t", { status: "DONE" });
    await merge({ at: secondsFromNow(5) });
    await admin.post("/redactions", { index: (await get()).pull_requests[0].log_index, reason: "Asked for" });
    await expectValid();
    expect(await admin.verify("t")).toMatchObject({ valid: true, broken_rules: [] });
    expect(await judgeProof(await admin.get("/tasks/t/proof"))).toEqual({});
  });

  it("is judged by both verifiers", async () => {
    await merge({ repository: "fork/shop" });
    await tamper("UPDATE projects SET repositories = NULL");
    await agent.patch("/tasks/t", { status: "DONE" });
    const broken = { broken_rules: [{ rule: "gate", message: expect.stringContaining("policy does not name") }] };
    expect(await admin.verify()).toMatchObject(broken);
    expect(await verifyExport(undefined, { mayBreakRules: true })).toMatchObject(broken);
  });

  it("has repositories that a PUT keeps unless it is empty, and that alone make a policy", async () => {
    expect(await admin.put("/projects/p", { gates: [] })).toMatchObject({ repositories: ["Acme/Shop"] });
    expect(await agent.refused("PATCH", "/tasks/t", { project_id: "q" })).toMatchObject({ code: "ERR_FORBIDDEN" });
    expect((await admin.refused("PUT", "/projects/p", { repositories: ["shop"] })).message).toContain("like acme/shop");
    expect(await admin.put("/projects/p", {})).not.toHaveProperty("repositories");
  });
});

it.each([
  ["was closed", { state: "closed" }],
  ["moved on", { head: B }],
])("wakes a task once for a pull request that %s, whatever is said of it later", async (_case, ended) => {
  await admin.put("/projects/p", { gates: [] });
  await admin.patch("/tasks/t", { gates: ["approval"] });
  await ci.pull({ at: secondsFromNow(-9) });
  await ci.pull({ ...ended, at: secondsFromNow(-8) });
  await agent.post("/claims", {});
  await agent.send(...finish);
  await ci.review({ ...ended, verdict: "commented", association: "NONE", at: secondsFromNow(-7) });
  await ci.pull({ ...ended, at: secondsFromNow(-6) });
  expect(await get()).toMatchObject({ waiting: { for: "gates" } });

  await ci.pull({ at: secondsFromNow(-4) });
  await ci.pull({ ...ended, at: secondsFromNow(-2) });
  expect(await readyIds()).toEqual(["t"]);
});

describe.each([["merged"], ["approval"]])("a task that waits for the gate %s", (gate) => {
  beforeEach(async () => {
    await admin.patch("/tasks/t", { gates: [gate] });
    await ci.pull({ at: secondsFromNow(-5) });
    await agent.send(...finish);
  });

  it.each([
    ["is closed", () => ci.pull({ state: "closed" }), /acme\/shop#1 was closed/],
    ["moves on", () => ci.pull({ head: B, before: A }), /moved on to another commit, b{40}/],
    ["is asked for changes", () => ci.review({ verdict: "changes_requested" }), /asked for changes/],
  ])("is ready again when its pull request %s, and the next claim says why", async (_case, happen, why) => {
    await happen();
    expect((await agent.post("/claims", {})).context.comments.at(-1).text).toMatch(why);
    await expectValid();
  });

  it("is not woken by a stranger, or twice by one review", async () => {
    await ci.review({ verdict: "changes_requested", association: "CONTRIBUTOR" });
    await ci.pull({ number: 2, state: "closed" });
    expect(await readyIds()).toEqual([]);
    await ci.review({ verdict: "changes_requested", id: 2 });
    await agent.post("/claims", {});
    await agent.send(...finish);
    await worker.scheduled(createScheduledController(), env);
    expect(await get()).toMatchObject({ waiting: { for: "gates" }, attempts: 1 });
  });
});

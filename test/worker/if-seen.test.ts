// An approval is held to the history that its lead saw.
import { beforeEach, expect, it } from "vitest";
import { COMMIT, ci, expectValid } from "../support/fleet.ts";
import { admin, holdCommit, taskObject, useSettingsIn } from "../support/workerd.ts";

let agent, lead, other, decision, claim_id;

const newest = async () => (await lead.history("t")).at(-1).log_index;
const approve = (if_seen) => lead.send("POST", "/tasks/t/approval", { commit: COMMIT, if_seen });

beforeEach(async () => {
  [agent, lead, other] = [await admin.as("agent"), await admin.as("lead"), await admin.as("lead", "other")];
  await agent.task("t", { status: "VERIFY", gates: ["approval"] });
  await agent.patch("/tasks/t", { commit: COMMIT });
  ({ claim_id } = (await agent.post("/claims")).claim);
  decision = await agent.think("t", "Keep the table", { type: "decision" });
  await ci.report({ commit: COMMIT, status: "success" });
});

it.each([
  ["thought", () => agent.think("t", "Drop the table", { type: "decision", supersedes: decision.id })],
  ["comment", () => other.post("/tasks/t/comments", { text: "Do not approve" })],
  ["comment", () => other.post("/tasks/t/approval", { commit: COMMIT, comment: "Only after the freeze" })],
  ["ci", () => ci.report({ commit: COMMIT, name: "lint", status: "failure" })],
  ["ci", () => ci.report({ commit: COMMIT, name: "lint", status: "pending" })],
])("is refused after an unseen %s, until the lead has seen that too", async (what, happen) => {
  const seen = await newest();
  await happen();
  expect(await approve(seen)).toMatchObject({ status: 409, body: { code: "ERR_CONFLICT", unseen: [what] } });
  expect((await lead.get("/tasks/t")).approvals.map(({ actor }) => actor)).not.toContain("lead");
  expect((await approve(await newest())).status).toBe(200);
  await expectValid();
});

it("passes over renewals, a result that leaves the verdict, a bare approval and other tasks", async () => {
  const seen = await newest();
  await agent.post("/claims", { claim_id });
  await ci.report({ commit: COMMIT, name: "lint", status: "success" });
  await other.post("/tasks/t/approval", { commit: COMMIT });
  await agent.think((await agent.task("u")).id);
  expect((await approve(seen)).body.approvals).toMatchObject([{ actor: "other" }, { actor: "lead" }]);
});

it("takes index 0 for an index, and names all that is new", async () => {
  await other.post("/tasks/t/comments", { text: "Hm" });
  expect((await approve(0)).body.message).toContain("a new thought, a new comment and a new CI verdict (success)");
});

it("refuses an index that nobody can have seen", async () => {
  expect((await approve((await newest()) + 1)).body).toMatchObject({ code: "INVALID_PARAMS" });
});

it("is refused when CI turns red between its check and its commit", async () => {
  const seen = await newest();
  const hold = holdCommit();
  await useSettingsIn(taskObject("t"), { DB: hold.DB });
  const approval = approve(seen);
  await hold.reached();
  await ci.report({ commit: COMMIT, name: "lint", status: "failure" });
  hold.release();
  expect((await approval).body).toMatchObject({ code: "ERR_CONFLICT", unseen: ["ci"] });
});

it("answers a repeat as it did the first time, whatever came since", async () => {
  const body = { commit: COMMIT, if_seen: await newest(), idempotency_key: "k" };
  await lead.post("/tasks/t/approval", body);
  await agent.think("t");
  expect((await lead.post("/tasks/t/approval", body)).approvals).toHaveLength(1);
});

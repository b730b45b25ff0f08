// The verdict on a commit that has many results.
import { beforeEach, expect, it } from "vitest";
import { COMMIT, ci, expectValid } from "../support/fleet.ts";
import { admin, query, tamper } from "../support/workerd.ts";

const checks = async () =>
  (await admin.get("/tasks/t")).ci.checks.map((check) => `${check.name} ${check.run_id} ${check.status}`);
const workflowRun = (id, conclusion, fields = {}) =>
  ci.github("workflow_run", {
    action: "completed",
    repository: { full_name: "team/app" },
    workflow_run: {
      ...{ id, run_attempt: 1, name: "CI", workflow_id: 1, check_suite_id: id, head_sha: COMMIT, head_branch: "main" },
      ...{ event: "push", status: "completed", conclusion, updated_at: "2026-01-01T10:00:00Z", ...fields },
    },
  });

beforeEach(async () => {
  await admin.task("t", { gates: ["ci"] });
  await admin.patch("/tasks/t", { commit: COMMIT });
  await admin.think("t");
  await ci.report({ commit: COMMIT, name: "lint", status: "failure" });
  for (let id = 1; id <= 15; id++) await workflowRun(id, id === 15 ? "success" : "failure");
});

it("counts an old run again when a late result bears on it", async () => {
  await workflowRun(14, "failure", { event: "schedule", run_attempt: 2 });
  await workflowRun(15, "success", { head_branch: "other", run_attempt: 2 });
  expect(await checks()).toEqual(["CI 13 failure", "CI 14 failure", "CI 15 success", "lint 0 failure"]);
  await expectValid();
});

it("still knows a redelivery of a result that no longer counts", async () => {
  const before = await query("SELECT max(idx) FROM ledger");
  expect((await workflowRun(3, "failure")).http).toBe(200);
  expect(await query("SELECT max(idx) FROM ledger")).toEqual(before);
});

it("keeps the verdict through a redaction of a result", async () => {
  await ci.report({ commit: COMMIT, name: "docs", status: "failure", url: "https://ci.test/secret" });
  const { log_index } = (await admin.get("/tasks/t")).ci.checks.find(({ name }) => name === "docs");
  await admin.post("/redactions", { index: log_index, reason: "A secret" });
  expect(JSON.stringify(await admin.get("/tasks/t"))).not.toContain("ci.test/secret");
  expect(await checks()).toEqual(["CI 15 success", "docs 0 failure", "lint 0 failure"]);
});

it("follows a ledger that is cut back", async () => {
  await tamper("DELETE FROM ledger WHERE idx = (SELECT max(idx) FROM ledger)");
  expect(await checks()).toEqual(["CI 14 failure", "lint 0 failure"]);
});

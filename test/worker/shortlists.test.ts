// A shortlist only saves reading. Whatever happens to it, the verdict is that of every result in the ledger.
import { beforeEach, expect, it } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { COMMIT, ci, expectValid } from "../support/fleet.ts";
import { admin, interceptD1, query, tamper, useSettings } from "../support/workerd.ts";

const checks = async () =>
  (await admin.get("/tasks/t")).ci.checks.map((check) => `${check.name} ${check.run_id} ${check.status}`);
const stored = async () => (await query("SELECT * FROM ci_shortlists"))[0];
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
  expect(JSON.parse((await stored()).indexes)).toHaveLength(2);
});

it("ignores a shortlist that was edited to hide a red check, and makes it again", async () => {
  const whole = await stored();
  for (const edit of [
    "indexes = json_remove(indexes, '$[0]')",
    "indexes = '[0, 1'",
    "indexes = '[0]', last_index = 1000",
    "left_out = 'x'",
    "mac = CAST(mac AS BLOB)",
  ]) {
    await query(`UPDATE ci_shortlists SET ${edit}`);
    expect((await admin.refused("PATCH", "/tasks/t", { status: "DONE" })).message).toContain('failed: "lint"');
    expect(await stored()).toEqual(whole);
  }
});

it("goes back to every result when a late one bears on a run that was left out", async () => {
  await workflowRun(14, "failure", { event: "schedule", run_attempt: 2 });
  await workflowRun(15, "success", { head_branch: "other", run_attempt: 2 });
  expect(await checks()).toEqual(["CI 13 failure", "CI 14 failure", "CI 15 success", "lint 0 failure"]);
  await expectValid();
});

it("still knows a redelivery of a result that was left out", async () => {
  const before = await query("SELECT max(idx) FROM ledger");
  expect((await workflowRun(3, "failure")).http).toBe(200);
  expect(await query("SELECT max(idx) FROM ledger")).toEqual(before);
});

it("saves nothing from an undone shortlist when the task leaves the reader's scope during the read", async () => {
  const scoped = await admin.as("agent", "scoped", ["p"]);
  await admin.patch("/tasks/t", { project_id: "p" });
  await query("UPDATE ci_shortlists SET indexes = json_remove(indexes, '$[0]')");
  const DB = interceptD1(async (run, sql) => {
    const found = await run();
    if (sql.includes("SELECT * FROM ci_shortlists")) await query("UPDATE tasks SET project_id = 'q'");
    return found;
  });
  useSettings({ DB });
  await scoped.get("/tasks/t");
  useSettings({});
  expect((await admin.get("/tasks/t")).project_id).toBe("q");
  expect(await checks()).toEqual(["CI 15 success", "lint 0 failure"]);
});

it("keeps the verdict through a redaction of a listed result", async () => {
  await ci.report({ commit: COMMIT, name: "docs", status: "failure", url: "https://ci.test/secret" });
  await query("DELETE FROM ci_shortlists");
  const { log_index } = (await admin.get("/tasks/t")).ci.checks.find(({ name }) => name === "docs");
  const whole = await stored();
  await admin.post("/redactions", { index: log_index, reason: "A secret" });
  expect(JSON.stringify([await admin.get("/tasks/t"), whole])).not.toContain("ci.test/secret");
  expect(await checks()).toEqual(["CI 15 success", "docs 0 failure", "lint 0 failure"]);
  expect(await stored()).toEqual(whole);
});

it("saves no shortlist while the log has halted writes", async () => {
  await query("DELETE FROM ci_shortlists");
  await query("UPDATE write_permit SET halted = TRUE");
  expect(await checks()).toEqual(["CI 15 success", "lint 0 failure"]);
  expect(await stored()).toBeUndefined();
});

it("goes back to every result when the ledger is cut back under a shortlist", async () => {
  await tamper("DELETE FROM ledger WHERE idx = (SELECT max(idx) FROM ledger)");
  expect(await checks()).toEqual(["CI 14 failure", "lint 0 failure"]);
});

it("makes a shortlist again under a new key", async () => {
  const { mac, ...listed } = await stored();
  useSettings({ CAIRN_SIGNING_KEY: (await generateKey("cairn.test/second")).signingKey });
  expect(await checks()).toEqual(["CI 15 success", "lint 0 failure"]);
  expect(await stored()).toEqual({ ...listed, mac: expect.not.stringContaining(mac) });
});

import { describe, expect, it } from "vitest";
import {
  branch,
  COMMIT,
  check,
  child,
  codeql,
  gitlab,
  job,
  push,
  report,
  request,
  run,
  status,
  taskOn,
  triggered,
} from "../support/ci-events.ts";
import { admin, useSettings } from "../support/workerd.ts";

const otherGreen = status(1, "success");
const at = (hour) => ({ finished_at: `2026-01-01 ${hour}:00:00 UTC` });
const orders = (items) =>
  items.length < 2
    ? [items]
    : items.flatMap((item, at) => orders(items.toSpliced(at, 1)).map((rest) => [item, ...rest]));

describe("the verdict, in every order of arrival", () => {
  it.each([
    [
      "a late in-progress",
      "success",
      [run("queued"), run("in_progress", { updated_at: "2026-01-01T11:00:00Z" }), run("success")],
    ],
    [
      "a green rerun",
      "success",
      [run("failure"), run("in_progress", { run_attempt: 2 }), run("success", { run_attempt: 2 })],
    ],
    ["a rerun under way", "pending", [run("success"), run("queued", { run_attempt: 2 })]],
    ["a newer run over an older rerun", "failure", [run("success", { run_attempt: 3 }), run("failure", { id: 11 })]],
    ["green beside red", "failure", [run("success"), run("failure", { workflow_id: 2, id: 9 }), check(1, "success")]],
    ["green beside pending", "pending", [check(2, "success"), check(1, "queued", "build")]],
    ["an unknown conclusion", "failure", [check(1, "success"), run("startup_failure")]],
    ["completed with no conclusion", "failure", [run(null)]],
    ["a tie", "failure", [run("success"), run("failure")]],
    ["skipped and neutral beside green", "success", [run("skipped"), check(1, "neutral"), status(1, "success")]],
    ["a failure, then a neutral rerun", "success", [check(1, "failure"), check(2, "neutral"), status(1, "success")]],
    ["only skipped", "pending", [run("skipped"), check(1, "neutral")]],
    ["a rerun check", "success", [check(1, "failure"), check(2, "queued"), check(2, "success")]],
    ["commit statuses", "failure", [status(1, "pending"), status(2, "success"), status(3, "error")]],
    [
      "a fork's run with no pull request",
      "success",
      [run("success", { head_repository: { full_name: "fork/shop", fork: true } })],
    ],
    [
      "a retried pipeline, in both time formats",
      "success",
      [
        gitlab("failed", { finished_at: "2026-01-01T11:05:00+01:00" }),
        gitlab("running"),
        gitlab("success", { finished_at: "2026-01-01 10:30:00 UTC" }),
      ],
    ],
    ["a green child pipeline", "failure", [gitlab("failed"), gitlab("success", { id: 6, source: "parent_pipeline" })]],
    ["a red child beside a green one", "failure", [gitlab("success"), child(6, 5, "failed"), child(7, 5, "success")]],
    [
      "a red child of a replaced pipeline",
      "success",
      [child(6, 5, "failed"), gitlab("success", { id: 7 }), child(8, 7, "success")],
    ],
    ["generic reports", "success", [report(1, "failure"), report(2, "pending"), report(2, "success")]],
    [
      "long names that differ at the end",
      "failure",
      [check(1, "failure", `${"x".repeat(300)}a`), check(2, "success", `${"x".repeat(300)}b`)],
    ],
    [
      "a red pull request beside a green push",
      "failure",
      [triggered(100, "pull_request", "failure"), push(101, "success")],
    ],
    ["a red branch beside a green tag", "failure", [push(1, "failure"), push(2, "success", { head_branch: "v1" })]],
    ["green, then a cancelled run", "success", [push(90, "success"), push(91, "queued"), push(91, "cancelled")]],
    [
      "a cancelled push beside a green pull request",
      "success",
      [push(2, "cancelled"), triggered(1, "pull_request", "success")],
    ],
    ["a cancelled run alone", "failure", [push(1, "queued"), push(1, "cancelled")]],
    [
      "a workflow that was only cancelled or skipped",
      "failure",
      [push(1, "cancelled"), push(2, "skipped"), otherGreen],
    ],
    ["a run under way, then a cancelled one", "pending", [push(1, "queued"), push(2, "cancelled"), otherGreen]],
    ["red, then a skipped run", "failure", [push(1, "failure"), push(2, "skipped"), otherGreen]],
    [
      "red, then a cancelled rerun",
      "failure",
      [push(1, "success"), push(2, "failure"), push(2, "cancelled", { run_attempt: 2 })],
    ],
    [
      "green, then a cancelled rerun",
      "success",
      [push(1, "success"), push(1, "queued", { run_attempt: 2 }), push(1, "cancelled", { run_attempt: 2 })],
    ],
    [
      "red, then green under another run-name",
      "success",
      [push(1, "failure", { name: "CI by a" }), push(2, "success", { name: "CI by b" })],
    ],
    ["a run that gets its name late", "success", [push(1, "queued"), push(1, "success", { name: "CI by a" })]],
    [
      "two dynamic runs of one workflow",
      "failure",
      [codeql(1, "PR #1", "failure"), codeql(2, "Code Quality: PR #1", "success")],
    ],
    ["a dynamic run, repeated", "success", [codeql(1, "PR #1", "failure"), codeql(2, "PR #1", "success")]],
    ["one job in two suites", "failure", [job(1, 100, "failure"), job(2, 101, "success")]],
    ["a job rerun in its suite", "success", [job(1, 100, "failure"), job(2, 100, "success")]],
    [
      "a red job of a replaced run",
      "success",
      [push(1, "failure"), job(1, 1, "failure"), push(2, "success"), job(2, 2, "success")],
    ],
    [
      "a green job, then a cancelled one",
      "success",
      [job(1, 90, "success"), job(2, 91, "queued"), job(2, 91, "cancelled")],
    ],
    [
      "a job that only a cancelled run had",
      "success",
      [push(1, "success"), push(2, "cancelled"), job(1, 2, "cancelled")],
    ],
    ["a red job, then a skipped one", "failure", [job(1, 90, "failure"), job(2, 90, "skipped"), otherGreen]],
    ["a red merge request beside a green branch", "failure", [request(5, "failed"), branch(6, "success")]],
    ["two merge requests of one branch", "failure", [request(5, "failed"), request(6, "success", { iid: 2 })]],
    [
      "green, then a cancelled pipeline",
      "success",
      [branch(5, "success"), branch(6, "canceling"), branch(6, "canceled")],
    ],
    ["red, then a skipped pipeline", "failure", [branch(5, "failed"), branch(6, "skipped"), otherGreen]],
    [
      "a cancelled retry of a red pipeline",
      "failure",
      [branch(4, "success"), branch(5, "failed", at(11)), branch(5, "canceled", at(12))],
    ],
    [
      "a pipeline named after its author",
      "success",
      [branch(5, "failed", { name: "by a" }), branch(6, "success", { name: "by b" })],
    ],
    [
      "two schedules",
      "failure",
      [
        branch(5, "failed", { source: "schedule", name: "scan" }),
        branch(6, "success", { source: "schedule", name: "docs" }),
      ],
    ],
    [
      "a merge request's red child beside a green branch",
      "failure",
      [request(5, "success"), request(6, "failed", { parent: 5 }), branch(7, "success")],
    ],
    ["the same before its parent reports", "failure", [request(6, "failed", { parent: 5 }), branch(7, "success")]],
    [
      "a red child of a replaced merge request pipeline",
      "success",
      [request(5, "success"), request(6, "failed", { parent: 5 }), request(7, "success")],
    ],
    [
      "a red child, then a skipped pipeline",
      "failure",
      [branch(5, "success"), child(6, 5, "failed"), branch(7, "skipped")],
    ],
    [
      "a child cancelled with its parent",
      "success",
      [branch(5, "success"), branch(6, "canceled"), child(7, 6, "canceled")],
    ],
    ["a cancelled child of a green pipeline", "failure", [branch(5, "success"), child(6, 5, "canceled")]],
    // `run`, `check` and `gitlab` name no trigger, so they are stored as release 1.0 stored them.
    ["an old result, then the end of its run", "success", [run("queued"), push(10, "success")]],
    ["an old red run, rerun", "success", [run("failure"), push(10, "success", { run_attempt: 2 })]],
    ["an old red run, then a new one", "success", [run("failure", { name: "CI by a" }), push(11, "success")]],
    ["an old start, redelivered", "success", [run("queued"), run("success"), push(10, "queued")]],
    ["an old red run, redelivered", "success", [run("failure"), run("success", { id: 11 }), push(10, "failure")]],
    [
      "an old red run that proves to be another trigger's",
      "failure",
      [run("failure"), triggered(10, "pull_request", "queued"), push(11, "success")],
    ],
    ["old runs of two names", "failure", [run("failure", { name: "PR #1" }), run("success", { id: 11 })]],
    ["an old green run, then a cancelled one", "success", [run("success"), run("cancelled", { id: 11 })]],
    ["an old red job, then a new one", "success", [check(1, "failure", "build"), job(2, 90, "success")]],
    ["an old red pipeline, then a new one", "success", [gitlab("failed"), branch(6, "success")]],
  ])("%s is %s", async (_name, expected, deliveries) => {
    // Each order has a commit and a task of its own.
    const judge = async (order, position) => {
      const [commit, id] = [String(position).padStart(40, "a"), `t${position}`];
      for (const deliver of order) expect(await deliver(commit)).toMatchObject({ http: 200, status: "stored" });
      expect((await taskOn(commit, id)).ci.status).toBe(expected);
      await admin.think(id);
      expect((await admin.send("PATCH", `/tasks/${id}`, { status: "DONE" })).status).toBe(
        expected === "success" ? 200 : 409,
      );
    };
    await Promise.all(orders(deliveries).map(judge));
  });
});

describe("a check's name", () => {
  it("is its workflow's, and a required check matches that or the run's", async () => {
    useSettings({ CAIRN_REQUIRED_CHECKS: "CI, CI by b, CodeQL, Push on main, absent" });
    await run("failure", { id: 1, name: "CI by a" })(COMMIT);
    await push(1, "failure", { name: "CI by a" })(COMMIT);
    await push(2, "success", { name: "CI by b" })(COMMIT);
    await triggered(3, "dynamic", "success", { name: "Push on main", workflow_id: 2 }, "CodeQL")(COMMIT);
    await taskOn(COMMIT);
    expect((await admin.get("/tasks/t")).ci).toMatchObject({
      checks: [
        { name: "CI", run_id: 2, status: "success", trigger: "push", ref: "fix" },
        { name: "Push on main", trigger: "dynamic" },
      ],
      missing_checks: ["absent"],
    });
  });
});

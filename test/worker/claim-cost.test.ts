import { describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { COMMIT, costOf, inSeconds, nextUp } from "../support/fleet.ts";
import { admin } from "../support/workerd.ts";

describe("the cost of a claim", () => {
  it("is at most 200 rows, however many tasks are blocked, waiting or leased", async () => {
    await admin.task("root");
    await admin.post("/claims");
    await inParallel(250, (task) =>
      admin.task(`blocked-${task}`, { depends_on: ["root"], priority: "P0", project_id: "p", labels: ["x"] }),
    );
    await inParallel(200, async (task) => {
      const { id } = await admin.task(`held-${task}`, { priority: "P0", project_id: "p" });
      await (task % 2
        ? admin.post("/claims", { id })
        : admin.remove(`/tasks/${id}/claim`, { wait_until: inSeconds(600) }));
    });
    await inParallel(2, (task) => admin.task(`ready-${task}`, { project_id: "p" }));
    for (const [filter, reply] of [
      [{ label: "docs" }, { task: null, blocked: 0 }],
      [{ label: "x" }, { task: null, blocked: 50, waiting: 0 }],
      [{ assignee: "ana" }, { task: null, blocked: 0 }],
      [{}, { task: {} }],
      [{ project_id: "p" }, { task: {} }],
      [{}, { task: null, blocked: 50, waiting: 50, claimed: 50 }],
      [{ project_id: "p" }, { task: null, blocked: 50 }],
      [{ agent_id: "w", resume: true }, { task: null }],
    ]) {
      const { rows } = await costOf(async () => expect(await admin.post("/claims", filter)).toMatchObject(reply));
      expect(rows, JSON.stringify(filter)).toSatisfy((read) => read > 0 && read <= 200);
    }
  });

  it("is at most 3 D1 calls in a crowd of scoped tokens, on tasks with a commit", async () => {
    const outsider = await admin.as("agent", "outsider", ["p"]);
    await admin.put("/projects/p", { required_checks: ["build"] });
    await inParallel(40, async (task) =>
      admin.patch(`/tasks/${(await outsider.task(`t${task}`)).id}`, { commit: COMMIT }),
    );
    await nextUp();
    let claims;
    const { calls } = await costOf(async () => {
      // An isolate remembers a token that it has seen.
      await outsider.get("/ping");
      claims = await inParallel(40, () => outsider.post("/claims"));
    });
    expect(claims[0].task.ci.missing_checks).toEqual(["build"]);
    expect(calls / 40).toBeLessThanOrEqual(3);
  });

  it("is at most 3 D1 calls in a crowd, which gets the best tasks", async () => {
    await admin.task("epic");
    await inParallel(220, (task) =>
      admin.task(`t${task}`, { priority: task < 200 ? "high" : "low", parent_id: "epic" }),
    );
    await nextUp();
    let claims;
    const { calls } = await costOf(async () => {
      claims = await inParallel(200, () => admin.post("/claims"));
    });
    expect(claims.map(({ task }) => task.id).sort()).toEqual(times(200, (task) => `t${task}`).sort());
    expect(calls / 200).toBeLessThanOrEqual(3);
  });
});

import { describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { admin, connectMcp } from "../support/workerd.ts";

const OPEN = ["INIT", "GATHER", "ANALYZE", "PLAN", "APPLY", "VERIFY"];
const STATES = [...OPEN, "DONE", "CANCELLED"];
const ids = ({ tasks }) => tasks.map(({ id }) => id);

describe("tasks", () => {
  it("creates a task with unset fields null, and patches only what is named", async () => {
    const task = await admin.post("/tasks", { title: "Ship" });
    const unset = Object.fromEntries(
      ["project_id", "description", "priority", "assignee", "deleted_at", "commit", "claim", "ci"].map((name) => [
        name,
        null,
      ]),
    );
    expect(task).toEqual({
      ...unset,
      attempts: 0,
      started_at: null,
      finished_at: null,
      pull_requests: [],
      id: expect.stringMatching(/^[0-9a-f-]{36}$/),
      title: "Ship",
      status: "INIT",
      depends_on: [],
      gates: [],
      approvals: [],
      parent_id: null,
      labels: [],
      waiting: null,
      revision: 1,
      subtasks: { open: 0, total: 0 },
      created_at: task.updated_at,
      updated_at: expect.any(String),
    });
    const path = `/tasks/${task.id}`;
    await admin.patch(path, { description: "a\0b", assignee: "ana", commit: "AB".repeat(20) });
    await admin.patch(path, { assignee: null, title: null, gates: null });
    expect(await admin.get(path)).toMatchObject({
      title: "Ship",
      description: "a\0b",
      assignee: null,
      commit: "ab".repeat(20),
    });
    expect(await admin.verify()).toMatchObject({ valid: true });
    expect(await admin.patch(path, { description: null })).toMatchObject({ description: null });
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("lets one of several parallel creations have an id", async () => {
    const replies = await inParallel(5, () => admin.send("POST", "/tasks", { id: "PAY-142", title: "t" }));
    expect(replies.map(({ status, body }) => body.code ?? status).sort()).toEqual([
      201,
      ...times(4, () => "ERR_TASK_EXISTS"),
    ]);
  });

  it.each([
    [[], ["=yyyyyyy", "-=yyyyyy", "--=yyyyy", "---=yyyy", "----=yyy", "yyyyy=yy", "------=-", "-------="]],
    [["stepwise"], ["=y-----y", "-=y----y", "--=y---y", "---=y--y", "----=y-y", "-y---=yy", "------=-", "-------="]],
  ])("judges every pair of states with gates %j", async (gates, expected) => {
    const outcome = async (from, to) => {
      const { id } = await admin.task(`${from}-${to}`, { gates });
      await admin.think(id);
      for (const status of from === "CANCELLED" ? [from] : STATES.slice(1, STATES.indexOf(from) + 1))
        await admin.patch(`/tasks/${id}`, { status });
      const before = (await admin.history(id)).length;
      const { body } = await admin.send("PATCH", `/tasks/${id}`, { status: to });
      const changes = (await admin.history(id)).length - before;
      if (body.code === "ERR_INVALID_TRANSITION" && changes === 0) return "-";
      return body.status === to ? ["=", "y"][changes] : "?";
    };
    const table = await Promise.all(
      STATES.map(async (from) => (await Promise.all(STATES.map((to) => outcome(from, to)))).join("")),
    );
    expect(table).toEqual(expected);
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("needs a thought for DONE only, in Colibri's envelope", async () => {
    const mcp = await connectMcp();
    await Promise.all([admin.task("t"), admin.task("u")]);
    expect(await mcp.raw("task_update", { id: "t", patch: { status: "DONE" } })).toMatchObject({
      isError: true,
      structuredContent: {
        ok: true,
        data: {
          ok: false,
          error: { code: "ERR_WRITEBACK_REQUIRED", task_id: "t", missing_fields: ["thought_record"] },
        },
      },
    });
    expect(await mcp.refused("task_create", { title: "t", status: "DONE" })).toMatchObject({
      code: "ERR_WRITEBACK_REQUIRED",
    });
    for (const status of ["GATHER", "CANCELLED"])
      expect(await mcp.call("task_update", { id: "u", patch: { status } })).toMatchObject({ status });
    await admin.think("t");
    expect(await mcp.call("task_update", { id: "t", patch: { status: "DONE" } })).toMatchObject({ status: "DONE" });
    expect(await mcp.refused("task_update", { id: "t", patch: { title: "late" } })).toMatchObject({
      code: "ERR_INVALID_TRANSITION",
    });
    expect(await admin.think("t", "afterthought")).toMatchObject({ content: "afterthought" });
  });

  it("keeps a deleted task's id and trail, and takes no more writes", async () => {
    await admin.task("t");
    await admin.think("t");
    await admin.remove("/tasks/t");
    for (const call of [
      ["GET", "/tasks/t"],
      ["PATCH", "/tasks/t", { title: "x" }],
      ["POST", "/tasks/t/thoughts", { type: "plan", content: "x" }],
      ["POST", "/claims", { id: "t" }],
      ["DELETE", "/tasks/t"],
    ]) {
      expect(await admin.refused(...call)).toMatchObject({ code: "ERR_NOT_FOUND", status: 404 });
    }
    expect(await admin.refused("POST", "/tasks", { id: "t", title: "x" })).toMatchObject({ code: "ERR_TASK_EXISTS" });
    expect([ids(await admin.get("/tasks")), ids(await admin.get("/tasks?include_deleted=true"))]).toEqual([[], ["t"]]);
    expect((await admin.history("t")).map(({ kind }) => kind)).toEqual(["task.created", "thought", "task.deleted"]);
    expect(await admin.verify("t")).toMatchObject({ valid: true, record_count: 1 });
  });

  it("lists all six open states as next actions, in insertion order", async () => {
    const order = OPEN.toReversed();
    for (const status of order) await admin.task(status, { status });
    await Promise.all([admin.task("cancelled", { status: "CANCELLED" }), admin.task("done"), admin.task("deleted")]);
    await admin.think("done");
    await Promise.all([admin.patch("/tasks/done", { status: "DONE" }), admin.remove("/tasks/deleted")]);
    const page = await (await connectMcp()).call("task_next_actions");
    expect([ids(page), page.total_count]).toEqual([order, 6]);
  });

  it("filters, searches text as text, pages and clamps", async () => {
    await admin.task("z", { title: "100% ÉCLAIR", project_id: "p" });
    await admin.task("y", {
      title: "Plain",
      description: `O'Neil's ${"long ".repeat(20)}needle`,
      assignee: "ana",
      status: "PLAN",
    });
    await admin.task("x", { project_id: "p" });
    const found = async (filter) => ids(await admin.get(`/tasks?${new URLSearchParams(filter)}`));
    for (const [filter, expected] of [
      [{ project_id: "p" }, ["z", "x"]],
      [{ assignee: "ana", status: "plan" }, ["y"]],
      [{ query: "%" }, ["z"]],
      [{ query: "_" }, []],
      [{ query: "éclair" }, ["z"]],
      [{ query: `o'neil's ${"LONG ".repeat(20)}` }, ["y"]],
      [{ query: times(200, (letter) => String.fromCharCode(0x400 + letter)).join("") }, []],
    ]) {
      expect(await found(filter), JSON.stringify(filter)).toEqual(expected);
    }
    expect(await admin.get("/tasks?limit=1&offset=1")).toMatchObject({
      tasks: [{ id: "y" }],
      total_count: 3,
      next_offset: 2,
      clamped_limit: null,
    });
    expect(await admin.get("/tasks?limit=9999&offset=5")).toEqual({
      tasks: [],
      total_count: 3,
      next_offset: null,
      next_cursor: null,
      clamped_limit: 9999,
    });
  });
});

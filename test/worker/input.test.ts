import { describe, expect, it } from "vitest";
import { admin, connectMcp } from "../support/workerd.ts";

const create = (fields) => ["POST", "/tasks", { title: "t", ...fields }];

describe("input as real clients send it", () => {
  it("reads stringified values, nulls and any letter case", async () => {
    const mcp = await connectMcp();
    await admin.task("dep");
    const created = await mcp.call("task_create", {
      id: "t",
      title: "T",
      status: "plan",
      gates: '["Reflection"]',
      depends_on: '["dep"]',
      assignee: "ana",
      description: null,
    });
    expect(created).toMatchObject({ status: "PLAN", gates: ["reflection"], depends_on: ["dep"], description: null });
    const patch = JSON.stringify({ status: "Apply", assignee: null, title: null, depends_on: "[]" });
    expect(await mcp.call("task_update", { id: "t", patch, claim_id: null, force: "False" })).toMatchObject({
      status: "APPLY",
      assignee: null,
      title: "T",
      depends_on: [],
    });
    expect(await mcp.call("task_list", { limit: "1", offset: "1", include_deleted: "true", status: null })).toEqual(
      await admin.get("/tasks?limit=1&offset=1"),
    );
  });

  it("takes an empty value for none, a number for an id, and drops what the client added", async () => {
    const mcp = await connectMcp();
    expect(await mcp.call("task_create", { id: 42, title: "T", assignee: "", wait_for_previous: true })).toMatchObject({
      id: "42",
      assignee: null,
    });
    expect(await mcp.call("task_get", { id: 42, toolCallId: "call_1" })).toMatchObject({ id: "42" });
    expect(await mcp.call("task_create", { title: "T", depends_on: [42], priority: 1 })).toMatchObject({
      depends_on: ["42"],
      priority: "1",
    });
    expect(await mcp.call("task_list", { status: "", cursor: "", limit: 0, offset: "" })).toEqual(
      await mcp.call("task_list"),
    );
    for (const [tool, input, cause] of [
      ["task_get", { id: "42", toolcallid: "x" }, "unknown field"],
      ["task_get", { id: 4.2 }, "expected string"],
      ["task_update", { id: "42", patch: { assignee: "" } }, "non-empty"],
      ["thought_record", { task_id: "42", type: "plan", content: "c", session_id: "" }, "session_id"],
    ]) {
      expect((await mcp.refused(tool, input)).message).toContain(cause);
    }
    expect((await admin.refused("POST", "/tokens", { name: "n", role: "agent", expires_at: "" })).message).toContain(
      "expires_at",
    );
  });

  it.each([null, [], ""])("changes only the status of a strict client's patch with clear: %j", async (clear) => {
    const mcp = await connectMcp();
    await admin.task("dep");
    const fields = {
      description: "d",
      project_id: "p",
      priority: "high",
      assignee: "ana",
      labels: ["x"],
      gates: ["ci"],
      depends_on: ["dep"],
    };
    await admin.task("t", fields);
    const blanks = {
      title: null,
      description: "",
      project_id: null,
      priority: "",
      assignee: null,
      commit: "",
      parent_id: null,
    };
    const patch = { status: "PLAN", ...blanks, labels: [], gates: [], depends_on: null, clear };
    expect(await mcp.call("task_update", { id: "t", patch, if_revision: 0, claim_id: "" })).toMatchObject({
      ...fields,
      status: "PLAN",
    });
    const cleared = await mcp.call("task_update", { id: "t", patch: { ...blanks, clear: ["description", "labels"] } });
    expect(cleared).toMatchObject({ ...fields, description: null, labels: [] });
    expect(
      (await mcp.refused("task_update", { id: "t", patch: { assignee: "bo", clear: ["assignee"] } })).message,
    ).toContain("also sets");
  });

  it("names the task that a wrongly cased id was meant for", async () => {
    await admin.task("task-18");
    for (const call of [
      ["GET", "/tasks/TASK-18"],
      ["POST", "/tasks/TASK-18/thoughts", { type: "plan", content: "c" }],
      create({ depends_on: ["TASK-18"] }),
      create({ parent_id: "Task-18" }),
    ]) {
      expect((await admin.refused(...call)).message).toMatch(/did you mean "task-18"\?$/);
    }
  });

  it("never reinterprets text", async () => {
    const fields = { id: "123", title: "null", description: '{"a": 1}', priority: "true", assignee: " [1] " };
    expect(await (await connectMcp()).call("task_create", fields)).toMatchObject(fields);
    expect(await admin.patch("/tasks/123", { description: "null" })).toMatchObject({ description: "null" });
  });

  it("takes a BOM, curl's content type, a trailing slash and a quoted key as clean input", async () => {
    const first = await admin.post("/tasks/", '\ufeff{"title": "t"}\r\n', {
      "Content-Type": "application/x-www-form-urlencoded",
      "Idempotency-Key": '"k"',
    });
    expect(await admin.post("/tasks", { title: "t", description: null, idempotency_key: "k" })).toEqual(first);
  });
});

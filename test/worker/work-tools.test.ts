// What a coding agent is offered, and the slips that it may make.
import { describe, expect, it } from "vitest";
import { COMMIT } from "../support/fleet.ts";
import { admin, connectMcp } from "../support/workerd.ts";

describe("/mcp?tools=work", () => {
  it("is under 12 KB, has no tool that headless Codex would cancel, and is told only of its own tools", async () => {
    const [{ client }, full] = [await connectMcp(admin.token, "/mcp?tools=work&view=brief"), await connectMcp()];
    const list = await client.listTools();
    const names = list.tools.map(({ name }) => name);
    expect(Buffer.byteLength(JSON.stringify(list))).toBeLessThan(12_000);
    expect(names).toEqual(expect.arrayContaining(["task_claim", "task_update", "task_release", "thought_record"]));
    expect(list.tools.filter(({ annotations }) => annotations.destructiveHint)).toEqual([]);
    const others = (await full.client.listTools()).tools
      .map(({ name }) => name)
      .filter((name) => !names.includes(name));
    expect(others.filter((name) => client.getInstructions().includes(name))).toEqual([]);
    // Claude Code cuts longer instructions.
    expect(full.client.getInstructions().length).toBeLessThan(2048);
  });

  it("refuses an unknown set", async () => {
    await expect(connectMcp(admin.token, "/mcp?tools=play")).rejects.toThrow("must be work or all");
  });
});

describe("a model's slip", () => {
  it("is taken where its meaning is plain, and is the same write as the clean call", async () => {
    const { call, refused } = await connectMcp();
    await call("task_create", { task_id: "t", title: "T" });
    const { claim_id } = (await call("task_claim", { task_id: "t" })).claim;
    const thought = { type: "plan", content: "c", idempotency_key: "k" };
    expect(await call("thought_record", { ...thought, id: "t", claim_id })).toEqual(
      await call("thought_record", { ...thought, task_id: "t" }),
    );
    await call("task_comment", { task_id: "t", id: "t", text: "c", claim_id });
    expect(await call("task_update", { task_id: "t", claim_id, patch: { status: "APPLY" } })).toMatchObject({
      status: "APPLY",
    });
    for (const [tool, input] of [
      ["task_get", { id: "t", task_id: "u" }],
      ["audit_session_start", { id: "t", intent: "i" }],
    ])
      expect(await refused(tool, input)).toMatchObject({ code: "INVALID_PARAMS" });
  });

  it("of finishing too early is told that the commit was not set either", async () => {
    await admin.task("t");
    const finish = () => admin.refused("PATCH", "/tasks/t", { commit: COMMIT, status: "DONE" });
    expect(await finish()).toMatchObject({
      code: "ERR_WRITEBACK_REQUIRED",
      message: expect.stringContaining("commit was not set"),
    });
    await admin.patch("/tasks/t", { commit: COMMIT });
    expect((await finish()).message).not.toContain("commit was not set");
  });
});

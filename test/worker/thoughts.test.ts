import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { expectOneChain, inParallel, times } from "../support/client.ts";
import { hashOf } from "../support/reference.ts";
import {
  admin,
  connectMcp,
  holdCommit,
  interceptD1,
  isCommit,
  taskObject,
  useSettingsIn,
  verifyExport,
} from "../support/workerd.ts";

describe("thoughts", () => {
  it("chains each task apart, and stores any text byte for byte", async () => {
    const awkward = [
      "😀 👩‍👩‍👧",
      "a\r\nb\r",
      "\0a\0b\0",
      "\"'`\\ \\u0000",
      " padded ",
      "\u2028\ufeff\u007f x",
      "null",
      "[1]",
      "é".repeat(32_768),
    ];
    const text = fc.string({ unit: "binary" }).map((sample) => `x${sample}`);
    const contents = [...awkward, ...fc.sample(text, { seed: 7, numRuns: 30 })];
    const mcp = await connectMcp();
    await inParallel(3, (task) => admin.task(`t${task}`));
    const written = [];
    for (const [position, content] of contents.entries()) {
      written.push(await mcp.call("thought_record", { task_id: `t${position % 3}`, type: "plan", content }));
    }
    expect(await admin.records()).toEqual(written);
    expect(written.map(({ content }) => content)).toEqual(contents);
    expect(written.map(({ hash }) => hash)).toEqual(written.map(hashOf));
    for (const task of ["t0", "t1", "t2"]) expectOneChain(await admin.records(`task_id=${task}`));
    expect(await admin.verify()).toMatchObject({ valid: true, record_count: contents.length });
    expect(await verifyExport()).toMatchObject({ record_count: contents.length });
  });

  it("refuses blank content, which leaves DONE refused", async () => {
    const mcp = await connectMcp();
    await admin.task("t");
    for (const content of ["", " ", "\n\t\r", "\u00a0\u200b\ufeff"]) {
      const error = await mcp.refused("thought_record", { task_id: "t", type: "plan", content });
      expect(error).toMatchObject({ code: "INVALID_PARAMS", message: expect.stringContaining("non-empty") });
    }
    expect(await mcp.refused("task_update", { id: "t", patch: { status: "DONE" } })).toMatchObject({
      code: "ERR_WRITEBACK_REQUIRED",
    });
  });

  it("still reads and verifies a stored record with empty content", async () => {
    await admin.task("t");
    // The API cannot make one, so this goes in behind its validation.
    const write = {
      taskId: "t",
      principal: { actor: "admin", role: "admin" },
      receipt: { actor: "", key: "k", digest: "" },
    };
    await taskObject("t").append({
      ...write,
      recordId: "empty",
      thoughts: [{ id: "empty", type: "plan", content: "" }],
    });
    await admin.think("t");
    expect((await admin.records())[0]).toMatchObject({ id: "empty", content: "" });
    expect(await admin.verify()).toMatchObject({ valid: true, record_count: 2, redacted_count: 0 });
    expect(await verifyExport()).toMatchObject({ record_count: 2, redacted_count: 0 });
  });

  it("puts 20 clients x 50 appends on one chain", async () => {
    await admin.task("t");
    const acknowledged = await inParallel(20, async (client) => {
      const records = [];
      for (let turn = 0; turn < 50; turn++) records.push(await admin.think("t", `${client}/${turn}`));
      return records;
    });
    const stored = await admin.records("task_id=t");
    expect(stored).toEqual(acknowledged.flat().sort((left, right) => left.log_index - right.log_index));
    expectOneChain(stored);
    expect(await admin.verify("t")).toMatchObject({ valid: true, record_count: 1000 });
  });

  it("does not fail a write for its refused neighbours in a group", async () => {
    await admin.task("t");
    await admin.think("t", "first", { idempotency_key: "used" });
    const hold = holdCommit();
    await useSettingsIn(taskObject("t"), { DB: hold.DB });
    const blocker = admin.think("t", "holds the queue");
    await hold.reached();
    const extras = [{}, { session_id: "nope" }, {}, { idempotency_key: "used" }, {}];
    const group = Promise.all(
      extras.map((extra) => admin.send("POST", "/tasks/t/thoughts", { type: "plan", content: "x", ...extra })),
    );
    await hold.queued(taskObject("t"), extras.length);
    hold.release();
    await blocker;
    expect((await group).map(({ status, body }) => body.code ?? status)).toEqual([
      201,
      "ERR_SESSION_NOT_FOUND",
      201,
      "ERR_IDEMPOTENCY_CONFLICT",
      201,
    ]);
    expect(await admin.verify("t")).toMatchObject({ valid: true, record_count: 5 });
  });

  it("stores a batch all or none, also one of several megabytes", async () => {
    await admin.task("t");
    const records = [
      { type: "plan", content: "a" },
      { type: "plan", content: "b", session_id: "nope" },
    ];
    expect(await admin.refused("POST", "/tasks/t/thoughts/batch", { records })).toMatchObject({
      code: "ERR_SESSION_NOT_FOUND",
    });
    expect(await admin.records()).toEqual([]);
    const stored = await admin.batch(
      "t",
      times(500, (position) => `${position} ${"€".repeat(2500)}`),
    );
    expect(await admin.records()).toEqual(stored);
    expect(await admin.verify()).toMatchObject({ valid: true, record_count: 500 });
  });

  it("keeps each entry of a batch whole, whatever the width of its characters", async () => {
    await admin.task("t");
    const awkward = ["é", "€".repeat(200), "😀".repeat(200), "a\0b", "\ufeffa", '"\\', "a\u2028\u007f\n", "plain"];
    const random = fc.sample(fc.string({ unit: "binary", maxLength: 100 }), { seed: 11, numRuns: 50 });
    const labels = [...awkward, ...random.map((sample) => `x${sample}`)];
    const agents = times(500, (position) => (position < 100 ? labels[position % labels.length] : awkward[2]));
    const records = agents.map((agent_id) => ({ type: "plan", content: agent_id, agent_id }));
    const inserts = [];
    const noteInserts = (run, _sql, statements) => {
      inserts.push(...statements.map(({ sql }) => sql).filter(isCommit));
      return run();
    };
    await useSettingsIn(taskObject("t"), { DB: interceptD1(noteInserts) });
    const { records: written } = await admin.post("/tasks/t/thoughts/batch", { records });
    expect(inserts, "the entries are too long for one statement").toHaveLength(2);
    expect(written.map(({ agent_id }) => agent_id)).toEqual(agents);
    expect(await admin.records()).toEqual(written);
    expect(await admin.verify()).toMatchObject({ valid: true, record_count: 500 });
  });

  it("filters and pages in insertion order", async () => {
    await Promise.all([admin.task("a"), admin.task("b")]);
    const first = await admin.think("a", "1", { agent_id: "x" });
    const second = await admin.think("b", "2", { type: "decision" });
    const third = await admin.think("a", "3", { type: "decision", agent_id: "x" });
    expect(await admin.records("agent_id=admin")).toEqual([second]);
    expect(await admin.records("task_id=a&type=decision&agent_id=x")).toEqual([third]);
    const page = await admin.get("/thoughts?limit=2");
    expect(page.records).toEqual([first, second]);
    expect(await admin.get(`/thoughts?limit=501&cursor=${page.next_cursor}`)).toEqual({
      records: [third],
      next_cursor: null,
      clamped_limit: 501,
    });
  });
});

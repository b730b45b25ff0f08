import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { admin, connectMcp, holdCommit, interceptD1, tamper, useSettings, verifyExport } from "../support/workerd.ts";

const edit = (index) => `UPDATE thought_records SET content = 'edited' WHERE log_index = ${index}`;

describe("audit_verify_chain", () => {
  it("finds an empty store valid, and refuses an unknown task", async () => {
    const mcp = await connectMcp();
    expect(await mcp.call("audit_verify_chain")).toMatchObject({
      valid: true,
      complete: true,
      broken_count: 0,
      record_count: 0,
      by_task: [],
    });
    expect(await mcp.refused("audit_verify_chain", { task_id: "nope" })).toMatchObject({ code: "ERR_NOT_FOUND" });
  });

  it("checks interleaved chains apart, in order of each task's first record", async () => {
    const mcp = await connectMcp();
    for (const id of ["a", "b", "c", "quiet"]) await admin.task(id);
    const records = [];
    for (const id of ["c", "a", "b", "a", "c", "a"]) records.push(await admin.think(id));
    const row = (task_id, record_count) => ({ task_id, record_count, valid: true, broken_count: 0, redacted_count: 0 });
    expect(await mcp.call("audit_verify_chain")).toMatchObject({
      valid: true,
      record_count: 6,
      by_task: [row("c", 2), row("a", 3), row("b", 1)],
    });
    const one = await mcp.call("audit_verify_chain", { task_id: "a" });
    expect(one).toMatchObject({ valid: true, record_count: 3 });
    expect(Object.keys(one)).not.toContain("by_task");
    expect(Object.keys(one)).not.toContain("first_broken_at");

    await tamper(`${edit(records[1].log_index)}; ${edit(records[4].log_index)}`);
    const broken = (task, count, { id }) => ({
      ...row(task, count),
      valid: false,
      broken_count: 1,
      first_broken_at: id,
    });
    expect(await mcp.call("audit_verify_chain")).toMatchObject({
      valid: false,
      broken_count: 2,
      first_broken_at: records[4].id,
      by_task: [broken("c", 2, records[4]), broken("a", 3, records[1]), row("b", 1)],
    });
    expect(await admin.verify("b")).toMatchObject({ valid: true });
  });

  it("counts a changed hash against its record and the next, wherever it is", async () => {
    const cases = fc.sample(fc.tuple(fc.integer({ min: 1, max: 12 }), fc.nat()), { seed: 11, numRuns: 8 });
    for (const [task, [length, pick]] of cases.entries()) {
      await admin.task(`t${task}`);
      const records = await admin.batch(`t${task}`, times(length, String));
      const victim = records[pick % length];
      await tamper(`UPDATE thought_records SET hash = '${"f".repeat(64)}' WHERE id = '${victim.id}'`);
      expect(await admin.verify(`t${task}`)).toMatchObject({
        valid: false,
        record_count: length,
        broken_count: victim === records.at(-1) ? 1 : 2,
        first_broken_at: victim.id,
      });
    }
  });

  it("gives a model at most 200 tasks, and keeps the broken ones", async () => {
    await inParallel(202, async (task) => admin.think((await admin.task(`t${task}`)).id));
    const last = await admin.think((await admin.task("t202")).id);
    await tamper(edit(last.log_index));
    const { by_task, by_task_omitted } = await (await connectMcp()).call("audit_verify_chain");
    expect([by_task.length, by_task_omitted, by_task.at(-1)]).toMatchObject([
      200,
      3,
      { task_id: "t202", valid: false },
    ]);
    expect((await admin.verify()).by_task).toHaveLength(203);
  });

  it.each([
    ["every task", ""],
    ["one task", "task_id=t&"],
  ])("carries totals over several calls for %s", async (_name, filter) => {
    await admin.task("t");
    const records = [];
    for (let batch = 0; batch < 3; batch++)
      records.push(
        ...(await admin.batch(
          "t",
          times(50, () => "x".repeat(60_000)),
        )),
      );
    useSettings({ CAIRN_QUERY_BUDGET: "1" });
    const run = async () => {
      const calls = [await admin.get(`/verify?${filter}`)];
      await admin.think("t", "written after the pin");
      while (!calls.at(-1).complete) calls.push(await admin.get(`/verify?${filter}cursor=${calls.at(-1).next_cursor}`));
      return calls;
    };
    const sound = await run();
    expect(sound.map(({ valid }) => valid)).toEqual([null, null, true]);
    expect(sound.at(-1)).toMatchObject({ record_count: 150, next_cursor: null });

    const [payload, signature] = sound[0].next_cursor.split(".");
    const skipping = Buffer.from(
      Buffer.from(payload, "base64url")
        .toString()
        .replace(/"index":\d+/, '"index":150'),
    ).toString("base64url");
    expect(await admin.refused("GET", `/verify?cursor=${skipping}.${signature}`)).toMatchObject({
      code: "INVALID_PARAMS",
    });
    expect(await admin.refused("GET", `/verify?task_id=other&cursor=${sound[0].next_cursor}`)).toMatchObject({
      code: "INVALID_PARAMS",
    });

    await tamper(edit(records[80].log_index));
    const damaged = await run();
    expect(damaged.map(({ valid }) => valid)).toEqual([null, false, false]);
    expect(damaged.at(-1)).toMatchObject({ broken_count: 1, record_count: 151, first_broken_at: records[80].id });
    expect(damaged.at(-1).by_task?.[0].valid).not.toBe(true);
  });

  it.each([
    ["before", 'FROM "tasks" r WHERE "id" IN'],
    ["after", 'FROM "tasks" r WHERE r.log_index'],
  ])("is not alarmed by an update just %s it reads the row", async (_when, text) => {
    await admin.task("t");
    const hold = holdCommit((sql) => sql.includes(text));
    useSettings({ DB: hold.DB });
    const verifying = admin.verify();
    await hold.reached();
    await admin.patch("/tasks/t", { status: "PLAN", title: "Renamed" });
    hold.release();
    expect(await verifying).toMatchObject({ valid: true, log_size: 1 });
  });

  it("raises no false alarm while writers and redactions run", async ({ signal }) => {
    // Each D1 call gives way, so that writes land between any two reads of a verification.
    useSettings({ DB: interceptD1((run) => scheduler.wait(0).then(run)) });
    let writing = true;
    const writers = inParallel(4, async (writer) => {
      for (let turn = 0; writing && !signal.aborted; turn++) {
        const id = `w${writer}-${turn}`;
        await admin.task(id, { description: "text" });
        await admin.post("/sessions", { session_id: id, intent: "i" });
        const { log_index } = await admin.think(id, "secret", { session_id: id });
        await admin.patch(`/tasks/${id}`, { status: "PLAN", title: "Renamed" });
        await admin.post("/redactions", { index: log_index, reason: "leak" });
        await admin.post("/redactions", { index: (await admin.history(id))[0].log_index, reason: "leak" });
        await admin.post(`/sessions/${id}/finalize`);
        await admin.patch("/tasks/busy", { assignee: id, description: id });
        await admin.as("agent", id);
        await admin.remove(`/tokens/${id}`);
      }
    });
    await admin.task("busy");
    const sizes = new Set();
    for (let turn = 0; turn < 8; turn++) {
      for (const task of [undefined, "busy"])
        expect(await admin.verify(task)).toMatchObject({ valid: true, problems: [] });
      sizes.add((await verifyExport()).size);
    }
    writing = false;
    await writers;
    expect(sizes.size).toBeGreaterThan(5);
  });
});

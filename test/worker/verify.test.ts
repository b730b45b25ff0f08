import { env } from "cloudflare:workers";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { canonical, hashOf } from "../support/reference.ts";
import { webhookClient } from "../support/webhooks.ts";
import {
  admin,
  BASE,
  connectMcp,
  fetchWorker,
  holdCommit,
  interceptD1,
  query,
  tamper,
  useSettings,
  verifyExport,
} from "../support/workerd.ts";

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

describe("the tamper matrix", () => {
  /** Indexes: 0 token, 1 task a, 2 task b, 3 session, 4-6 a's thoughts, 7 seal, 8 ci, 9 a's patch, 10-12 b's thoughts. */
  async function seed() {
    const commit = "a".repeat(40);
    await admin.as("agent");
    await admin.task("a", { description: "Details" });
    await admin.task("b");
    await admin.post("/sessions", { session_id: "s", intent: "Review" });
    await admin.batch("a", ["one", "two", "three"], { session_id: "s" });
    await admin.post("/sessions/s/finalize");
    await webhookClient(fetchWorker, BASE, env).report({ commit, status: "failure" });
    await admin.patch("/tasks/a", { status: "PLAN", commit });
    await admin.batch("b", ["four", "five", "six"]);
    expect(await admin.verify()).toMatchObject({ valid: true, log_size: 13 });
  }

  const rehash = (inLedgerToo) => async () => {
    let prev_hash = "0".repeat(64);
    for (const row of await query("SELECT * FROM thought_records WHERE task_id = 'b'")) {
      const hash = hashOf({ ...row, content: "rewritten", prev_hash });
      await query(
        "UPDATE thought_records SET content = 'rewritten', prev_hash = ?, hash = ? WHERE id = ?",
        prev_hash,
        hash,
        row.id,
      );
      if (inLedgerToo)
        await query(
          "UPDATE ledger SET entry = json_set(entry, '$.prev_hash', ?, '$.hash', ?) WHERE idx = ?",
          prev_hash,
          hash,
          row.log_index,
        );
      prev_hash = hash;
    }
  };
  const forgedEntry = canonical({
    v: 1,
    kind: "task.approved",
    at: "2026-01-01T00:00:00.000Z",
    actor: "admin",
    task_id: "a",
    task_seq: 5,
    commit: null,
  });
  const copyRecord = (index, task) =>
    `INSERT INTO thought_records SELECT ${index}, 'forged', type, '${task}', agent_id, actor, NULL, timestamp, hash, hash, content FROM thought_records WHERE log_index = 12`;
  const cut = (from) =>
    `DELETE FROM thought_records WHERE log_index >= ${from}; DELETE FROM ledger WHERE idx >= ${from}`;
  const set = (table, change, index) =>
    `UPDATE ${table} SET ${change} WHERE ${table === "ledger" ? "idx" : "log_index"} = ${index}`;

  it.each([
    ["edited content", edit(5), 5, "a", "hash does not recompute"],
    ["a changed agent_id", set("thought_records", "agent_id = 'x'", 5), 5, "a", "agent_id"],
    ["a changed actor", set("thought_records", "actor = 'x'", 5), 5, "a", "actor"],
    ["a changed session_id", set("thought_records", "session_id = NULL", 5), 5, "a", "session_id"],
    [
      "an author changed in row and entry",
      `${set("thought_records", "actor = 'x'", 5)}; ${set("ledger", "entry = json_set(entry, '$.actor', 'x')", 5)}`,
      5,
      "a",
      "not the one that was signed",
    ],
    ["a record moved to another task", set("thought_records", "task_id = 'a'", 12), 12, "b", "hash does not recompute"],
    [
      "swapped records",
      [
        [10, 99],
        [11, 10],
        [99, 11],
      ]
        .map(([from, to]) => set("thought_records", `log_index = ${to}`, from))
        .join(";"),
      10,
      "b",
      "missing from its place",
    ],
    ["a middle record deleted", "DELETE FROM thought_records WHERE log_index = 11", 11, "b", "prev_hash"],
    [
      "a middle record deleted with its entry",
      "DELETE FROM thought_records WHERE log_index = 11; DELETE FROM ledger WHERE idx = 11",
      11,
      "b",
      "has 4 entries of task b",
    ],
    ["the tail cut", "DELETE FROM thought_records WHERE log_index = 12", 12, "b", "is missing"],
    ["the tail cut with its entries", cut(11), 11, "b", "has 4 entries of task b"],
    [
      "a task's rows deleted",
      "DELETE FROM tasks WHERE id = 'b'; DELETE FROM thought_records WHERE task_id = 'b'",
      2,
      "b",
      "row of task b is missing",
    ],
    [
      "a whole task deleted",
      "DELETE FROM tasks WHERE id = 'b'; DELETE FROM thought_records WHERE task_id = 'b'; DELETE FROM ledger WHERE task_id = 'b'",
      2,
      "b",
      "and the database 0",
    ],
    ["a chain re-hashed", rehash(false), 10, "b", "disagrees with its ledger entry"],
    ["a chain re-hashed with its entries", rehash(true), 10, "b", "not the one that was signed"],
    ["a task flipped to DONE", set("tasks", "status = 'DONE'", 1), 9, "a", "about status"],
    [
      "a task's row wound back",
      set("tasks", `status = 'INIT', "commit" = NULL, task_seq = 0, revision = 1, updated_at = created_at`, 1),
      9,
      "a",
      "about status",
    ],
    ["a task's title edited", set("tasks", "title = 'x'", 1), 9, "a", "about title"],
    ["a description blanked", set("tasks", "description = '[redacted]'", 1), 9, "a", "about description"],
    ["a forged approval", set("tasks", "approvals = 'not json'", 1), 9, "a", "about approvals"],
    ["a forged seal root", set("sessions", "root = lower(hex(randomblob(32)))", 3), 7, "a", "seal of session s"],
    [
      "a seal removed",
      set("sessions", "root = NULL, seal_index = NULL, record_count = NULL, finalized_at = NULL", 3),
      7,
      "a",
      "seal of session s",
    ],
    [
      "an entry appended by hand",
      `INSERT INTO ledger (idx, entry, mac) SELECT 13, '${forgedEntry}', mac FROM ledger WHERE idx = 9`,
      13,
      "a",
      "not written by this service",
    ],
    [
      "an entry replayed with its MAC",
      "INSERT INTO ledger (idx, entry, mac) SELECT 13, entry, mac FROM ledger WHERE idx = 8",
      13,
      "a",
      "repeats an earlier one",
    ],
    [
      "an entry before the first",
      `INSERT INTO ledger (idx, entry, mac) VALUES (-1, '${forgedEntry}', '')`,
      -1,
      "a",
      "outside the log",
    ],
    ["a record with no entry", copyRecord(50, "b"), 50, "b", "no entry for it"],
    ["a record at another kind of entry", copyRecord(8, "b"), 8, "b", "forged"],
    [
      "a task with no entry",
      "INSERT INTO tasks (log_index, id, title, status, depends_on, gates, approvals, created_at, updated_at, task_seq, title_seq) VALUES (70, 'c', 't', 'DONE', '[]', '[]', '[]', '', '', 0, 0)",
      70,
      "c",
      "no ledger entry",
    ],
    ["a token's role raised", set("tokens", "role = 'admin'", 0), 0, undefined, "row of token agent"],
    [
      "a token with no entry",
      "INSERT INTO tokens VALUES (4, 'spy', 'admin', 'hash', '', NULL, NULL, NULL)",
      4,
      undefined,
      "token spy has no ledger entry",
    ],
    [
      "a CI result turned green",
      set("ledger", "entry = replace(entry, 'failure', 'success')", 8),
      8,
      "a",
      "not the one that was signed",
    ],
    ["content blanked with no redaction", set("thought_records", "content = NULL", 5), 5, "a", "no redaction names it"],
    ["a detail blanked with no redaction", set("ledger", "detail = NULL", 3), 3, "a", "no redaction names it"],
    ["a detail edited", set("ledger", "detail = 'not json'", 1), 1, "a", "detail that was changed"],
    ["text that nothing binds", set("ledger", "detail = '{}'", 9), 9, "a", "nothing binds"],
    [
      "the database rolled back",
      `${cut(9)}; ${set("tasks", `status = 'INIT', "commit" = NULL, task_seq = 0, revision = 1, updated_at = created_at`, 1)}`,
      9,
      "a",
      "entries of task a",
    ],
  ])("finds %s, and says where", async (_name, damage, index, task, cause) => {
    await seed();
    await tamper(damage);
    // The one-task form goes first, so that it cannot lean on what a full run told the log.
    if (task) expect(await admin.verify(task)).toMatchObject({ valid: false });
    const result = await admin.verify();
    expect(result).toMatchObject({ valid: false, first_bad_index: index });
    expect(JSON.stringify([result.problems, result.broken_records])).toContain(cause);
  });

  const plainColumn = (name, indexes) =>
    [
      ...indexes.map((index) => `DROP INDEX ${index}`),
      `ALTER TABLE ledger RENAME ${name} TO former`,
      `ALTER TABLE ledger ADD ${name}`,
      `UPDATE ledger SET ${name} = former`,
    ].join(";");

  it.each([
    ["below the log", `INSERT INTO ledger (idx, entry, mac) VALUES (-1, '{"kind":"redaction","index":5}', '')`],
    [
      "by a swapped lookup column",
      `${plainColumn("redacts", ["ledger_redacts"])}; ${set("ledger", "redacts = 5", 10)}`,
    ],
  ])("takes no redaction that is forged %s", async (_name, forgery) => {
    await seed();
    await tamper(`${set("thought_records", "content = NULL", 5)}; ${forgery}`);
    for (const task of ["a", undefined])
      expect(await admin.verify(task)).toMatchObject({ valid: false, broken_count: 1, redacted_count: 0 });
  });

  it("finds an update that a swapped lookup column hides from the replay", async () => {
    await seed();
    const woundBack = set(
      "tasks",
      `status = 'INIT', "commit" = NULL, task_seq = 0, revision = 1, updated_at = created_at`,
      1,
    );
    await tamper(
      `${plainColumn("kind", ["ledger_task_changes"])}; ${set("ledger", "kind = 'thought'", 9)}; ${woundBack}`,
    );
    for (const task of ["a", undefined])
      expect(await admin.verify(task)).toMatchObject({ valid: false, first_bad_index: 9 });
  });

  it("counts no CI result that was put below the log, and recovers when it is gone", async () => {
    await seed();
    await admin.patch("/tasks/a", { gates: ["ci"] });
    await tamper(
      "INSERT INTO ledger (idx, entry, mac) SELECT -1, json_set(entry, '$.status', 'success', '$.attempt', 2), mac FROM ledger WHERE idx = 8",
    );
    expect(await admin.refused("PATCH", "/tasks/a", { status: "DONE" })).toMatchObject({ code: "ERR_GATE_FAILED" });
    expect(await admin.refused("GET", "/status")).toMatchObject({ first_bad_index: -1 });
    await tamper("DELETE FROM ledger WHERE idx = -1");
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("finds a gate that was dropped in the row for just long enough", async () => {
    await admin.task("t", { gates: ["approval"] });
    await admin.think("t");
    await query("UPDATE tasks SET gates = '[]'");
    await admin.patch("/tasks/t", { status: "DONE" });
    await query(`UPDATE tasks SET gates = '["approval"]'`);
    expect(await admin.verify("t")).toMatchObject({ valid: false, first_bad_index: 2 });
  });
});

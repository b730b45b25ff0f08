import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { canonical, hashOf } from "../support/reference.ts";
import { webhookClient } from "../support/webhooks.ts";
import { admin, BASE, fetchWorker, query, tamper } from "../support/workerd.ts";

const edit = (index) => `UPDATE thought_records SET content = 'edited' WHERE log_index = ${index}`;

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
    ["a record before the first entry", copyRecord(-1, "b"), -1, "b", "no entry for it"],
    ["an entry deleted from under its record", "DELETE FROM ledger WHERE idx = 11", 11, "b", "no entry for it"],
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
      "INSERT INTO tokens (log_index, name, role, token_hash, created_at, expires_at, revoke_index, revoked_at) VALUES (4, 'spy', 'admin', 'hash', '', NULL, NULL, NULL)",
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

  it.each([
    ["its own entry", 9],
    ["a CI result that it leans on", 8],
  ])("names a swapped lookup column to a task, in %s", async (_name, index) => {
    await seed();
    await tamper(`${plainColumn("supersedes", ["ledger_supersedes"])}; ${set("ledger", "supersedes = 'x'", index)}`);
    for (const task of ["a", undefined])
      expect((await admin.verify(task)).problems).toMatchObject([
        { message: `The lookup columns of ledger entry ${index} do not match it.` },
      ]);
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

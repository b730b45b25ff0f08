// D1 ends a query after 30 s, and bills every row that it reads. These tests count them, at two sizes.

import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import { checkFor, pinOf } from "../../src/core/audit/verify/check.ts";
import { checkReadiness } from "../../src/core/audit/verify/readiness.ts";
import { checkNamedReceipts } from "../../src/core/audit/verify/receipts.ts";
import { NO_TOTALS, Report } from "../../src/core/audit/verify/report.ts";
import { checkRules } from "../../src/core/audit/verify/rules.ts";
import { START, takeStep } from "../../src/core/audit/verify/walks.ts";
import { readChanges } from "../../src/core/history/changes.ts";
import { pinLog } from "../../src/core/log/client.ts";
import { Workspace } from "../../src/core/platform/workspace.ts";
import { READINESS_PART } from "../../src/core/tasks/readiness/readiness.ts";
import { inParallel, times } from "../support/client.ts";
import { countRowsRead } from "../support/rows-read.ts";
import { admin, ledgerSize, query, tamper } from "../support/workerd.ts";

const lose = (where) =>
  tamper(`DELETE FROM thought_records WHERE log_index IN (SELECT idx FROM ledger WHERE ${where});
    DELETE FROM ledger WHERE ${where}`);

async function checkOn(DB, taskId) {
  const workspace = new Workspace({ ...env, DB });
  const view = await pinLog(workspace, taskId);
  return checkFor(workspace, view, pinOf(view, taskId), new Report(NO_TOTALS));
}

/** A whole run in pages of 10 and scans of 20, beside which a store of a few hundred entries is large. */
const verifyInMiniature = (taskId) =>
  countRowsRead(async (DB) => {
    const check = { ...(await checkOn(DB, taskId)), scanRows: 20 };
    for (let position = START; position; ) position = (await takeStep(check, position, 10)).next;
    return check.report.summary(true);
  });

it.each([
  ["names its task's parent and project", { parent_id: "parent", project_id: "p" }, {}],
  ["leaves them to an earlier entry", {}, { parent_id: "parent", project_id: "p" }],
])("fetches what the rules rely on, for a page that %s", async (_name, later, earlier) => {
  const agent = await admin.as("agent");
  await admin.put("/projects/p", { gates: ["ci"] });
  await admin.task("parent", { project_id: "p" });
  await admin.task("t", earlier);
  await agent.post("/sessions", { session_id: "s", intent: "i" });
  const from = await ledgerSize();
  await agent.think("t", "c", { session_id: "s" });
  await admin.patch("/tasks/t", { status: "PLAN", ...later });
  const rows = await query("SELECT idx, entry FROM ledger WHERE idx >= ?", from);
  const page = rows.map(({ idx, entry }) => ({ index: idx, entry: JSON.parse(entry) }));
  const check = await checkOn(env.DB);
  expect((await checkRules(check, page)).toSorted()).toEqual([0, 1, 2, 4]);
  expect(check.report.summary(true)).toMatchObject({ valid: true });
});

it("fetches all that a page relies on, past the 5,000 entries of one query", async () => {
  await tamper(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 5100)
    INSERT INTO ledger (idx, entry, mac) SELECT i, json_object('kind', 'session.started', 'session_id', 's', 'rules', 2), '' FROM n`);
  const page = [{ index: 5100, entry: { kind: "thought", session_id: "s", rules: 3 } }];
  expect(await checkRules(await checkOn(env.DB), page)).toEqual(times(5100, Number));
});

it.each([8, 24])("reads a few rows an entry after a restore cut the last entry of %i tasks", async (tasks) => {
  await inParallel(tasks, (task) => admin.task(`t${task}`));
  await inParallel(tasks, (task) => admin.batch(`t${task}`, times(20, String)));
  const kept = await ledgerSize();
  await inParallel(tasks, (task) => admin.think(`t${task}`));
  await lose(`idx >= ${kept}`);

  const all = await countRowsRead(() => admin.verify());
  expect(all.result).toMatchObject({ valid: false, first_bad_index: kept });
  expect(all.result.by_task.filter(({ valid }) => valid === false)).toHaveLength(tasks);
  expect(all.most, all.costliest).toBeLessThan(3 * kept);
  expect(all.total).toBeLessThan(10 * kept);
  const one = await countRowsRead(() => admin.verify("t0"));
  expect(one.result.problems).toContainEqual(
    expect.objectContaining({ message: "The log has 22 entries of task t0, and the database 21." }),
  );
  expect(one.total).toBeLessThan(400);
});

it.each([120, 240])("reads a task of %i thoughts in queries of one size, whole or damaged", async (length) => {
  const lead = await admin.as("lead");
  await admin.task("long", { status: "VERIFY", gates: ["approval", "reflection"] });
  await admin.task("idle");
  await admin.think("idle");
  const records = await admin.batch("long", times(length, String));
  const [late] = await admin.batch("idle", ["lost", "kept"]);
  await admin.think("long", "In hindsight", { type: "reflection" });
  // So that the reflection is on an earlier page than the DONE that needs it.
  await admin.batch("idle", times(10, String));
  await lead.post("/tasks/long/approval");
  await admin.patch("/tasks/long", { status: "DONE" });
  const expectBounded = async (taskId, summary) => {
    const { most, costliest, result } = await verifyInMiniature(taskId);
    expect(result).toMatchObject(summary);
    expect(most, costliest).toBeLessThan(100);
    return result.problems;
  };
  for (const taskId of [undefined, "long"]) await expectBounded(taskId, { valid: true });

  const lost = [records[45], records[length - 5], late].map(({ log_index }) => log_index);
  await lose(`idx IN (${lost})`);
  const short = (task_id, signed, found) => ({
    task_id,
    message: `The log has ${signed} entries of task ${task_id}, and the database ${found}.`,
  });
  const [long, idle] = [short("long", length + 4, length + 2), short("idle", 14, 13)];
  expect(await expectBounded("long", { valid: false })).toContainEqual({ ...long, index: lost[0] });
  for (const taskId of [undefined, "idle"])
    expect(await expectBounded(taskId, { valid: false })).toContainEqual(expect.objectContaining(idle));
});

it.each([100, 200])("looks past the pin without reading the %i entries that were written since", async (count) => {
  await admin.task("t");
  await admin.think("t");
  const view = await pinLog(new Workspace(env));
  await admin.batch("t", times(count, String));
  await tamper(
    `INSERT INTO tokens (log_index, name, role, token_hash, created_at, expires_at, revoke_index, revoked_at) VALUES (9000, 'spy', 'admin', 'hash', '', NULL, NULL, NULL)`,
  );
  const { most, costliest, result } = await countRowsRead(async (DB) => {
    const check = { ...(await checkFor(new Workspace({ ...env, DB }), view, pinOf(view), new Report(NO_TOTALS))) };
    await takeStep({ ...check, scanRows: 20 }, START, 10);
    return check.report.summary(true);
  });
  expect(result.problems).toMatchObject([{ message: "The row of token spy has no ledger entry." }]);
  expect(most, costliest).toBeLessThan(20);
});

it.each([6000, 12_000])("reads %i changes of three tasks once each, in order", async (count) => {
  await tamper(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ${count + 300})
    INSERT INTO ledger (idx, entry, mac)
    SELECT i, json_object('kind', 'task.updated', 'task_id', 't' || (i % 3), 'task_seq', i / 3), '' FROM n`);
  const { most, total, result } = await countRowsRead(async (DB) => {
    const changes = readChanges(new Workspace({ ...env, DB }), "task", ["t2", "t0", "t1"], count);
    return (await Array.fromAsync(changes)).map(({ index }) => index);
  });
  expect(result).toEqual([0, 1, 2].flatMap((task) => times(count / 3, (seq) => 3 * seq + task)));
  expect(most).toBeLessThan(5020);
  expect(total).toBeLessThan(count + 50);
});

it.each([100, 200])("looks again at one receipt among %i without reading the others", async (count) => {
  await query(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ${count})
    INSERT INTO idempotency_keys (actor, key, digest, mac) SELECT 'admin', 'k' || i, '', 'edited' FROM n`);
  const { total, result } = await countRowsRead(async (DB) => {
    const check = await checkOn(DB);
    await checkNamedReceipts(check, [["admin", "k99"]]);
    return check.report.takeDamage();
  });
  expect(result.receipts).toEqual([["admin", "k99"]]);
  expect(total).toBeLessThan(10);
});

it.each([200, 400])("climbs only so far when an edit has put %i tasks under one another", async (count) => {
  await tamper(`INSERT INTO derived_parts VALUES ('${READINESS_PART}');
    WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ${count})
    INSERT INTO tasks (log_index, id, parent_id, title, status, depends_on, gates, approvals, created_at, updated_at, task_seq, title_seq)
    SELECT i, 't' || i, 't' || (i - 1), '', 'INIT', '[]', '[]', '[]', '', '', 0, 0 FROM n`);
  const { total, result } = await countRowsRead(async (DB) => {
    const check = await checkOn(DB);
    await checkReadiness(check, [`t${count - 1}`]);
    return check.report.summary(true);
  });
  expect(result.problems).toMatchObject([{ task_id: `t${count - 1}` }]);
  // Four climbs of 11 levels: one for blockers, and three for parked ancestors.
  expect(total).toBeLessThan(120);
});

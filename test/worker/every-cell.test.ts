// Edits every column of every table, so a new one joins by itself. An edit is caught and then repaired, or the
// threat model says why it is not caught.
import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import threatModel from "../../docs/reference/threat-model.md?raw";
import { COMMIT, ci, inSeconds, nextUp } from "../support/fleet.ts";
import { repair } from "../support/repair.ts";
import { admin, BASE, fetchWorker, query } from "../support/workerd.ts";

/** Leaves every table with a row, and each column with a value in at least one. */
async function seed() {
  await admin.post("/tokens", { name: "gone", role: "agent", expires_at: inSeconds(9000) });
  await admin.remove("/tokens/gone");
  const lead = await admin.as("lead");
  await admin.put("/projects/p", { gates: ["approval"], required_checks: ["build"] });
  await admin.task("first", { idempotency_key: "k" });
  await admin.task("t", {
    description: "d",
    project_id: "p",
    priority: "P1",
    assignee: "ana",
    labels: ["x"],
    status: "VERIFY",
  });
  await admin.post("/tasks/t/rework", { comment: "c" });
  await admin.patch("/tasks/t", { commit: COMMIT });
  await lead.post("/tasks/t/approval", { commit: COMMIT });
  await admin.post("/claims", { id: "t" });
  await admin.post("/tasks/t/comments", { text: "?", question: true });
  await admin.task("child", { parent_id: "t", depends_on: ["first"] });
  await admin.remove(`/tasks/${(await admin.task("deleted")).id}`);
  for (const session_id of ["sealed", "open"]) await admin.post("/sessions", { session_id, intent: "i", task_id: "t" });
  await admin.think("t", "c", { session_id: "sealed" });
  await admin.post("/sessions/sealed/finalize");
  await ci.report({ commit: COMMIT, status: "success" });
  await nextUp(admin, { project_id: "none" });
  await fetchWorker(`${BASE}/ui/sign-in`, { method: "POST", body: new URLSearchParams({ token: admin.token }) });
  await admin.get("/log/checkpoint");
}

function editsOf(value, { type, notnull }) {
  if (value === null) return [/int/i.test(type) ? "1" : `'${inSeconds(9000)}'`];
  const changed =
    typeof value === "number" ? ["$ + 1000"] : ["iif(json_valid($), $ || ' ', $ || 'x')", "CAST($ AS BLOB)"];
  return notnull ? changed : [...changed, "NULL"];
}

it("catches and repairs an edit of any cell, or names it in the threat model", { timeout: 240_000 }, async () => {
  await seed();
  const logKey = await admin.get("/log/key");
  for (const { name } of await query("SELECT name FROM sqlite_master WHERE type = 'trigger'"))
    await query(`DROP TRIGGER ${name}`);
  const tables = await query(
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB 'sqlite_*' AND name <> 'd1_migrations'",
  );
  const [caught, unseen] = [new Set(), new Set()];

  for (const { name: table } of tables) {
    const copy = await admin.get("/export");
    const columns = await query(`PRAGMA table_info(${table})`);
    const names = columns.map(({ name }) => `"${name}"`).join();
    const rows = await query(`SELECT ${names} FROM ${table}`);
    const isRow = columns
      .filter(({ pk }) => pk)
      .map(({ name }) => `"${name}" = ?`)
      .join(" AND ");
    await query(`CREATE TABLE kept AS SELECT ${names} FROM ${table}`);
    for (const column of columns) {
      const cell = `${table}.${column.name}`;
      if (rows.length === 0) unseen.add(cell);
      // One row where it is set, and one where it is not.
      const samples = [
        rows.findLast((row) => row[column.name] !== null),
        rows.findLast((row) => row[column.name] === null),
      ];
      for (const row of samples.filter(Boolean)) {
        const key = columns.filter(({ pk }) => pk).map(({ name }) => row[name]);
        for (const edit of editsOf(row[column.name], column)) {
          const change = `"${column.name}" = ${edit.replaceAll("$", `"${column.name}"`)}`;
          // SQLite itself refuses some, such as a null key.
          if (
            await query(`UPDATE ${table} SET ${change} WHERE ${isRow}`, ...key).then(
              () => false,
              () => true,
            )
          )
            continue;
          const isCaught = (await admin.verify()).valid === false;
          (isCaught ? caught : unseen).add(cell);
          if (isCaught) {
            await repair(copy);
            expect(await admin.verify(), `${table}: ${change}`).toMatchObject({ valid: true });
          }
          if (table === "ledger") {
            expect(await query(`SELECT ${names} FROM ledger LIMIT ${rows.length}`), change).toEqual(rows);
            continue;
          }
          await env.DB.batch(
            [`DELETE FROM ${table}`, `INSERT INTO ${table} (${names}) SELECT * FROM kept`].map((sql) =>
              env.DB.prepare(sql),
            ),
          );
        }
      }
    }
    await query("DROP TABLE kept");
    expect(await admin.verify(), `after ${table}`).toMatchObject({ valid: true });
  }

  expect(await admin.get("/log/key")).toBe(logKey);
  const isNamed = (cell) => [cell, cell.replace(/\..*/, ".*")].some((name) => threatModel.includes(`\`${name}\``));
  expect([...unseen].filter((cell) => !isNamed(cell))).toEqual([]);
  for (const cell of [
    "sessions.closed_at",
    "ledger.detail",
    "ledger.mac",
    "idempotency_keys.log_index",
    "tasks.readiness",
  ]) {
    expect([cell, caught.has(cell), unseen.has(cell)]).toEqual([cell, true, false]);
  }
});

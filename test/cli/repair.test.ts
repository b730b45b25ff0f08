import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parseLines, times } from "../support/client.ts";
import { cairn, exportAndVerify, newFolder } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";
import { partOf, readWhole, said } from "../support/transcripts.ts";

const OPEN = ["ledger_no_delete", "ledger_no_update", "thought_records_no_delete", "thought_records_no_update"].map(
  (name) => `DROP TRIGGER ${name}`,
);

async function start() {
  const server = await startRuntime();
  const folder = newFolder();
  await server.admin.task("t");
  return {
    ...server,
    file: (name) => join(folder, name),
    run: (...args) => cairn(args, { env: server.env, cwd: folder }),
    health: async () => (await fetch(`${server.url}/health`)).status,
  };
}

it("mends a cut tail and an edit from the backup, in several batches, under the same key", async () => {
  const server = await start();
  const { admin, run, file } = server;
  for (const batch of times(12, (each) => each))
    await admin.batch(
      "t",
      times(100, (each) => `${batch} ${each}\n\u2028é😀`.padEnd(2000, "x")),
    );
  await admin.post("/tasks/t/transcripts", partOf(0, [said("Hello")]));
  await server.cron();
  const state = () =>
    Promise.all([
      admin.get("/log/key"),
      admin.get("/tasks/t"),
      admin.records(),
      readWhole(admin, "/tasks/t/transcripts/run"),
    ]);
  const before = await state();
  await server.sql(
    ...OPEN,
    "DELETE FROM ledger WHERE idx > 10",
    "DELETE FROM thought_records WHERE log_index > 10",
    "UPDATE thought_records SET content = 'A lie' WHERE log_index = 2",
    "UPDATE ledger SET entry = json_object('kind', char(8238)) WHERE idx = 3",
  );
  expect(await server.health()).toBe(503);

  const { code, stdout } = await run("repair", "-o", file("removed"));
  expect(stdout).toContain("Mended 1,192 entries, 1,191 texts and 0 rows.");
  expect(stdout).toContain('  entry at index 3: {"kind":"\\u202e"}\n');
  expect([code, stdout]).toEqual([0, expect.stringContaining("History is whole, under the same key: 1,203 entries")]);
  expect(parseLines(readFileSync(file("removed"), "utf8")).map(({ text }) => text)).toEqual([null, "A lie"]);
  expect(stdout).toContain("`cairn doctor` checks them");
  expect(statSync(file("removed")).mode & 0o777).toBe(0o600);
  expect([await server.health(), await state()]).toEqual([200, before]);
  await server.cron();
  expect((await run("backup", "list")).stdout).toContain("1,203 entries");
  expect(await exportAndVerify(server)).toMatchObject({ code: 0, size: 1203 });
});

it("says when only a restart will do, and takes an export as people keep it", async () => {
  const server = await start();
  const { admin, run, file } = server;
  await admin.batch("t", ["one", "two"]);
  const copy = await admin.get("/export");
  await server.sql(...OPEN, "DELETE FROM ledger WHERE idx > 0");

  const failed = await run("repair");
  expect(failed).toMatchObject({ code: 1, stdout: expect.stringContaining("only a restart of the log will do") });
  expect(failed.stdout).toContain("Warning: There is no backup");

  writeFileSync(file("cut"), copy.slice(0, copy.indexOf('{"index":2') + 20));
  const partial = await run("repair", file("cut"), "--json");
  expect([partial.code, JSON.parse(partial.stdout)]).toMatchObject([
    1,
    {
      entries: 1,
      is_whole: false,
      lost_entries: { count: 1, first_index: 2 },
      warnings: [expect.stringContaining("cut short")],
    },
  ]);

  const pretty = parseLines(copy).map((value) => JSON.stringify(value, null, 2));
  writeFileSync(file("kept"), `\ufeff${pretty.join("\n").replaceAll("\n", "\r\n")}`);
  expect(await run("repair", file("kept"))).toMatchObject({ code: 0 });
  expect((await admin.records()).map(({ content }) => content)).toEqual(["one", "two"]);
});

it("points to the backups where an older export leaves damage", async () => {
  const server = await start();
  const { admin, run, file } = server;
  writeFileSync(file("old"), await admin.get("/export"));
  await admin.think("t");
  await server.cron();
  await server.sql(...OPEN, "DELETE FROM ledger WHERE idx > 0");
  expect(await run("repair", file("old"))).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("First run `cairn repair` without a file"),
  });
  expect(await run("repair")).toMatchObject({ code: 0 });
});

it("refuses a wrong file or token before it pauses anything, and can end the pause of a run that broke off", async () => {
  const server = await start();
  const { admin, run, file } = server;
  writeFileSync(file("proof"), JSON.stringify(await admin.get("/tasks/t/proof")));
  writeFileSync(file("notes"), "Some notes");
  writeFileSync(file("fenced"), `\`\`\`\n${await admin.get("/export")}`);
  for (const [name, cause] of [
    ["fenced", "line 1 is not a whole JSON value"],
    ["proof", "does not begin as an export does"],
    ["notes", "is not an export"],
    ["absent", "no such file"],
  ])
    expect(await run("repair", file(name))).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  const lead = await admin.as("lead");
  expect((await run("repair", "--token", lead.token)).stderr).toContain("ERR_FORBIDDEN");
  expect(await server.health()).toBe(200);

  await server.sql("UPDATE idempotency_keys SET mac = 'x'");
  const { code, stderr } = await run("repair", "-o", file("no/folder"));
  expect([code, stderr]).toEqual([3, expect.stringContaining("The repair is unfinished")]);
  expect(await server.health()).toBe(503);
  expect((await run("repair", "--stop")).stdout).toContain("The repair is stopped");
  expect(await server.health()).toBe(200);
  expect((await run("repair")).stdout).toMatch(/Took out 2 things, which cairn-repair-\d{8}T\d{6}\.jsonl lists/);
});

// One history of the largest writes that the API takes, through all that reads or moves it.
import { afterEach, beforeAll, expect, it } from "vitest";
import { LIMITS } from "../../../src/schema/vocabulary.ts";
import { expectOneChain, inParallel, parseLines, times } from "../../support/client.ts";
import { cairn, exportAndVerify, newFile } from "../../support/node.ts";
import { sessionRoot } from "../../support/reference.ts";
import { ERRORS } from "../../support/strict-platform/limits.ts";
import { startStrict } from "../../support/strict-platform/server.ts";

// JSON makes six bytes of a control character, and a quote doubles each time that it is packed again.
const FILLERS = ["\u0001", '"', "€"];
const longest = (filler) => filler.repeat(Math.floor(LIMITS.textBytes / Buffer.byteLength(filler)));
const fullBody = (text) =>
  times(Math.floor(LIMITS.bodyBytes / (Buffer.byteLength(JSON.stringify(text)) + 60)), () => text);

let server;
let admin;

beforeAll(async () => {
  server = await startStrict({ env: { CAIRN_WRITERS: "1" } });
  ({ admin } = server);
  await admin.post("/sessions", { session_id: "s", intent: longest('"') });
});

afterEach(async () => expect((await server.impose({})).refusals).toEqual([]));

it("takes the largest tasks, comments, thoughts and batches, all at once", async () => {
  const needed = times(LIMITS.dependencies, (task) => `${task}`.padEnd(64, "n"));
  await Promise.all(needed.map((id) => admin.task(id)));
  await inParallel(FILLERS.length, async (position) => {
    const [id, filler] = [`t${position}`, FILLERS[position]];
    const text = longest(filler);
    const labels = times(LIMITS.labels, (label) => `${label}`.padEnd(LIMITS.labelCharacters, "€"));
    await admin.task(id, { title: "€".repeat(LIMITS.titleCharacters), description: text, depends_on: needed, labels });
    await Promise.all([
      admin.post(`/tasks/${id}/comments`, { text, question: true }),
      admin.batch(id, fullBody(text), { session_id: "s" }),
      ...times(4, () => admin.think(id, text)),
    ]);
    const records = await admin.records(`task_id=${id}`);
    expect(records.map(({ content }) => content === text)).toEqual(times(fullBody(text).length + 4, () => true));
    expectOneChain(records);
  });
  await admin.batch(
    "t0",
    times(LIMITS.batchRecords, (record) => `needle${record}`),
    { session_id: "s" },
  );
});

it("lists, searches, proves and seals them", async () => {
  for (const path of ["/tasks?limit=500", "/activity?limit=500", "/tasks/t1/history?limit=500", "/tasks/t1/proof"])
    await admin.get(path);
  expect(await admin.post("/claims")).toHaveProperty("claim");
  expect((await admin.get("/search?query=needle499")).results).toHaveLength(1);
  expect((await admin.post("/sessions/s/finalize")).root).toBe(sessionRoot(await admin.records("session_id=s")));
});

it("redacts one, and verifies them on request and by the cron", async () => {
  const [{ log_index: index }] = (await admin.get("/thoughts?task_id=t1&limit=1")).records;
  await admin.post("/redactions", { index, reason: "r" });
  expect(await server.query(`SELECT content FROM thought_records WHERE log_index = ${index}`)).toEqual([
    { content: null },
  ]);
  expect(await admin.verify()).toMatchObject({ valid: true, complete: true });
  await server.cron();
  expect((await admin.get("/status")).verification.next_index).toBeGreaterThan(0);
  expect(server.logged("chore_failed")).toEqual([]);
});

it("exports them, and restores them into another strict server", async () => {
  const exported = await admin.get("/export");
  const restored = await startStrict({ env: { CAIRN_QUERY_BUDGET: "25" } });
  // The free plan's limit, with the budget that the docs advise for it.
  const freePlan = { callsAnInvocation: 50 };
  const fault = { message: ERRORS.internal, when: "after", sql: 'INSERT INTO "ledger"', times: 1 };
  await restored.impose({ ...freePlan, fault });
  const command = ["restore", newFile(exported), "--json", "--key", await admin.get("/log/key")];
  const { size } = JSON.parse((await cairn(command, { env: restored.env })).stdout);
  expect(size).toBe((await admin.get("/status")).log.size);

  expect(await restored.impose(freePlan)).toMatchObject({ faults: 1, refusals: [] });

  const part = parseLines(await restored.admin.get("/export"));
  expect(part.at(-1).error).toMatchObject({ code: "ERR_TOO_LARGE", next_from: part.length - 2 });
  // An export gets a fifth of the budget, and its last page may run over.
  expect((await restored.impose(freePlan)).calls.worker).toBeLessThan(10);
  expect(await exportAndVerify(restored)).toMatchObject({ code: 0, size: size + 1 });
  let verdict = await restored.admin.verify();
  while (verdict.next_cursor) verdict = await restored.admin.get(`/verify?cursor=${verdict.next_cursor}`);
  expect(verdict).toMatchObject({ valid: true });
  await restored.cron();
  expect((await restored.impose({})).refusals).toEqual([]);
});

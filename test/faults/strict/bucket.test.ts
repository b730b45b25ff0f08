import { beforeAll, expect, it } from "vitest";
import { inParallel, sleep, times } from "../../support/client.ts";
import { exportAndVerify } from "../../support/node.ts";
import { ERRORS, R2_ERRORS } from "../../support/strict-platform/limits.ts";
import { startStrict } from "../../support/strict-platform/server.ts";
import { partOf, ran, readWhole, said } from "../../support/transcripts.ts";

let server, admin;

beforeAll(async () => {
  server = await startStrict();
  ({ admin } = server);
});

it("stores a part with one write, also when many send it at once", async () => {
  await admin.task("once");
  await server.impose({});
  await inParallel(8, () =>
    admin.post(
      "/tasks/once/transcripts",
      partOf(
        0,
        times(1000, () => ran("ls")),
      ),
    ),
  );
  expect(await server.impose({})).toMatchObject({ bucketCalls: { put: 1, get: 0, delete: 0 }, refusals: [] });
});

it("acknowledges no part whose object may be lost, and stores its repeat once", async () => {
  await admin.task("faults");
  const faults = [
    ...[R2_ERRORS.internal, R2_ERRORS.unavailable].map((message) => ({ message: `put: ${message}`, sql: "R2 put" })),
    { message: ERRORS.timedOut, sql: 'INSERT INTO "ledger"' },
    { message: ERRORS.connectionLost, sql: 'INSERT INTO "ledger"' },
    { message: ERRORS.connectionLost, sql: "R2 put" },
  ].flatMap((fault) => ["before", "after"].map((when) => ({ ...fault, when, times: 1 })));
  const send = (part) => admin.send("POST", "/tasks/faults/transcripts", partOf(part, [said(`Part ${part}`)]));
  for (const [part, fault] of faults.entries()) {
    await server.impose({ fault });
    expect([201, 503], JSON.stringify(fault)).toContain((await send(part)).status);
    expect((await server.impose({})).faults).toBe(1);
  }
  // A key takes one write a second.
  await sleep(1000);
  for (const part of faults.keys()) expect((await send(part)).status).toBe(201);
  expect(await readWhole(admin, "/tasks/faults/transcripts/run")).toEqual({
    events: faults.map((_, part) => said(`Part ${part}`)),
    gaps: [],
  });
});

it("does not take a failed read for damage", async () => {
  await server.impose({ fault: { message: `get: ${R2_ERRORS.internal}`, sql: "R2 get", when: "before", times: 1000 } });
  for (const path of ["/tasks/once/transcripts/run", "/verify?task_id=once"])
    expect(await admin.refused("GET", path)).toMatchObject({ code: "ERR_UNAVAILABLE" });
  await server.cron();
  await server.impose({});
  expect(await admin.get("/status")).toMatchObject({ status: "ok" });
});

it("verifies, exports and redacts more parts than an invocation has calls", async () => {
  await admin.task("long");
  await inParallel(10, async (client) => {
    for (let part = client; part < 1010; part += 10)
      await admin.post("/tasks/long/transcripts", partOf(part, [said("x")]));
  });
  await server.impose({});
  let verdict = await admin.verify("long");
  while (verdict.next_cursor) verdict = await admin.get(`/verify?cursor=${verdict.next_cursor}`);
  expect([verdict.valid, verdict.unchecked_transcript_parts]).toEqual([true, undefined]);
  await server.cron();
  expect(await exportAndVerify(server)).toMatchObject({ code: 0 });
  const [{ log_index: index }] = (await admin.get("/tasks/long/transcripts")).transcripts;
  await admin.post("/redactions", { index, reason: "Secrets", whole_transcript: true });
  expect((await readWhole(admin, "/tasks/long/transcripts/run")).events).toEqual([]);
  expect((await server.impose({})).refusals).toEqual([]);
}, 180_000);

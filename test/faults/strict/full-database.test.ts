import { expect, it } from "vitest";
import { exportAndVerify } from "../../support/node.ts";
import { noticeReceiver } from "../../support/strict-platform/receiver.ts";
import { startStrict } from "../../support/strict-platform/server.ts";

const MB = 1_000_000;

async function start(settings) {
  const { notices, env, overrides } = noticeReceiver();
  const server = await startStrict({ env: { ...env, ...settings }, overrides });
  await server.admin.task("t");
  const fillTo = (megabytes, databaseBytes) => server.impose({ ballastBytes: megabytes * MB, databaseBytes });
  /** A question's notice is sent after any that the same look finds, so it shows that the look is over. */
  const announced = async () => {
    const answers = () => notices.filter(({ type }) => type === "answer_needed").length;
    const before = answers();
    await server.admin.post("/tasks/t/comments", { text: "Well?", question: true });
    await server.cron();
    await expect.poll(answers, { timeout: 20_000 }).toBe(before + 1);
    return notices.flatMap(({ type, text }) => (type === "database_filling" ? text.split("\n")[0] : []));
  };
  return { server, admin: server.admin, fillTo, announced };
}

it("shows the fill, warns once at 80%, and when full says what to do and still serves its history", async () => {
  const { server, admin, fillTo, announced } = await start({ CAIRN_DATABASE_MB: "500" });
  const record = await admin.think("t", "A needle");
  await fillTo(395, 500 * MB);
  expect((await admin.get("/status")).database).toEqual({
    bytes: expect.closeTo(395 * MB, -7),
    limit_bytes: 500 * MB,
    percent_full: 79,
  });
  expect(await announced()).toEqual([]);
  await fillTo(400, 500 * MB);
  await announced();
  expect(await announced()).toEqual(["Cairn's database is 80% full."]);

  await fillTo(500, 500 * MB);
  const thought = { type: "plan", content: "No room", idempotency_key: "k" };
  const { status, headers, body } = await admin.send("POST", "/tasks/t/thoughts", thought);
  expect([status, headers.get("Retry-After"), body.retryable]).toEqual([503, null, false]);
  expect(body.message).toMatch(/^The database is full.*An operator must/);
  expect((await admin.get("/status")).database.percent_full).toBe(100);
  expect(await admin.records()).toEqual([record]);
  expect((await admin.get("/search?query=needle")).results).toHaveLength(1);
  expect(await admin.verify()).toMatchObject({ valid: true });
  expect(await exportAndVerify(server)).toMatchObject({ code: 0 });

  await fillTo(500, 10_000 * MB);
  expect(await admin.post("/tasks/t/thoughts", thought)).toMatchObject({ prev_hash: record.hash });
});

it("keeps the last of the database for revocations and redactions", async () => {
  const { admin, fillTo } = await start({ CAIRN_DATABASE_MB: "500" });
  const [leaver, record] = [await admin.as("agent", "leaver"), await admin.think("t", "A secret")];
  const others = [
    ["/tasks/t/thoughts", { type: "plan", content: "More" }],
    ["/tasks", { title: "More" }],
    ["/sessions", { intent: "More" }],
  ];
  const expectFull = async () => {
    for (const [path, body] of others)
      expect(await admin.refused("POST", path, body)).toMatchObject({
        status: 503,
        retryable: false,
        message: expect.stringMatching(/^The database is full, but for the room.*nothing was stored/),
      });
  };
  await fillTo(491, 500 * MB);
  await admin.think("t", "The write that reaches the reserve");
  await expectFull();
  await admin.remove("/tokens/leaver");
  await expectFull();
  await admin.post("/redactions", { index: record.log_index, reason: "A leak" });
  await expectFull();
  expect([(await leaver.send("GET", "/ping")).status, (await admin.records())[0].content]).toEqual([401, null]);

  await fillTo(400, 500 * MB);
  for (const [path, body] of others) await admin.post(path, body);
  expect(await admin.verify()).toMatchObject({ valid: true });
});

it("warns at the free plan's 80% and at the paid plan's, when it was not told which it is on", async () => {
  const { admin, fillTo, announced } = await start();
  await fillTo(400);
  const free = expect.stringMatching(/80% of the free plan's 500 MB/);
  expect(await announced()).toEqual([free]);
  await fillTo(8000);
  expect(await announced()).toEqual([free, "Cairn's database is 80% full."]);
  expect((await admin.get("/status")).database).toMatchObject({ limit_bytes: 10_000 * MB, percent_full: 80 });
});

import { beforeAll, expect, it } from "vitest";
import { times } from "../../support/client.ts";
import { sessionRoot } from "../../support/reference.ts";
import { ERRORS } from "../../support/strict-platform/limits.ts";
import { startStrict } from "../../support/strict-platform/server.ts";

let server;
let admin;
let seeded = 0;

beforeAll(async () => {
  server = await startStrict();
  ({ admin } = server);
  await admin.task("t");
  await server.query("DROP TRIGGER thought_records_need_entry");
});

/** A seal reads only the records' rows, so these have no entries, and stand below the ledger. Gives their root. */
async function startLongSession(session_id, count) {
  await admin.post("/sessions", { session_id, intent: "i" });
  seeded += count;
  await server.query(`WITH RECURSIVE each(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM each WHERE n + 1 < ${count})
    INSERT INTO thought_records (log_index, id, type, task_id, agent_id, actor, session_id, timestamp, prev_hash, hash)
    SELECT n - ${seeded}, n - ${seeded}, 'plan', '', '', '', '${session_id}', '', '', printf('%064x', n) FROM each`);
  return sessionRoot(times(count, (n) => ({ hash: n.toString(16).padStart(64, "0") })));
}

it("seals a session whose pages outnumber the calls that are left to one invocation", async () => {
  const root = await startLongSession("huge", 140_000);
  await server.impose({ callsAnInvocation: 9, rowsACall: 70_000 });
  expect(await admin.post("/sessions/huge/finalize")).toMatchObject({ root, record_count: 140_000 });
  expect((await server.impose({})).refusals).toEqual([]);

  expect(await admin.refused("POST", "/sessions/huge/finalize")).toMatchObject({ code: "ERR_ALREADY_FINALIZED" });
  expect((await server.impose({})).calls.log).toBeLessThan(3);
});

it("has the cron finish a long session's seal that was cut off", async () => {
  const root = await startLongSession("cut", 20_001);
  await admin.post("/sessions", { intent: "i", idempotency_key: "spent" });
  const misuse = await admin.refused("POST", "/sessions/cut/finalize", { idempotency_key: "spent" });
  expect(misuse.code).toBe("ERR_IDEMPOTENCY_CONFLICT");
  expect(await server.query("SELECT closed_at FROM sessions WHERE id = 'cut'")).toEqual([{ closed_at: null }]);

  await server.impose({
    fault: { message: ERRORS.internal, when: "before", sql: "hash FROM thought_records", times: 1 },
  });
  expect(await admin.refused("POST", "/sessions/cut/finalize")).toMatchObject({ code: "ERR_UNAVAILABLE" });
  await server.query("UPDATE sessions SET closed_at = '2020' || substr(closed_at, 5) WHERE id = 'cut'");
  await server.cron();
  expect(await admin.get("/sessions/cut/root")).toMatchObject({ root, record_count: 20_001 });
});

it("verifies both seals in one step, and finds a record changed on a late page", async () => {
  await server.query("DROP TRIGGER thought_records_no_update");
  await server.query("UPDATE thought_records SET hash = printf('%064x', 0) WHERE log_index = -1");
  const messages = (await admin.verify()).problems.map(({ message }) => message);
  expect(messages.filter((message) => message.includes("seal"))).toEqual([
    "The seal of session huge does not match its records.",
  ]);
});

// What may go wrong when the writes of several tasks share one commit.
import { createScheduledController, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import worker from "../../src/worker.ts";
import { expectOneChain, inParallel, times } from "../support/client.ts";
import {
  admin,
  BASE,
  fetchWorker,
  holdCommit,
  interceptD1,
  isCommit,
  ledgerSize,
  loggedEvents,
  query,
  taskObject,
  tasksOfOneWriter,
  useSettings,
  useSettingsIn,
  verifyExport,
} from "../support/workerd.ts";

const [FIRST, ...TASKS] = tasksOfOneWriter(7);
const [A, B, C, D, E, F] = TASKS;
const writer = () => taskObject(FIRST);
const think = (id, fields) => () =>
  admin.send("POST", `/tasks/${id}/thoughts`, { type: "plan", content: "c", ...fields });
const patch = (id, fields) => () => admin.send("PATCH", `/tasks/${id}`, fields);
const outcomes = (replies) => replies.map(({ status, body }) => body.code ?? status);

beforeEach(async () => {
  for (const id of [FIRST, ...TASKS]) await admin.task(id);
});

/** Lines the writes up behind a held commit, in order, so that they form one batch. `around` sees the later commits. */
async function inOneBatch(writes, around = (run) => run()) {
  const hold = holdCommit();
  let commits = 0;
  const DB = interceptD1((run, sql, statements) => {
    if (!isCommit(sql)) return run();
    return ++commits === 1 ? hold.DB.batch(statements) : around(run, commits - 1);
  });
  await useSettingsIn(writer(), { DB });
  const held = admin.think(FIRST);
  await hold.reached();
  const replies = [];
  for (const write of writes) await hold.queued(writer(), replies.push(write()));
  hold.release();
  await held;
  return { replies: await Promise.all(replies), commits: commits - 1 };
}

async function expectSound() {
  expect(await admin.verify()).toMatchObject({ valid: true });
  expect((await verifyExport()).size).toBe(await ledgerSize());
}

describe("a shared commit", () => {
  it("holds the thoughts and commands of several tasks, in order of arrival", async () => {
    const keyed = { idempotency_key: "k" };
    const { replies, commits } = await inOneBatch([
      think(A),
      patch(B, { status: "PLAN" }),
      think(C, keyed),
      patch(D, { depends_on: [B] }),
      think(E),
    ]);
    expect([outcomes(replies), commits]).toEqual([[201, 200, 201, 200, 201], 1]);
    expect((await query("SELECT task_id FROM ledger WHERE idx >= 8")).map((row) => row.task_id)).toEqual([
      A,
      B,
      C,
      D,
      E,
    ]);
    expect([0, 2, 4].map((write) => replies[write].body.log_index)).toEqual([8, 10, 12]);
    expect((await think(C, keyed)()).body).toEqual(replies[2].body);
    await expectSound();
  });

  it("neither fails nor reorders the neighbours of a stale plan and a refused one", async () => {
    // Another instance moves B's chain on, so this one's head is stale.
    useSettings({ TASK_CHAIN: { getByName: () => env.TASK_CHAIN.getByName("another instance") } });
    await admin.think(B);
    useSettings({});
    const { replies } = await inOneBatch([
      think(A),
      think(B),
      patch(C, { status: "PLAN" }),
      think(D, { session_id: "nope" }),
      think(E),
      think(F),
    ]);
    expect(outcomes(replies)).toEqual([201, 201, 200, "ERR_SESSION_NOT_FOUND", 201, 201]);
    const order = (await query("SELECT task_id FROM ledger WHERE idx >= 9")).map((row) => row.task_id);
    expect(order).toEqual([A, C, E, F, B]);
    expectOneChain(await admin.records(`task_id=${B}`));
    await expectSound();
  });

  it("lets A wait for B, and then refuses B waiting for A", async () => {
    const { replies } = await inOneBatch([patch(A, { depends_on: [B] }), patch(B, { depends_on: [A] }), think(C)]);
    expect(outcomes(replies)).toEqual([200, "INVALID_PARAMS", 201]);
    expect(replies[1].body.message).toContain("cycle");
    await expectSound();
  });

  it("gives one key to the first of two tasks that use it", async () => {
    const { replies } = await inOneBatch([A, B].map((id) => think(id, { idempotency_key: "k" })));
    expect(outcomes(replies)).toEqual([201, "ERR_IDEMPOTENCY_CONFLICT"]);
  });

  it.each(["before", "after"])("stores each write once when its reply is lost %s it", async (when) => {
    const claim = () => admin.send("POST", "/claims", { id: D });
    const { replies } = await inOneBatch(
      [think(A), patch(B, { status: "PLAN" }), think(C), claim],
      async (run, nth) => {
        if (nth > 1) return run();
        if (when === "after") await run();
        throw new Error("D1_ERROR: Network connection lost.");
      },
    );
    expect([outcomes(replies), await ledgerSize()]).toEqual([[201, 200, 201, 200], 12]);
    expect(await admin.records(`task_id=${C}`)).toEqual([replies[2].body]);
    await admin.patch(`/tasks/${D}`, { status: "PLAN", claim_id: replies[3].body.claim.claim_id });
    await expectSound();
  });

  it("tells a stray constraint from a guard, logs it, and fails only its own write", async () => {
    await admin.think(A, "same");
    await query("CREATE UNIQUE INDEX stray ON thought_records (content)");
    const { replies } = await inOneBatch([
      think(FIRST, { content: "one" }),
      think(FIRST, { content: "same" }),
      think(B, { content: "same" }),
      think(C, { content: "two" }),
    ]);
    expect(outcomes(replies)).toEqual([201, "ERR_UNAVAILABLE", "ERR_UNAVAILABLE", 201]);
    const { message, retryable, request_id } = replies[2].body;
    expect([message, retryable]).toEqual([expect.stringContaining("a constraint of the database"), false]);
    expect(loggedEvents("storage_fault")).toContainEqual(
      expect.objectContaining({ request_id, cause: expect.stringContaining("thought_records.content") }),
    );
  });
});

describe("a writer", () => {
  it("answers a retryable 503 once a write has used up its tries, and logs the guard", async () => {
    // A stray row at the next index makes a trigger refuse every record.
    await query(`DROP TRIGGER thought_records_need_entry`);
    await query("INSERT INTO thought_records VALUES (7, 'x', 'plan', 'x', 'x', 'x', NULL, '', '', '', 'x')");
    let commits = 0;
    await useSettingsIn(writer(), { DB: interceptD1((run, sql) => run(isCommit(sql) && commits++)) });
    const { body } = await think(A)();
    expect([body, commits, await ledgerSize()]).toMatchObject([
      { status: 503, retryable: true, message: expect.stringContaining("kept getting in first") },
      8,
      7,
    ]);
    expect(loggedEvents("storage_fault")).toMatchObject([{ cause: expect.stringContaining("cannot be replaced") }]);
    expect((await patch(A, { status: "PLAN" })()).status).toBe(200);
  });

  it.each([
    ["a slow plan", (sql) => sql.startsWith("select"), patch(A, { status: "PLAN" })],
    [
      "a huge batch",
      isCommit,
      () =>
        admin.batch(
          A,
          times(20, () => "x".repeat(60_000)),
        ),
    ],
  ])("lets %s hold up only its own task", async (_name, matches, slowWrite) => {
    const hold = holdCommit(matches);
    await useSettingsIn(writer(), { DB: hold.DB });
    const slow = slowWrite();
    await hold.reached();
    const behind = think(A)();
    expect(outcomes([await think(B)(), await patch(C, { status: "PLAN" })()])).toEqual([201, 200]);
    expect(await ledgerSize()).toBe(9);
    hold.release();
    await slow;
    expect((await behind).body.log_index).toBe((await ledgerSize()) - 1);
  });

  it("shares its tasks with a second instance, as when CAIRN_WRITERS changes, and forks none", async () => {
    const replies = await inParallel(12, async (client) => {
      const own = [];
      for (let step = 0; step < 8; step++) {
        useSettings({ CAIRN_WRITERS: String(1 + ((client + step) % 3)) });
        const id = TASKS[(client + step) % 3];
        own.push(await (step % 4 ? think(id) : patch(id, { assignee: `${client}/${step}` }))());
      }
      return own;
    });
    const { 200: patched, 201: stored, 503: _shed, ...other } = Object.groupBy(replies.flat(), ({ status }) => status);
    expect([other, await ledgerSize()]).toEqual([{}, 7 + patched.length + stored.length]);
    for (const id of [A, B, C]) expectOneChain(await admin.records(`task_id=${id}`));
    await expectSound();
  });

  it("remembers no more than 2,000 heads", async () => {
    const size = await runInDurableObject(writer(), ({ heads }) => {
      for (let task = 0; task < 2100; task++) heads.set(`other-${task}`, { nextSeq: 1, tip: "" });
      return heads.heads.size;
    });
    expect([size, (await think(A)()).status]).toEqual([2000, 201]);
  });
});

describe("failures that no caller sees", () => {
  it("are logged by the cron, which goes on to its other chores", async () => {
    await query("ALTER TABLE sessions RENAME TO gone");
    await worker.scheduled(createScheduledController(), { ...env, CAIRN_LOCATION_HINT: "mars" });
    expect(loggedEvents("chore_failed").slice(0, 3)).toMatchObject([
      { chore: "begin_upkeep" },
      { chore: "finish_seals", code: "ERR_UNAVAILABLE" },
      { chore: "catch_up_log", cause: expect.stringContaining("CAIRN_LOCATION_HINT") },
    ]);
  });

  it.each([
    ["2025-11-25", { jsonrpc: "2.0", id: "private-text", result: {} }, {}],
    [
      "2026-07-28",
      {
        jsonrpc: "2.0",
        id: 1,
        method: "tools/list",
        params: {
          _meta: {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
          },
        },
      },
      { "Mcp-Method": "private-text" },
    ],
  ])("are logged by the MCP server of revision %s, without the request's text", async (revision, message, headers) => {
    const response = await fetchWorker(`${BASE}/mcp`, {
      method: "POST",
      headers: { Authorization: `Bearer ${admin.token}`, "MCP-Protocol-Version": revision, ...headers },
      body: JSON.stringify(message),
    });
    const events = loggedEvents("mcp_error");
    expect(events).toMatchObject([{ request_id: response.headers.get("X-Request-Id") }]);
    expect(JSON.stringify(events)).not.toContain("private-text");
  });
});

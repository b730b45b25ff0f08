// Each object is kept busy for several times the calls that one invocation may make. The limit is lowered to keep that quick.
import { afterEach, beforeAll, describe, expect, it } from "vitest";
import { expectOneChain, inParallel, sleep, times } from "../../support/client.ts";
import { ERRORS } from "../../support/strict-platform/limits.ts";
import { noticeReceiver } from "../../support/strict-platform/receiver.ts";
import { startStrict } from "../../support/strict-platform/server.ts";

const LIMIT = 25;
const { notices, env, overrides } = noticeReceiver();

let server;
let admin;

beforeAll(async () => {
  server = await startStrict({ env: { ...env, CAIRN_WRITERS: "1", CAIRN_QUERY_BUDGET: "12" }, overrides });
  ({ admin } = server);
  await inParallel(8, (task) => admin.task(`t${task}`, { project_id: "busy" }));
});

afterEach(() => server.impose({}));

/** D1 is slow enough that a job is always waiting when the last one ends. */
async function expectToOutlast(object, work, callMs = 15) {
  await server.impose({ callsAnInvocation: LIMIT, callMs });
  await work();
  const { calls, refusals } = await server.impose({});
  expect(refusals).toEqual([]);
  expect(calls[object]).toBeGreaterThan(2 * LIMIT);
}

const inLoops = (agents, turns, work) =>
  inParallel(agents, async (agent) => {
    for (let turn = 0; turn < turns; turn++) await work(agent, turn);
  });

describe("past the calls of one invocation", () => {
  it("a writer goes on with many tasks", () =>
    expectToOutlast("writer", () => inLoops(8, 40, (agent) => admin.think(`t${agent}`))));

  it("a writer goes on with one task", async () => {
    await expectToOutlast("writer", () =>
      inLoops(4, 10, (agent, turn) => admin.patch("/tasks/t0", { title: `${agent} ${turn}` })),
    );
    expectOneChain(await admin.records("task_id=t0"));
  });

  it("the dispatcher goes on", () =>
    expectToOutlast("writer", () => inLoops(8, 40, () => admin.post("/claims", { project_id: "empty" }))));

  it("the log goes on", () => expectToOutlast("log", () => inLoops(8, 40, () => admin.get("/log/checkpoint"))));

  it("the search index goes on", () =>
    expectToOutlast("search", () => inLoops(4, 15, () => admin.get("/search?query=thought")), 5));

  it("the waiting room goes on, and wakes a call that sat through it all", async () => {
    const wish = { project_id: "later", wait_seconds: 25 };
    await expectToOutlast("room", async () => {
      const patient = admin.post("/claims", wish);
      await inParallel(60, async (agent) => {
        await sleep(agent * 120);
        await admin.post("/claims", { project_id: "empty", wait_seconds: 1 });
      });
      await admin.task("later", { project_id: "later" });
      expect(await patient).toMatchObject({ task: { id: "later" } });
    });
  });

  it("the notifier sends every notice", async () => {
    const ids = times(20, (task) => `asks${task}`);
    for (const id of ids) await admin.task(id);
    await expectToOutlast(
      "notifier",
      async () => {
        await Promise.all(
          ids.map((id, position) =>
            sleep(position * 20).then(() => admin.post(`/tasks/${id}/comments`, { text: "?", question: true })),
          ),
        );
        await expect.poll(() => notices.length, { timeout: 40_000 }).toBe(ids.length);
      },
      0,
    );
    expect(notices.map(({ task_id }) => task_id).sort()).toEqual(ids.sort());
  });
});

it("a writer makes more than the real 1,000 calls without a pause", async () => {
  await server.impose({ callMs: 1 });
  await inLoops(4, 130, (agent, turn) => admin.patch("/tasks/t1", { title: `${agent} ${turn}` }));
  const { calls, refusals } = await server.impose({});
  expect([calls.writer > 1000, refusals]).toEqual([true, []]);
});

it("a crowd that overflows D1's queue is told to retry, and each of its writes is stored once", async () => {
  await admin.task("crowded");
  const insist = async (path, body) => {
    for (;;) {
      const reply = await admin.send("POST", path, body);
      if (reply.status < 300) return reply.body;
      expect([reply.status, reply.body.retryable]).toEqual([503, true]);
      await sleep(100 + Math.random() * 400);
    }
  };
  await server.impose({ callMs: 10, queuedCalls: 5 });
  const records = await inParallel(40, async (agent) => {
    const { session_id } = await insist("/sessions", { intent: "i", idempotency_key: `start ${agent}` });
    return insist("/tasks/crowded/thoughts", {
      type: "plan",
      content: "c",
      session_id,
      idempotency_key: `think ${agent}`,
    });
  });
  expect((await server.impose({})).refusals).toContain(`worker: ${ERRORS.queueFull}`);
  expect(await admin.records("task_id=crowded")).toEqual(
    records.sort((left, right) => left.log_index - right.log_index),
  );
  expect((await admin.get("/sessions")).sessions).toHaveLength(40);
  let verdict = await admin.verify();
  while (verdict.next_cursor) verdict = await admin.get(`/verify?cursor=${verdict.next_cursor}`);
  expect(verdict).toMatchObject({ valid: true });
});

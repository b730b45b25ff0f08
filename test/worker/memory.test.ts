// Large bodies and pages take turns, so that one isolate's 128 MB is enough.
import { afterEach, expect, it, vi } from "vitest";
import { reserveMemory } from "../../src/core/platform/memory.ts";
import { inParallel, sleep, times } from "../support/client.ts";
import { admin, BASE, fetchWorker, interceptD1, ledgerSize, useSettings } from "../support/workerd.ts";

const ALL = 16_000_000;
const TEXT = "x".repeat(60_000);
const records = times(10, () => ({ type: "plan", content: TEXT }));
const largeWrite = (task = "t") => admin.send("POST", `/tasks/${task}/thoughts/batch`, { records });

afterEach(() => vi.restoreAllMocks());

function skipAhead(ms) {
  const now = Date.now.bind(Date);
  vi.spyOn(Date, "now").mockImplementation(() => now() + ms);
}

it("makes large bodies and pages wait, and lets small ones pass", async () => {
  await admin.task("t");
  await largeWrite();
  const share = await reserveMemory(ALL);
  const answered = [];
  const large = [largeWrite(), admin.send("GET", "/thoughts")].map(async (reply) => answered.push(await reply));
  await admin.think("t", TEXT);
  expect((await admin.get("/thoughts?limit=5")).records).toHaveLength(5);
  await sleep(100);
  expect(answered).toEqual([]);
  share.release();
  await Promise.all(large);
  expect(answered.map(({ body }) => body.records?.length >= 10)).toEqual([true, true]);
});

it("makes the large pages of an export and a verification wait", async () => {
  await admin.task("t");
  await largeWrite();
  await admin.get("/log/checkpoint");
  const share = await reserveMemory(ALL);
  const statuses = [];
  const reads = ["/export", "/verify", "/verify?task_id=t"].map(async (path) => {
    statuses.push((await admin.send("GET", path)).status);
  });
  await sleep(1000);
  const early = [...statuses];
  share.release();
  await Promise.all(reads);
  expect([early, statuses]).toEqual([[], [200, 200, 200]]);
});

it("gives memory back after a refusal", async () => {
  expect(await inParallel(5, async () => (await largeWrite("none")).status)).toEqual(times(5, () => 404));
  expect((await admin.send("POST", "/tasks", `${" ".repeat(100_000)}{`)).status).toBe(400);
  (await reserveMemory(ALL)).release();
});

it("takes memory back from a large body that stalls, and lets a small one pause", async () => {
  const realTimeout = setTimeout;
  vi.spyOn(globalThis, "setTimeout").mockImplementation((work, ms) => realTimeout(work, ms === 10_000 ? 20 : ms));
  const sendWithPause = (padding, pause) => {
    const body = ReadableStream.from(
      (async function* () {
        yield new TextEncoder().encode(`{"title": "T"${" ".repeat(padding)}`);
        await pause();
        yield new TextEncoder().encode("}");
      })(),
    );
    const headers = { Authorization: `Bearer ${admin.token}` };
    return fetchWorker(`${BASE}/v1/tasks`, { method: "POST", body, headers });
  };
  const answered = Promise.withResolvers();
  const stalled = await sendWithPause(100_000, () => answered.promise);
  answered.resolve();
  expect(await stalled.json()).toMatchObject({ status: 503, retryable: true });
  (await reserveMemory(ALL)).release();
  expect([(await sendWithPause(100, () => sleep(300))).status, await ledgerSize()]).toEqual([201, 1]);
});

it("refuses one that has waited too long, and takes back a share that was never returned", async () => {
  await admin.task("t");
  const share = await reserveMemory(ALL);
  const waiting = largeWrite();
  await admin.get("/tasks/t");
  await sleep(100);
  skipAhead(21_000);
  expect([(await waiting).body, await ledgerSize()]).toMatchObject([{ status: 503, retryable: true }, 1]);
  vi.restoreAllMocks();
  skipAhead(share.lapsesAt - Date.now() + 1);
  (await reserveMemory(ALL)).release();
});

it("cuts a page at 4 MB, and reads at most four such pages at once", async () => {
  await admin.task("t");
  for (const _half of [1, 2]) await admin.batch("t", Array(35).fill(TEXT));
  let [reading, most] = [0, 0];
  const DB = interceptD1(async (run, _sql, statements) => {
    if (!statements.some(({ values }) => values?.includes(4_000_000))) return run();
    most = Math.max(most, ++reading);
    // Long enough for the others to come, if nothing stops them.
    await sleep(200);
    return run().finally(() => reading--);
  });
  useSettings({ DB });
  const pages = await inParallel(6, () => admin.get("/thoughts?limit=500"));
  expect(pages.map((page) => [page.records.length, page.next_cursor])).toEqual(times(6, () => [66, "c66"]));
  expect(most).toBeOneOf([1, 2, 3, 4]);
});

it("refuses a body of countless small objects before it is parsed", async () => {
  const refusal = await admin.refused("POST", "/tasks", `{"labels": [${"{},".repeat(100_000)}{}]}`);
  expect(refusal).toMatchObject({ status: 413, message: expect.stringContaining("100000 objects") });
});

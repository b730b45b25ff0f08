import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { COMMIT, costOf, expectValid, OTHER_COMMIT, useEverywhere, useNewKey } from "../support/fleet.ts";
import { partOf, ran, readWhole, said, used } from "../support/transcripts.ts";
import { admin, interceptD1, isCommit, ledgerSize } from "../support/workerd.ts";

const PARTS = "/tasks/t/transcripts";
const RUN = `${PARTS}/run`;
const objectCount = async () => (await env.FILES.list()).objects.length;
let agent;

beforeEach(async () => {
  agent = await admin.as("agent");
  await agent.task("t");
});

describe("a transcript", () => {
  it("is the sum of its parts, in whatever order they come, and leaves the revision", async () => {
    const before = await agent.get("/tasks/t");
    const [first, last] = [
      [said("Do it", "prompt"), ran("ls")],
      [ran("false", { failed: true }), said("Done")],
    ];
    const priced = used({ cached_tokens: 200, cost_micros: 5000, cost_estimated: true });
    await agent.post(
      PARTS,
      partOf(3, last, { usage: [priced, used({ model: "free" })], commits: [OTHER_COMMIT, COMMIT] }),
    );
    await agent.post(PARTS, partOf(0, first, { usage: [priced], commits: [COMMIT] }));
    await agent.post(PARTS, partOf(0, [], { transcript_id: "another" }));

    const { transcripts } = await agent.get(PARTS);
    expect(transcripts).toMatchObject([
      {
        transcript_id: "run",
        actor: "agent",
        program: "claude",
        parts: 2,
        events: 4,
        missing_parts: [1, 2],
        commits: [COMMIT, OTHER_COMMIT],
      },
      { transcript_id: "another", parts: 1, events: 0, usage: [] },
    ]);
    expect(transcripts[0].usage).toEqual([
      {
        model: "m",
        input_tokens: 2000,
        output_tokens: 100,
        cached_tokens: 400,
        cost_micros: 10_000,
        cost_estimated: true,
      },
      { model: "free", input_tokens: 1000, output_tokens: 50, cached_tokens: 0 },
    ]);
    expect(await agent.get(RUN)).toEqual({
      events: [...first, ...last],
      gaps: [1, 2].map((part) => ({ part, cause: "missing", position: 2 })),
      next_cursor: null,
    });
    expect(await agent.get("/tasks/t")).toEqual({
      ...before,
      usage: {
        input_tokens: 3000,
        output_tokens: 150,
        cached_tokens: 400,
        cost_micros: 10_000,
        cost_estimated: true,
        cost_incomplete: true,
      },
    });
    const page = await agent.get(`${PARTS}?limit=1`);
    const pages = [page, await agent.get(`${PARTS}?cursor=${page.next_cursor}`)];
    expect(pages.map((each) => [each.transcripts.map(({ transcript_id }) => transcript_id), each.next_cursor])).toEqual(
      [
        [["another"], "another"],
        [["run"], null],
      ],
    );
    await expectValid();
  });

  it("is read in pages that drop and repeat nothing", async () => {
    const parts = [1200, 0, 3, 7].map((count, part) => times(count, (step) => ran(`${part}.${step}`)));
    for (const [part, events] of parts.entries()) await agent.post(PARTS, partOf(part * 2, events));
    const gaps = [
      [1, 1200],
      [3, 1200],
      [5, 1203],
    ].map(([part, position]) => ({ part, cause: "missing", position }));
    for (const query of ["", "limit=600", "limit=401"])
      expect(await readWhole(agent, RUN, query)).toEqual({ events: parts.flat(), gaps });
    expect(await agent.refused("GET", `${PARTS}/other`)).toMatchObject({ code: "ERR_NOT_FOUND" });
  });

  it("stores a part once, however it is repeated, and refuses other content under its number", async () => {
    const part = partOf(0, [ran("ls", { input: { b: 1, a: 2 } })], { usage: [used()] });
    const replies = await inParallel(8, () => agent.post(PARTS, part));
    const { log_index } = replies[0];
    expect(new Set(replies.map((reply) => reply.log_index)).size).toBe(1);
    const respelled = {
      ...part,
      part: "0",
      commits: null,
      events: [ran("ls", { input: { a: 2, b: 1 }, failed: null })],
    };
    const expectOnce = async (objects) => {
      const size = await ledgerSize();
      expect(await agent.post(PARTS, respelled)).toMatchObject({ log_index });
      for (const change of [{ events: [ran("rm")] }, { usage: [] }, { program: "codex" }])
        expect(await agent.refused("POST", PARTS, { ...part, ...change })).toMatchObject({ code: "ERR_CONFLICT" });
      expect([await ledgerSize(), await objectCount()]).toEqual([size, objects]);
    };
    await expectOnce(1);
    await admin.post("/redactions", { index: log_index, reason: "A secret" });
    await expectOnce(0);
    expect((await agent.get("/tasks/t")).usage.input_tokens).toBe(1000);
  });

  it("knows a repeat after the signing key has changed", async () => {
    const { log_index } = await agent.post(PARTS, partOf(0, [ran("ls")]));
    await admin.get("/log/checkpoint");
    await useNewKey("cairn.test/second");
    await admin.post("/log/restart");
    expect(await agent.post(PARTS, partOf(0, [ran("ls")]))).toMatchObject({ log_index });
    expect(await agent.refused("POST", PARTS, partOf(0, [ran("rm")]))).toMatchObject({ code: "ERR_CONFLICT" });
    expect(await objectCount()).toBe(1);
  });

  it("leaves no object when it is refused", async () => {
    await agent.post(PARTS, partOf(0, [said("Mine")]));
    await agent.task("gone");
    await admin.remove("/tasks/gone");
    const part = partOf(1, [said("More")]);
    for (const [client, path, change, code] of [
      [await admin.as("agent", "other"), PARTS, {}, "ERR_FORBIDDEN"],
      [await admin.as("auditor"), PARTS, { transcript_id: "own" }, "ERR_FORBIDDEN"],
      [await admin.as("agent", "outsider", ["p"]), PARTS, { transcript_id: "own" }, "ERR_NOT_FOUND"],
      [agent, "/tasks/gone/transcripts", {}, "ERR_NOT_FOUND"],
      [agent, "/tasks/none/transcripts", {}, "ERR_NOT_FOUND"],
      [agent, PARTS, { events: [said("x".repeat(1024 * 1024))] }, "ERR_TOO_LARGE"],
      [agent, PARTS, { commits: times(21, () => COMMIT) }, "INVALID_PARAMS"],
      [agent, PARTS, { usage: times(6, () => used()) }, "INVALID_PARAMS"],
      [agent, PARTS, { events: [{ ...said("x"), type: "dream" }] }, "INVALID_PARAMS"],
    ]) {
      expect(await client.refused("POST", path, { ...part, ...change })).toMatchObject({ code });
    }
    const DB = interceptD1((run, sql) =>
      isCommit(sql) ? Promise.reject(new Error("D1_ERROR: Exceeded maximum DB size.")) : run(),
    );
    await useEverywhere({ DB });
    expect(await agent.refused("POST", PARTS, part)).toMatchObject({ code: "ERR_UNAVAILABLE" });
    expect(await objectCount()).toBe(1);
  });

  it("takes whatever a tool printed, and text stays text", async () => {
    const odd = "\0\u001b[31m \u202e \ud83d";
    const events = [
      said(odd),
      ran("x", { input: { [odd]: [odd], ["__proto__"]: 1 }, output: odd }),
      ran("x", { input: '{"a": 1}' }),
    ];
    await agent.post(PARTS, partOf(0, events));
    const mended = JSON.stringify(events).replaceAll("\\ud83d", "\ufffd");
    expect((await agent.get(RUN)).events).toEqual(JSON.parse(mended));
    await expectValid();
  });

  it("shares its task's chain with thoughts and changes", async () => {
    await inParallel(30, (step) =>
      [
        () => agent.post(PARTS, partOf(step, [said("x")], { usage: [used()] })),
        () => agent.think("t"),
        () => agent.patch("/tasks/t", { title: `T${step}` }),
      ][step % 3](),
    );
    expect((await agent.get("/tasks/t")).usage.input_tokens).toBe(10_000);
    await expectValid();
  });

  it("costs two calls to D1 a part, and few rows however many there are", async () => {
    await agent.patch("/tasks/t", { commit: COMMIT });
    await inParallel(60, (part) => agent.post(PARTS, partOf(part, [], { transcript_id: `run${part % 2}` })));
    const { calls, rows } = await costOf(() =>
      admin.post(
        PARTS,
        partOf(
          0,
          times(1000, () => ran("ls")),
          { usage: [used()] },
        ),
      ),
    );
    expect([calls, rows < 30]).toEqual([2, true]);
    expect((await costOf(() => admin.get(RUN))).rows).toBeLessThan(10);
  });

  it("is off without a bucket, and all else works", async () => {
    await agent.post(PARTS, partOf(0, [said("x")]));
    await useEverywhere({ FILES: undefined });
    for (const call of [
      ["POST", PARTS, partOf(1, [])],
      ["GET", PARTS],
      ["GET", RUN],
    ])
      expect(await agent.refused(...call)).toMatchObject({ status: 501, code: "ERR_TRANSCRIPTS_OFF" });
    expect(await agent.get("/status")).toMatchObject({ transcripts: false });
    expect(await agent.verify("t")).toMatchObject({ valid: true, unchecked_transcript_parts: 1 });
    await expectValid();
  });
});

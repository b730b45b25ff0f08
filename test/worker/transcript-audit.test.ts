// Transcripts in verification, exports, proofs and redaction.
import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import { checkNextParts } from "../../src/core/audit/patrol-events.ts";
import { workspaceOf } from "../../src/core/platform/workspace.ts";
import worker from "../../src/worker.ts";
import { formatLines, inParallel, parseLines } from "../support/client.ts";
import { expectValid } from "../support/fleet.ts";
import { partOf, said, used } from "../support/transcripts.ts";
import { admin, BASE, fetchWorker, tamper, useSettings, verifyExport } from "../support/workerd.ts";

const PARTS = "/tasks/t/transcripts";
const runCron = () => worker.scheduled(createScheduledController(), env);
const health = async () => (await fetchWorker(`${BASE}/health`)).status;
const textAt = async (key) => (await env.FILES.get(key)).text();
const storedKeys = async () => (await env.FILES.list({ prefix: "transcripts/" })).objects.map(({ key }) => key);
let parts;

beforeEach(async () => {
  await admin.task("t");
  for (const part of [0, 1, 2]) await admin.post(PARTS, partOf(part, [said(`Secret ${part}`)], { usage: [used()] }));
  parts = (await admin.history("t"))
    .slice(1)
    .map(({ log_index, events_hash }) => ({ index: log_index, key: `transcripts/${events_hash}` }));
});

describe("a part's object", () => {
  it.each([
    ["edited", async (key) => env.FILES.put(key, (await textAt(key)).replace("Secret", "Public"))],
    ["swapped", async (key) => env.FILES.put(key, await textAt(parts[0].key))],
    ["garbled", (key) => env.FILES.put(key, new Uint8Array([255, 0]))],
    ["blown up", (key) => env.FILES.put(key, " ".repeat(3_000_000))],
    ["missing", (key) => env.FILES.delete(key)],
  ])("is damage at its entry when it is %s, until it is put back", async (_name, damage) => {
    const { index, key } = parts[1];
    const original = await textAt(key);
    await damage(key);
    expect(await admin.refused("GET", `${PARTS}/run`)).toMatchObject({
      code: "ERR_HISTORY_DAMAGED",
      first_bad_index: index,
    });
    await expect(verifyExport()).rejects.toMatchObject({ location: { index, task_id: "t" } });
    expect(await runCron().then(health)).toBe(503);
    // It reads no events, so it must not take the damage for repaired.
    expect([await admin.verify(), await health()]).toMatchObject([{ valid: true, unchecked_transcript_parts: 3 }, 503]);
    expect(await admin.verify("t")).toMatchObject({
      valid: false,
      first_bad_index: index,
      problems: [{ index, task_id: "t" }],
    });
    await env.FILES.put(key, original);
    expect(await runCron().then(health)).toBe(200);
    const { valid, unchecked_transcript_parts } = await admin.verify("t");
    expect([valid, unchecked_transcript_parts]).toEqual([true, undefined]);
  });

  it("is checked again by the cron long after it was new", async () => {
    await inParallel(9, (part) => admin.post(PARTS, partOf(part + 3, [])));
    await runCron();
    await env.FILES.delete(`transcripts/${(await admin.history("t")).at(-1).events_hash}`);
    const seen = [];
    for (let run = 0; run < 3; run++) seen.push(await runCron().then(health));
    expect(seen).toEqual([200, 200, 503]);
  });

  it("is not excused by a redaction or a restore that the log did not sign", async () => {
    const { log_index } = await admin.think("t");
    await env.FILES.delete(parts[1].key);
    for (const forged of [
      `'$.kind', 'redaction', '$.index', ${parts[1].index}`,
      "'$.kind', 'log.restarted', '$.events_absent_below', 99",
    ]) {
      await tamper(`UPDATE ledger SET entry = json_set(entry, ${forged}) WHERE idx = ${log_index}`);
      expect(await admin.refused("GET", `${PARTS}/run`)).toMatchObject({ first_bad_index: parts[1].index });
    }
  });

  it("is served only under the entry that the log signed", async () => {
    await tamper(
      `UPDATE ledger SET entry = json_set(entry, '$.events_hash', '${parts[0].key.split("/")[1]}') WHERE idx = ${parts[1].index}`,
    );
    expect(await admin.refused("GET", `${PARTS}/run`)).toMatchObject({ first_bad_index: parts[1].index });
  });
});

it("finds an edit of a task's usage", async () => {
  await tamper("UPDATE tasks SET usage = json_set(usage, '$.input_tokens', 1)");
  expect((await admin.verify()).problems).toMatchObject([{ message: expect.stringContaining("about usage") }]);
});

describe("a redaction", () => {
  it("of a part deletes its events, keeps its totals, and is no damage", async () => {
    await admin.post("/redactions", { index: parts[1].index, reason: "A key" });
    expect(await admin.get(`${PARTS}/run`)).toMatchObject({
      events: [{ text: "Secret 0" }, { text: "Secret 2" }],
      gaps: [{ part: 1, cause: "redacted", position: 1 }],
    });
    expect((await admin.get(PARTS)).transcripts).toMatchObject([
      { parts: 3, events: 3, usage: [{ input_tokens: 3000 }] },
    ]);
    expect(await storedKeys()).not.toContain(parts[1].key);
    expect([(await admin.verify("t")).valid, await runCron().then(health)]).toEqual([true, 200]);
    await expectValid();
  });

  it("deletes no other part's events, whatever edited rows say", async () => {
    const { log_index } = await admin.think("t");
    await admin.post("/redactions", { index: parts[1].index, reason: "A key" });
    await tamper(
      `UPDATE ledger SET entry = json_set(entry, '$.events_hash', '${parts[0].key.split("/")[1]}') WHERE idx = ${parts[1].index}`,
    );
    await tamper(
      `UPDATE ledger SET entry = json_set(entry, '$.kind', 'redaction', '$.index', ${parts[2].index}) WHERE idx = ${log_index}`,
    );
    await admin.post("/redactions", { index: parts[1].index, reason: "A key" }).catch(() => undefined);
    await checkNextParts(workspaceOf(env));
    expect((await storedKeys()).sort()).toEqual([parts[0].key, parts[2].key].sort());
  });

  it("takes a whole transcript in one call, and no other", async () => {
    await admin.post(PARTS, partOf(0, [said("Kept")], { transcript_id: "other" }));
    await admin.post("/redactions", { index: parts[0].index, reason: "A key" });
    const whole = { index: parts[2].index, reason: "More keys", whole_transcript: true };
    expect(await admin.post("/redactions", whole)).toEqual(await admin.post("/redactions", whole));
    expect([(await storedKeys()).length, /Secret/.test(await admin.get("/export"))]).toEqual([1, false]);
    await admin.think("t");
    await expectValid();
    expect(await admin.refused("POST", "/redactions", { ...whole, index: 0 })).toMatchObject({
      code: "INVALID_PARAMS",
    });
  });

  it("that could not delete its object hides it at once, and the cron finishes it", async () => {
    useSettings({
      FILES: { delete: () => Promise.reject(new Error("delete: We encountered an internal error. (10001)")) },
    });
    expect(await admin.refused("POST", "/redactions", { index: parts[1].index, reason: "A key" })).toMatchObject({
      code: "ERR_UNAVAILABLE",
    });
    useSettings({});
    expect(JSON.stringify([await admin.get(`${PARTS}/run`), await admin.get("/export")])).not.toContain("Secret 1");
    await runCron();
    expect(await storedKeys()).not.toContain(parts[1].key);
  });
});

describe("an export", () => {
  it("carries the events, and its verifier catches any change to them", async () => {
    const lines = parseLines(await admin.get("/export"));
    expect(lines[2].transcript_events).toEqual([said("Secret 0")]);
    expect(await verifyExport()).not.toHaveProperty("unchecked_transcript_parts");
    for (const [position, change] of [
      [2, { transcript_events: [said("Public")] }],
      [2, { transcript_events: null }],
      [2, { transcript_salt: "other" }],
      [1, { transcript_events: [] }],
    ]) {
      const edited = formatLines(lines.with(position, { ...lines[position], ...change }));
      await expect(verifyExport(edited)).rejects.toMatchObject({ location: { index: position - 1 } });
    }
  });

  it("can leave them out, and then its verdict says so", async () => {
    const text = await admin.get("/export?transcripts=false");
    expect([text.includes("Secret"), await verifyExport(text)]).toMatchObject([
      false,
      { unchecked_transcript_parts: 3 },
    ]);
  });

  it("and a verification go on where their budget ends among the parts", async () => {
    await inParallel(45, (part) => admin.post(PARTS, partOf(part + 3, [said("x")])));
    const whole = parseLines(await admin.get("/export"));
    useSettings({ CAIRN_QUERY_BUDGET: 20 });
    const lines = [];
    for (let from = 0; from !== undefined; ) {
      lines.push(...parseLines(await admin.get(`/export?from=${from}`)));
      from = lines.at(-1).error && lines.pop().error.next_from;
    }
    expect(lines).toEqual(whole);
    const steps = [await admin.verify("t")];
    while (steps.at(-1).next_cursor) steps.push(await admin.get(`/verify?cursor=${steps.at(-1).next_cursor}`));
    expect([steps.length > 2, steps.at(-1).valid, steps.at(-1).unchecked_transcript_parts]).toEqual([
      true,
      true,
      undefined,
    ]);
  });
});

import { createScheduledController, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { Inspection } from "../../src/core/model/inspection.ts";
import { decodeHashes, openCheckpoint } from "../../src/core/proof/checkpoint.ts";
import { checkConsistency } from "../../src/core/proof/merkle.ts";
import { parseVerifier } from "../../src/core/proof/note.ts";
import { verifyProof } from "../../src/core/proof/verify-proof.ts";
import worker from "../../src/worker.ts";
import { parseLines, sleep, times } from "../support/client.ts";
import { canonical, merkleRoot } from "../support/reference.ts";
import { admin, connectMcp, logObject, taskObject, useSettingsIn } from "../support/workerd.ts";

const verifier = async () => parseVerifier((await admin.get("/log/key")).trim());
const checkpoint = async () => openCheckpoint(await admin.get("/log/checkpoint"), await verifier());
const signedSize = () => runInDurableObject(logObject(), (_log, state) => state.storage.kv.get("state")?.size);

describe("the log", () => {
  it("signs the RFC 6962 root of the entries, and proves each checkpoint consistent with the last", async () => {
    const heads = [];
    expect(await checkpoint()).toMatchObject({ origin: "cairn.test/log", size: 0 });
    await admin.task("t");
    for (const count of [1, 61, 1, 1, 500, 500, 500, 500, 500, 3]) {
      await admin.batch("t", times(count, String));
      if (count < 500) heads.push(await checkpoint());
    }
    const entries = parseLines(await admin.get("/export"))
      .slice(1, -1)
      .map(({ entry }) => canonical(entry));
    for (const head of heads) {
      expect(Buffer.from(head.root)).toEqual(merkleRoot(entries.slice(0, head.size)));
      const { proof } = await admin.get(`/log/consistency?from=${head.size}&to=${entries.length}`);
      expect(await checkConsistency(head, heads.at(-1), decodeHashes(proof))).toBe(true);
    }
    for (const range of ["from=0&to=1", "from=3&to=2", "from=1&to=99999"]) {
      expect(await admin.refused("GET", `/log/consistency?${range}`)).toMatchObject({ code: "INVALID_PARAMS" });
    }
  });

  it("catches up by itself after a write, and after one that did not wake it", async () => {
    // Another isolate's wake-up sets the alarm, which then fires between this isolate's two writes.
    await logObject().wake();
    await sleep(700);
    await admin.task("t");
    await sleep(700);
    await admin.think("t");
    await expect.poll(signedSize, { timeout: 20_000 }).toBe(2);
    expect(await admin.get("/status")).toMatchObject({ status: "ok", log: { size: 2, lag: 0 } });
  });

  it("is caught up by the cron when no wake-up came", async () => {
    await useSettingsIn(taskObject("t"), {
      LOG: { getByName: () => ({ wake: async () => {}, permit: () => logObject().permit() }) },
    });
    await admin.task("t");
    await worker.scheduled(createScheduledController(), env);
    expect(await signedSize()).toBe(1);
    await admin.batch("t", ["a", "b"]);
    expect((await admin.get("/status")).log).toMatchObject({ size: 3, lag: 2 });
  });

  it("proves a record, then its seal, then its redaction", async () => {
    const mcp = await connectMcp();
    await admin.task("t");
    await admin.post("/sessions", { session_id: "s", intent: "i" });
    const [, record] = await admin.batch("t", ["a", "b", "c"], { session_id: "s" });
    const prove = () => mcp.call("merkle_proof", { record_id: record.id });
    const check = async (proof) => verifyProof(proof, await verifier(), new Inspection());
    expect(await check(await prove())).toMatchObject({ record_id: record.id, index: record.log_index, sealed: false });

    await admin.post("/sessions/s/finalize");
    const proof = await prove();
    expect(await check(proof)).toMatchObject({ sealed: true, redacted: false });
    for (const forgery of [
      { content: "x" },
      { content: null },
      { index: 2 },
      { entry: { ...proof.record.entry, actor: "x" } },
      { inclusion: [] },
    ]) {
      await expect(check({ ...proof, record: { ...proof.record, ...forgery } })).rejects.toMatchObject({
        name: "DamageFound",
      });
    }
    await admin.post("/redactions", { index: record.log_index, reason: "leak" });
    expect(await check(await prove())).toMatchObject({ sealed: true, redacted: true });
    expect(await mcp.refused("merkle_proof", { record_id: "nope" })).toMatchObject({ code: "ERR_NOT_FOUND" });
  });
});

import { describe, expect, it } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { COMMIT, ci, expectValid, useEverywhere, useNewKey, useSigningKey } from "../support/fleet.ts";
import { admin, BASE, fetchWorker, ledgerSize, query, tamper } from "../support/workerd.ts";

const health = async () => (await fetchWorker(`${BASE}/health`)).status;
const WRITES = [
  ["POST", "/tasks/t/thoughts", { type: "plan", content: "c" }],
  ["POST", "/tasks", { title: "t" }],
  ["POST", "/sessions", { intent: "i" }],
  ["PATCH", "/tasks/t", { status: "INIT", idempotency_key: "changes nothing" }],
];

describe("a write that the log could not sign", () => {
  it.each([true, false])(
    "is refused under another key (permit in place: %s), and the right key finds all well",
    async (hasPermit) => {
      await admin.as("agent");
      await admin.task("t");
      if (!hasPermit) await query("DELETE FROM write_permit");
      await useNewKey("cairn.test/log");
      for (const write of [...WRITES, ["DELETE", "/tokens/agent"]]) {
        expect(await admin.refused(...write)).toMatchObject({
          status: 503,
          message: expect.stringContaining("not the key of this log"),
        });
      }
      expect([await ledgerSize(), await health()]).toEqual([2, 503]);
      await useSigningKey();
      await admin.think("t");
      await expectValid();
    },
  );

  it("is refused under the old key while a restart is half done, even if it is a revocation", async () => {
    await admin.as("agent");
    const next = { CAIRN_SIGNING_KEY: (await generateKey("cairn.test/next")).signingKey };
    const restart = ["POST", "/log/restart", { idempotency_key: "k" }];
    await useEverywhere(next);
    expect(await admin.refused(...restart)).toMatchObject({ status: 503 });
    await useEverywhere({});
    expect(await admin.refused("DELETE", "/tokens/agent")).toMatchObject({ status: 503 });
    await useSigningKey(next.CAIRN_SIGNING_KEY);
    expect((await admin.send(...restart)).status).toBeLessThan(300);
    await admin.remove("/tokens/agent");
    expect(await health()).toBe(200);
  });

  it("is refused during a known divergence, but for a revocation, and is taken again after the repair", async () => {
    await admin.as("agent");
    await admin.task("t");
    await admin.think("t");
    const rename = (from, to) => tamper(`UPDATE ledger SET entry = replace(entry, '${from}', '${to}') WHERE idx = 2`);
    await rename("admin", "mallory");
    expect(await health()).toBe(503);
    for (const write of WRITES)
      expect(await admin.refused(...write)).toMatchObject({ status: 503, code: "ERR_LOG_DIVERGED" });
    expect(
      await ci.gitlab({ object_kind: "pipeline", object_attributes: { id: 1, sha: COMMIT, status: "success" } }),
    ).toMatchObject({ http: 503 });
    await admin.remove("/tokens/agent");
    await rename("mallory", "admin");
    expect((await admin.think("t")).log_index).toBe(4);
    await expectValid();
  });

  it("that took the index of a lost entry is not blamed for it", async () => {
    await admin.task("old");
    await admin.task("new");
    await admin.batch("old", ["a", "b", "c"]);
    await tamper("DELETE FROM thought_records WHERE log_index >= 3; DELETE FROM ledger WHERE idx >= 3");
    await admin.batch("new", ["x", "y"]);
    const { valid, broken_count, problems, by_task } = await admin.verify();
    expect([valid, broken_count, by_task]).toMatchObject([
      false,
      0,
      [
        { task_id: "old", valid: false },
        { task_id: "new", valid: true },
      ],
    ]);
    expect(problems.map(({ message }) => message).join()).toMatch(
      /signed entries were lost.*Signed entries were lost or moved: 2 from index 3 to 4/s,
    );
  });
});

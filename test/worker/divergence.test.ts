import { describe, expect, it } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { parseLines } from "../support/client.ts";
import { useNewKey, useSigningKey } from "../support/fleet.ts";
import { admin, BASE, fetchWorker, tamper, useSettings, verifyExport } from "../support/workerd.ts";

const ROLL_BACK = "DELETE FROM thought_records WHERE log_index >= 2; DELETE FROM ledger WHERE idx >= 2";

describe("divergence", () => {
  async function seed() {
    await admin.task("t");
    return admin.batch("t", ["a", "b", "c"]);
  }

  it("keeps the last checkpoint after a rollback, even when D1 grows past it again", async () => {
    const [first] = await seed();
    const signed = await admin.get("/log/checkpoint");
    await tamper(ROLL_BACK);
    await admin.batch("t", ["x", "y", "z"]);
    expect(await admin.get("/log/checkpoint")).toBe(signed);
    for (const path of ["/export", `/thoughts/${first.id}/proof`, "/status"]) {
      expect(await admin.refused("GET", path)).toMatchObject({ code: "ERR_LOG_DIVERGED", first_bad_index: 2 });
    }
    expect((await fetchWorker(`${BASE}/health`)).status).toBe(503);
    expect(await admin.verify()).toMatchObject({ valid: false, first_bad_index: 2 });
  });

  it.each([
    ["an export", () => "/export"],
    ["a proof", ({ id }) => `/thoughts/${id}/proof`],
  ])("is found by %s, and ends when the entry is put back", async (_name, path) => {
    const [first] = await seed();
    const rename = (from, to) => tamper(`UPDATE ledger SET entry = replace(entry, '${from}', '${to}') WHERE idx = 1`);
    await rename("admin", "mallory");
    for (const failing of [path(first), "/status"])
      expect(await admin.refused("GET", failing)).toMatchObject({ code: "ERR_LOG_DIVERGED", first_bad_index: 1 });
    await rename("mallory", "admin");
    expect(await admin.verify()).toMatchObject({ valid: true });
  });

  it("restarts under a new key, adopts what survived, and records the old checkpoint", async () => {
    const agent = await admin.as("agent");
    await seed();
    const [signed, oldKey] = [await admin.get("/log/checkpoint"), (await admin.get("/log/key")).trim()];
    await tamper(ROLL_BACK);
    expect((await admin.refused("POST", "/log/restart")).message).toContain("new key");

    const { signingKey, verifierKey } = await generateKey("cairn.test/second");
    useSettings({ CAIRN_SIGNING_KEY: signingKey });
    expect((await admin.refused("POST", "/log/restart", { idempotency_key: "k" })).message).toContain(
      "does not have the new key yet",
    );
    await useSigningKey(signingKey);
    expect(await admin.get("/log/checkpoint")).toBe(signed);
    expect(await admin.post("/log/restart", { idempotency_key: "k" })).toMatchObject({
      key: verifierKey,
      log_index: 2,
    });
    await agent.think("t", "A token from before still works");
    expect(await admin.verify()).toMatchObject({ valid: true, log_size: 4 });
    expect(await verifyExport()).toMatchObject({ origin: "cairn.test/second", size: 4 });
    expect(parseLines(await admin.get("/export"))[3].entry).toMatchObject({
      kind: "log.restarted",
      previous_checkpoint: signed,
      previous_key: oldKey,
    });

    expect(await admin.refused("POST", "/log/restart")).toMatchObject({ code: "ERR_INVALID_TRANSITION" });
    await useSigningKey();
    expect(await admin.refused("POST", "/log/restart")).toMatchObject({ code: "ERR_INVALID_TRANSITION" });
  });

  it("will not give up its tree for a ledger with a hole", async () => {
    await seed();
    const signed = await admin.get("/log/checkpoint");
    await tamper("DELETE FROM ledger WHERE idx = 1");
    await useNewKey("cairn.test/second");
    expect((await admin.refused("POST", "/log/restart")).message).toContain("hole before index 2");
    expect(await admin.get("/log/checkpoint")).toBe(signed);
  });
});

import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { webhookClient } from "../support/webhooks.ts";
import {
  admin,
  BASE,
  fetchWorker,
  holdCommit,
  query,
  tamper,
  taskObject,
  useSettings,
  verifyExport,
} from "../support/workerd.ts";

describe("redaction", () => {
  const SECRET = "sk-live-123";

  it("leaves no copy of the text anywhere, and history still verifies", async () => {
    const commit = "a".repeat(40);
    await admin.task("t", { title: `Use ${SECRET}`, description: SECRET, idempotency_key: "k1" });
    await admin.patch("/tasks/t", { description: `Still ${SECRET}`, commit });
    await admin.post("/sessions", { session_id: "s", intent: SECRET });
    await admin.think("t", SECRET, { session_id: "s", idempotency_key: "k2" });
    await webhookClient(fetchWorker, BASE, env).report({
      commit,
      status: "success",
      url: `https://ci.example/${SECRET}`,
    });
    await admin.post("/sessions/s/finalize");
    const careless = await admin.post("/redactions", { index: 0, reason: `It held ${SECRET}` });
    expect(await admin.get("/tasks/t")).toMatchObject({ title: "[redacted]", description: `Still ${SECRET}` });
    for (const index of [1, 2, 3, 4, careless.log_index]) {
      await admin.post("/redactions", { index, reason: "leak" });
      expect(await admin.verify()).toMatchObject({ valid: true });
    }

    const tables = await query("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*'");
    const everything = [
      await Promise.all(tables.map(({ name }) => query(`SELECT * FROM ${name}`))),
      await admin.think("t", SECRET, { session_id: "s", idempotency_key: "k2" }),
      await admin.patch("/tasks/t", { status: "PLAN" }),
      await runInDurableObject(taskObject("t"), ({ heads, queues }) => [...heads.heads, ...queues.queues]),
      await Promise.all(["/export", "/sessions", "/tasks/t/history", "/thoughts"].map((path) => admin.get(path))),
    ];
    expect(JSON.stringify(everything)).not.toContain(SECRET);
    expect(await admin.get("/tasks/t")).toMatchObject({
      title: "[redacted]",
      description: "[redacted]",
      ci: { status: "success" },
    });
    expect(await admin.verify("t")).toMatchObject({ valid: true, redacted_count: 1 });
    expect(await verifyExport()).toMatchObject({ redacted_count: 1, seal_count: 1 });
  });

  it("works on a deleted task, once, and only where there is text", async () => {
    await admin.task("t");
    await admin.remove("/tasks/t");
    const first = await admin.post("/redactions", { index: 0, reason: "leak" });
    expect(await admin.post("/redactions", { index: 0, reason: "again" })).toEqual(first);
    expect(await admin.refused("POST", "/redactions", { index: 1, reason: "r" })).toMatchObject({
      code: "INVALID_PARAMS",
    });
    expect(await admin.refused("POST", "/redactions", { index: 9, reason: "r" })).toMatchObject({
      code: "ERR_NOT_FOUND",
    });
    expect(await admin.verify()).toMatchObject({ valid: true, log_size: 3 });
  });

  it("counts redacted text that came back as damage", async () => {
    await admin.task("t");
    await admin.think("t", SECRET);
    await admin.post("/redactions", { index: 1, reason: "leak" });
    await tamper(`UPDATE thought_records SET content = '${SECRET}'`);
    for (const task of ["t", undefined])
      expect(await admin.verify(task)).toMatchObject({ valid: false, first_bad_index: 1 });
  });

  it("makes an export run on to a redaction that came after its size was pinned", async () => {
    await admin.task("t");
    await admin.think("t", SECRET);
    const hold = holdCommit((sql) => sql.includes("redacted_by"));
    useSettings({ DB: hold.DB });
    const exporting = admin.get("/export");
    await hold.reached();
    await admin.post("/redactions", { index: 1, reason: "leak" });
    hold.release();
    expect(await verifyExport(await exporting)).toMatchObject({ size: 3, redacted_count: 1 });
  });
});

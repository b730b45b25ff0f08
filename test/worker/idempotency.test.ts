import { describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { admin, ledgerSize } from "../support/workerd.ts";

describe("idempotency", () => {
  it("makes one record of 20 parallel repeats", async () => {
    await admin.task("t");
    const replies = await inParallel(20, () => admin.think("t", "once", { idempotency_key: "k" }));
    expect(replies).toEqual(times(20, () => replies[0]));
    expect(await admin.records()).toEqual([replies[0]]);
  });

  it("answers the repeat of every kind of write as before, and changes nothing", async () => {
    const agent = await admin.as("agent");
    await Promise.all([admin.task("t"), admin.task("gone"), admin.task("other")]);
    const writes = [
      ["POST", "/tasks", { title: "Generated id" }],
      ["PATCH", "/tasks/t", { status: "PLAN" }],
      ["POST", "/claims", {}],
      ["POST", "/claims", { project_id: "empty" }],
      ["POST", "/tasks/other/approval", {}],
      ["POST", "/sessions", { intent: "Generated id" }],
      ["POST", "/sessions", { intent: "i", session_id: "s" }],
      [
        "POST",
        "/tasks/t/thoughts/batch",
        { records: times(3, () => ({ type: "plan", content: "c", session_id: "s" })) },
      ],
      ["POST", "/sessions/s/finalize"],
      ["POST", "/redactions", { index: 1, reason: "leak" }],
      ["DELETE", "/tasks/gone"],
      ["DELETE", "/tokens/agent"],
    ];
    await agent.think("t", "keys are per actor", { idempotency_key: "key-0" });
    for (const [position, [method, path, body]] of writes.entries()) {
      const first = await admin.send(method, path, body, { "Idempotency-Key": `key-${position}` });
      const size = await ledgerSize();
      const repeat = await admin.send(method, path, { ...body, idempotency_key: `key-${position}` });
      expect([first.status < 300, repeat.body, await ledgerSize()], path).toEqual([true, first.body, size]);
    }
  });

  it("keeps a repeat harmless when the first call changed nothing", async () => {
    await admin.task("t");
    await admin.patch("/tasks/t", { status: "INIT", idempotency_key: "k" });
    await admin.patch("/tasks/t", { status: "VERIFY" });
    expect(await admin.patch("/tasks/t", { status: "INIT", idempotency_key: "k" })).toMatchObject({ status: "VERIFY" });
  });

  it("refuses the same key with other input, before any effect", async () => {
    await Promise.all([admin.task("a"), admin.task("b"), admin.post("/sessions", { intent: "i", session_id: "s" })]);
    const thought = { type: "plan", content: "x", session_id: "s", idempotency_key: "k" };
    await admin.post("/tasks/a/thoughts", thought);
    for (const [path, body] of [
      ["/tasks/a/thoughts", { ...thought, content: "y" }],
      ["/tasks/b/thoughts", thought],
      ["/tasks", { title: "t", idempotency_key: "k" }],
      ["/sessions/s/finalize", { idempotency_key: "k" }],
    ]) {
      expect(await admin.refused("POST", path, body)).toMatchObject({ code: "ERR_IDEMPOTENCY_CONFLICT", status: 409 });
    }
    expect(await admin.think("b", "the session is still open", { session_id: "s" })).toMatchObject({ session_id: "s" });
  });

  it("omits the secret from a repeated token creation", async () => {
    const body = { name: "n", role: "agent", idempotency_key: "k" };
    const { token, ...info } = await admin.post("/tokens", body);
    expect(token).toMatch(/^cairn_[0-9a-f]{64}$/);
    expect(await admin.post("/tokens", body)).toEqual(info);
  });
});

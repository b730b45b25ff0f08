import { describe, expect, it } from "vitest";
import { inParallel } from "../support/client.ts";
import { hashOf, sessionRoot } from "../support/reference.ts";
import { admin, connectMcp } from "../support/workerd.ts";

describe("sessions", () => {
  it("seals exactly its own records, across tasks, and changes no hash", async () => {
    const mcp = await connectMcp();
    await Promise.all([
      mcp.call("task_create", { id: "a", title: "A" }),
      mcp.call("task_create", { id: "b", title: "B" }),
    ]);
    const started = await mcp.call("audit_session_start", { intent: "Review", task_id: "a" });
    const { session_id } = started;
    expect(started).toEqual({ session_id, intent: "Review", task_id: "a", started_at: expect.any(String) });
    const record = (task_id, session) =>
      mcp.call("thought_record", { task_id, type: "decision", content: "c", session_id: session });
    const records = [
      await record("a", session_id),
      await record("a", null),
      await record("b", session_id),
      await record("a", session_id),
    ];
    const inSession = records.toSpliced(1, 1);

    expect(records.map((stored) => stored.session_id)).toEqual([session_id, null, session_id, session_id]);
    expect(records.map(({ hash }) => hash)).toEqual(records.map(hashOf));
    expect((await mcp.call("thought_record_list", { session_id })).records).toEqual(inSession);
    const seal = await mcp.call("merkle_finalize", { session_id });
    expect(seal).toEqual({
      session_id,
      root: sessionRoot(inSession),
      record_count: 3,
      finalized_at: expect.any(String),
      algorithm: "rfc6962-sha256",
    });
    expect(await mcp.call("merkle_root", { session_id })).toEqual(seal);
    expect((await admin.get("/sessions")).sessions).toMatchObject([{ ...started, root: seal.root }]);
    expect(await mcp.call("audit_verify_chain")).toMatchObject({ valid: true });
  });

  it("refuses each step out of order", async () => {
    const mcp = await connectMcp();
    const code = async (tool, input) => (await mcp.refused(tool, { session_id: "s", ...input })).code;
    const thought = { task_id: "t", type: "plan", content: "c" };
    await admin.task("t");
    for (const tool of ["merkle_finalize", "merkle_root"]) expect(await code(tool)).toBe("ERR_SESSION_NOT_FOUND");
    expect(await code("audit_session_start", { intent: "i", task_id: "nope" })).toBe("ERR_NOT_FOUND");
    await mcp.call("audit_session_start", { session_id: "s", intent: "i" });
    expect(await code("audit_session_start", { intent: "i" })).toBe("ERR_SESSION_EXISTS");
    expect(await code("merkle_root")).toBe("ERR_NOT_FINALIZED");
    expect(await code("merkle_finalize")).toBe("ERR_NO_RECORDS");
    expect(await code("thought_record", { ...thought, session_id: "" })).toBe("INVALID_PARAMS");
    await mcp.call("thought_record", { ...thought, session_id: "s" });
    await mcp.call("merkle_finalize", { session_id: "s" });
    expect(await code("merkle_finalize")).toBe("ERR_ALREADY_FINALIZED");
    expect(await code("thought_record", thought)).toBe("ERR_ALREADY_FINALIZED");
  });

  it("has each append that races the seal in the root, or refuses it", async () => {
    await inParallel(6, (task) => admin.task(`t${task}`));
    await admin.post("/sessions", { session_id: "s", intent: "race" });
    const accepted = [];
    const writers = inParallel(12, async (writer) => {
      for (let turn = 0; turn < 500; turn++) {
        const { status, body } = await admin.send("POST", `/tasks/t${writer % 6}/thoughts`, {
          type: "plan",
          content: "c",
          session_id: "s",
        });
        if (status !== 201) return body.code;
        accepted.push(body);
      }
    });
    await expect.poll(() => accepted.length, { timeout: 20_000 }).toBeGreaterThan(20);
    const seals = await inParallel(3, () => admin.send("POST", "/sessions/s/finalize"));
    expect(new Set(await writers)).toEqual(new Set(["ERR_ALREADY_FINALIZED"]));
    expect(seals.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
    const root = sessionRoot(accepted.sort((left, right) => left.log_index - right.log_index));
    expect(await admin.get("/sessions/s/root")).toMatchObject({ root, record_count: accepted.length });
  });
});

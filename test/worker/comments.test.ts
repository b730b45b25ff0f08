import { beforeEach, describe, expect, it } from "vitest";
import { expectValid, finish } from "../support/fleet.ts";
import { admin, query } from "../support/workerd.ts";

let agent;
let lead;
beforeEach(async () => {
  [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
});

describe("comments", () => {
  it("meet no gate, bar no approver, and bind evidence", async () => {
    await agent.task("t", { gates: ["approval"] });
    const evidence = { url: "https://ci.example/report", sha256: "c".repeat(64) };
    const body = { text: "See the report", ...evidence, idempotency_key: "k" };
    const comment = await lead.post("/tasks/t/comments", body);
    expect([comment, await lead.post("/tasks/t/comments", body)]).toMatchObject([
      { actor: "lead", ...evidence },
      comment,
    ]);
    await lead.post("/tasks/t/approval", {});
    expect(await agent.refused("PATCH", "/tasks/t", { status: "DONE" })).toMatchObject({
      missing_fields: ["thought_record"],
    });
    expect(await finish("t", agent)).toMatchObject({ status: "DONE" });
  });

  it("can be redacted, like every other text that a review adds", async () => {
    await agent.task("t", { status: "VERIFY" });
    await agent.post("/tasks/t/comments", { text: "secret", url: "https://example.com/secret" });
    await agent.remove("/tasks/t/claim", { reason: "secret" });
    await lead.post("/tasks/t/approval", { comment: "secret" });
    await lead.post("/tasks/t/rework", { comment: "secret" });
    await finish("t");
    await lead.post("/tasks/t/reopen", { reason: "secret" });
    const remarks = (await admin.history("t")).filter(({ detail }) => JSON.stringify(detail ?? {}).includes("secret"));
    expect(remarks).toHaveLength(5);
    for (const { log_index } of remarks) await admin.post("/redactions", { index: log_index, reason: "leak" });
    expect(JSON.stringify([await query("SELECT * FROM ledger"), await agent.post("/claims")])).not.toContain("secret");
    await expectValid();
  });
});

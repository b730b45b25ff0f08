import { describe, expect, it } from "vitest";
import { times } from "../support/client.ts";
import { admin } from "../support/workerd.ts";

describe("standing decisions", () => {
  it("show superseded_by everywhere, and only a lead replaces a lead's", async () => {
    const [lead, agent] = [await admin.as("lead"), await admin.as("agent")];
    await admin.task("a");
    await admin.task("b");
    const old = await lead.think("a", "Use Redis", { type: "decision" });
    const replacement = { type: "decision", content: "Use KV", supersedes: old.id };
    expect(await agent.refused("POST", "/tasks/b/thoughts", replacement)).toMatchObject({ code: "ERR_FORBIDDEN" });
    expect(await lead.refused("POST", "/tasks/b/thoughts", { ...replacement, supersedes: "nope" })).toMatchObject({
      code: "ERR_NOT_FOUND",
    });
    const next = await lead.post("/tasks/b/thoughts", replacement);
    const claim = await agent.post("/claims", { id: "a" });
    const shown = [
      (await admin.records("task_id=a"))[0],
      (await admin.history("a"))[1],
      (await admin.get("/activity?kind=thought")).entries[0],
      (await admin.get("/thoughts?view=brief")).records[0],
      claim.recent_thoughts[0],
    ];
    expect(shown.map(({ superseded_by }) => superseded_by)).toEqual(times(5, () => next.id));
    expect([next.supersedes, claim.context.decisions]).toEqual([old.id, []]);
    expect(await admin.verify()).toMatchObject({ valid: true });
  });
});

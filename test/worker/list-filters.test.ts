import { describe, expect, it } from "vitest";
import { admin } from "../support/workerd.ts";

describe("lists", () => {
  it("give thoughts by actor and project, newest first", async () => {
    const ana = await admin.as("agent", "ana");
    await admin.task("a", { project_id: "p" });
    await admin.task("b");
    await ana.batch("a", ["1", "2"]);
    await admin.think("a", "3", { agent_id: "ana" });
    await ana.think("b", "4");
    const contents = async (filter) => (await admin.records(filter)).map(({ content }) => content).join("");
    expect([await contents("actor=ana"), await contents("project_id=p&order=newest")]).toEqual(["124", "321"]);
    const first = await admin.get("/thoughts?order=newest&limit=3");
    expect((await admin.get(`/thoughts?order=newest&cursor=${first.next_cursor}`)).records).toMatchObject([
      { content: "1" },
    ]);
  });

  it("find a task by its words in any order", async () => {
    await admin.task("a", { title: "Fix login redirect bug" });
    await admin.task("b", { title: "Login page" });
    for (const text of ["login bug", "bug ", " BUG  login", "gin redi"]) {
      const { tasks } = await admin.get(`/tasks?query=${encodeURIComponent(text)}`);
      expect(tasks, text).toMatchObject([{ id: "a" }]);
    }
  });
});

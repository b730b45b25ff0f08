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

  it("give an actor's thoughts in order and once each, whatever labels they bear", async () => {
    const ana = await admin.as("agent", "ana");
    await admin.task("a");
    for (const [position, agent_id] of ["ana", "x", "x", "ana", "admin"].entries()) {
      await ana.think("a", String(position), { agent_id });
      await admin.think("a", "other", { agent_id });
    }
    const contents = async (query) => {
      const { records, next_cursor } = await admin.get(`/thoughts?actor=ana&limit=2&${query}`);
      const rest = next_cursor ? await contents(`${query.replace(/&cursor.*/, "")}&cursor=${next_cursor}`) : "";
      return records.map(({ content }) => content).join("") + rest;
    };
    expect([await contents("order=oldest"), await contents("order=newest")]).toEqual(["01234", "43210"]);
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

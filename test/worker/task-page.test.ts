import { describe, expect, it } from "vitest";
import { readPage } from "../support/sign-in.ts";
import { admin } from "../support/workerd.ts";

describe("a scoped lead", () => {
  async function scopedLead() {
    await admin.task("t", { project_id: "mine" });
    const lead = await admin.as("lead", "lead", ["mine"]);
    return { lead, read: (path = "/ui/tasks/t") => readPage(lead.token, path) };
  }

  it("is told of an open subtask elsewhere, and only of its count", async () => {
    const { read } = await scopedLead();
    await admin.think("t");
    await admin.task("hush", { parent_id: "t" });
    await admin.patch("/tasks/hush", { project_id: "other" });
    const html = await read();
    expect(html).toContain("The task has 1 open subtask.");
    expect(html).toContain("1 open subtask outside your projects");
    expect(html).not.toMatch(/Nothing is missing|hush/);
    await admin.patch("/tasks/hush", { status: "CANCELLED" });
    expect(await read()).not.toMatch(/open subtask|of 1 finished/);
  });

  it("gets links only to the sessions and tasks that open", async () => {
    const { lead, read } = await scopedLead();
    for (const [client, session_id] of [
      [admin, "theirs"],
      [lead, "own"],
    ]) {
      await client.post("/sessions", { session_id, intent: "Work", task_id: "t" });
      await client.think("t", "A thought", { session_id });
    }
    await admin.task("blocker", { project_id: "other" });
    await admin.patch("/tasks/t", { depends_on: ["blocker"] });
    for (const html of [await read(), await read("/ui/activity")]) {
      expect(html).toContain("session theirs");
      expect(html).toContain('href="/ui/sessions/own"');
      expect(html).not.toMatch(/href="\/ui\/(sessions\/theirs|tasks\/blocker)/);
    }
    expect(await read()).toContain("blocker (outside your projects)");
    expect(await read("/ui/sessions")).toContain('href="/ui/tasks/t"');
    await admin.patch("/tasks/t", { project_id: "other" });
    expect(await read("/ui/sessions")).not.toContain('href="/ui/tasks/t"');
  });

  it("sees that a decision was replaced elsewhere, and nothing of the replacement", async () => {
    const { read } = await scopedLead();
    const { id } = await admin.think("t", "Use Postgres", { type: "decision" });
    const paths = ["/ui/tasks/t", "/ui/activity", "/ui/search?query=postgres"];
    for (const path of paths) expect(await read(path)).not.toContain(">replaced<");
    await admin.task("hush", { project_id: "other" });
    await admin.think("hush", "hush", { type: "decision", supersedes: id });
    for (const path of paths) {
      const html = await read(path);
      expect([html.includes(">replaced<"), html.includes("hush")]).toEqual([true, false]);
    }
  });
});

it("shows every open question, and past 25 says where the others are", async () => {
  await admin.task("t");
  let asked = 0;
  async function panelAt(count) {
    while (asked < count) await admin.post("/tasks/t/comments", { text: `Why ${++asked}?`, question: true });
    return /<section class="panel stack question">.*?<\/section>/s.exec(await readPage(admin.token, "/ui/tasks/t"))[0];
  }
  expect((await panelAt(7)).match(/Why \d+/g)).toHaveLength(7);
  const panel = await panelAt(27);
  expect(panel.match(/Why \d+/g)).toHaveLength(25);
  expect(panel).toMatch(/27 open questions.*2 earlier questions/s);
});

it("says once that a task is blocked", async () => {
  await admin.task("first");
  await admin.task("t", { depends_on: ["first"] });
  expect((await readPage(admin.token, "/ui/tasks/t")).match(/>blocked</g)).toHaveLength(1);
});

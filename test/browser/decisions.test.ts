// A lead acts on exactly what they saw.
import { beforeAll, describe, expect, it } from "vitest";
import {
  confirmNames,
  field,
  follow,
  press,
  pressTwice,
  signIn,
  startWorker,
  text,
  texts,
} from "../support/browser.ts";
import { sleep } from "../support/client.ts";

let server, agent, lead;

beforeAll(async () => {
  server = await startWorker();
  [agent, lead] = [await server.admin.as("agent"), await server.admin.as("lead")];
});

const open = (id) => signIn(server, { token: lead.token, path: `/ui/tasks/${id}` });
const stored = (id) => agent.get(`/tasks/${id}`);
const alert = (page) => text(page, "[role=alert]");

async function readyForReview(id, fields = {}) {
  await agent.task(id, { status: "VERIFY", gates: ["approval"], ...fields });
  await agent.think(id);
  return open(id);
}

describe("a review", () => {
  it("approves with a comment and finishes, and the task can be reopened", async () => {
    const page = await readyForReview("finish");
    await field(page, "Review comment").fill("Looks\nright");
    await pressTwice(page, "Approve and finish");
    expect(await stored("finish")).toMatchObject({ status: "DONE", approvals: [{ actor: "lead" }] });
    expect((await agent.history("finish")).filter(({ kind }) => kind === "task.approved")).toMatchObject([
      { detail: { comment: "Looks\nright" } },
    ]);
    expect(await text(page, ":target")).toMatch(/moved it from VERIFY to DONE.*approval #/s);
    await field(page, "Why it needs more work").fill("It broke again");
    await press(page, "Reopen");
    expect([await text(page, ":target"), (await stored("finish")).status]).toEqual([
      expect.stringContaining("It broke again"),
      "INIT",
    ]);
  });

  it("does not finish past a question that was asked meanwhile", async () => {
    const page = await readyForReview("asked");
    await agent.post("/tasks/asked/comments", { text: "This drops a table. Is that fine?", question: true });
    await press(page, "Approve and finish");
    expect([await alert(page), await stored("asked")]).toMatchObject([
      expect.stringContaining("A question was asked"),
      { status: "VERIFY", approvals: [] },
    ]);
  });

  it.each([
    ["Approve and finish", "unseen-1", "thought", (id) => agent.think(id, "Drop the table")],
    ["Approve", "unseen-2", "comment", (id) => server.admin.post(`/tasks/${id}/comments`, { text: "Drop the table" })],
    ["Finish", "unseen-3", "thought", (id) => agent.think(id, "Drop the table")],
  ])("refuses %s after news, marks that, and goes through on a second look", async (button, id, what, happen) => {
    const page = await readyForReview(id);
    if (button === "Finish") await press(page, "Approve");
    await happen(id);
    const before = await agent.history(id);
    await press(page, button);
    expect([await alert(page), await agent.history(id)]).toEqual([expect.stringContaining(`a new ${what}`), before]);
    expect(await texts(page, ".timeline > li:has(.badge:text-is('new'))")).toEqual([
      expect.stringContaining("Drop the table"),
    ]);
    await press(page, button);
    expect((await stored(id)).status).toBe(button === "Approve" ? "VERIFY" : "DONE");
    expect((await stored(id)).approvals).toHaveLength(1);
  });

  it("does not approve from an earlier page of the timeline, past thoughts that it did not show", async () => {
    await readyForReview("paged");
    await agent.batch("paged", Array(110).fill("More"));
    const page = await open("paged?cursor=c0-0");
    await press(page, "Approve and finish");
    expect([await alert(page), (await stored("paged")).approvals]).toEqual([
      expect.stringContaining("a new thought"),
      [],
    ]);
  });

  it.each([
    ["Approve and finish", "hurt-1", 0],
    ["Finish", "hurt-2", 0],
    ["Approve and finish", "hurt-3", 110],
  ])("refuses %s on %s, which was damaged since the page opened", async (button, id, laterThoughts) => {
    const page = await readyForReview(id);
    const { log_index } = (await agent.history(id)).at(-1);
    if (laterThoughts > 0) await agent.batch(id, Array(laterThoughts).fill("More"));
    await page.reload();
    if (button === "Finish") await press(page, "Approve");
    await server.tamper(`UPDATE thought_records SET content = 'Forged' WHERE log_index = ${log_index}`);
    await press(page, button);
    expect([await text(page), (await stored(id)).status]).toEqual([
      expect.stringMatching(/Nothing was done. Its history is damaged/),
      "VERIFY",
    ]);
  });

  it.each([
    ["deleted", (id) => lead.remove(`/tasks/${id}`)],
    ["reopened", (id) => lead.post(`/tasks/${id}/reopen`, { reason: "More" })],
  ])("does not call an approval void that let a task through, once the task is %s", async (id, then) => {
    const page = await readyForReview(id);
    await press(page, "Approve");
    await lead.post(`/tasks/${id}/rework`, { comment: "Again" });
    await agent.patch(`/tasks/${id}`, { status: "VERIFY" });
    await page.reload();
    await press(page, "Approve and finish");
    await lead.think(id, "In hindsight");
    await then(id);
    await page.reload();
    const approvals = (await texts(page, ".timeline > li")).filter((item) => item.includes("approved the task"));
    expect(approvals.map((item) => item.includes("void"))).toEqual([true, false]);
    expect(await text(page, "aside")).not.toContain("void");
  });

  it("keeps the comment that is typed beside Finish", async () => {
    const page = await readyForReview("parting", { gates: [] });
    await press(page, "Approve");
    await page.locator(".review textarea").fill("Ship it");
    await press(page, "Finish");
    expect([(await stored("parting")).status, await text(page, ":target")]).toEqual([
      "DONE",
      expect.stringContaining("Ship it"),
    ]);
  });

  it("gives back what was typed, if the task finished and took the form away", async () => {
    const review = await readyForReview("gone", { gates: [] });
    await field(review, "Review comment").fill("A long objection");
    const edit = await open("gone/edit");
    await field(edit, "Title").fill("A better title");
    await agent.patch("/tasks/gone", { status: "DONE" });
    await press(review, "Send back");
    await press(edit, "Save");
    expect([await text(review), await text(edit)]).toEqual([
      expect.stringContaining("A long objection"),
      expect.stringMatching(/is finished.*A better title.*Back to the task/s),
    ]);
  });

  it("does not offer to finish while more is missing, and sends back only with a comment", async () => {
    const page = await readyForReview("back", { gates: ["approval", "reflection"] });
    expect(await texts(page, ".review button")).toEqual(["Approve", "Send back"]);
    await press(page, "Send back");
    expect(await alert(page)).toContain("say in the comment");
    await field(page, "Review comment").fill("Add a test");
    await press(page, "Send back");
    expect(await text(page, ":target")).toMatch(/lead sent it back to APPLY.*Add a test/s);
  });

  it.each([
    ["title", [{ title: "Drop the table" }], /changed its title.*Drop the table/s],
    ["rework", [{ status: "APPLY" }, { status: "VERIFY" }], /changed its state/],
    ["commit", [{ commit: "c".repeat(40) }], /changed its commit.*c{40}/s],
  ])("is refused after an unseen %s, and shows what changed", async (id, patches, shown) => {
    const page = await readyForReview(id);
    await field(page, "Review comment").fill("Fine");
    for (const patch of patches) await agent.patch(`/tasks/${id}`, patch);
    await press(page, "Approve");
    expect(await alert(page)).toMatch(shown);
    expect(await page.locator(".timeline .badge", { hasText: "new" }).count()).toBe(patches.length);
    expect([(await stored(id)).approvals, await field(page, "Review comment").inputValue()]).toEqual([[], "Fine"]);
    await press(page, "Approve and finish");
    expect((await stored(id)).status).toBe("DONE");
  });

  it("holds sending back and cancelling to what was seen too", async () => {
    const page = await readyForReview("stale");
    await agent.patch("/tasks/stale", { priority: "high" });
    await field(page, "Review comment").fill("No");
    await press(page, "Send back");
    expect(await alert(page)).toContain("changed its priority");
    await agent.patch("/tasks/stale", { description: "More" });
    await page.getByText("Cancel task").click();
    await press(page, "Yes, cancel it");
    expect([await alert(page), (await stored("stale")).status]).toEqual([
      expect.stringContaining("its description"),
      "VERIFY",
    ]);
  });

  it("is void once the approver writes a thought, and is then not offered to them", async () => {
    const page = await readyForReview("void");
    await press(page, "Approve");
    expect([await text(page, "aside dl"), await texts(page, ".review button")]).toEqual([
      expect.stringContaining("Approved by"),
      ["Finish", "Send back"],
    ]);
    await lead.think("void");
    await page.reload();
    expect(await text(page, "aside")).toMatch(/another lead must approve.*no valid approval.*lead void/s);
    expect(await text(page, "aside")).not.toContain("Approved by");
    expect(await text(page, ".timeline")).toContain("approved the task void");
    expect(await texts(page, ".review button")).toEqual(["Send back"]);
    await page.goto("/ui/board?query=void");
    expect(await texts(page, ".card .badge")).toEqual(["needs approval"]);
  });
});

describe("a claim", () => {
  it("is not released from a page that showed an older one, and the timeline says whose was", async () => {
    await agent.task("lease");
    await agent.post("/claims", { id: "lease", lease_seconds: 1 });
    await sleep(1000);
    const page = await open("lease");
    expect(await text(page)).toContain("lease lapsed: agent");
    await (await server.admin.as("agent", "second")).post("/claims", { id: "lease", agent_id: "agent" });
    await press(page, "Release claim");
    expect(await alert(page)).toMatch(/New holder\s+second \(as agent\)/);
    expect(await text(page, ".badge.info")).toBe("claimed by second (as agent)");
    expect((await stored("lease")).claim).toMatchObject({ actor: "second" });
    await press(page, "Release claim");
    expect(await text(page, ":target")).toContain("lead released the claim of second (as agent) forced");
  });
});

describe("a comment", () => {
  it("is stored once, and never answers a question that its writer did not see", async () => {
    await agent.task("ask");
    const page = await open("ask");
    await field(page, "Add a comment").fill("Once");
    await pressTwice(page, "Comment");
    expect(await texts(page, ".timeline .prose")).toEqual(["Title: Task ask", "Once"]);
    await field(page, "Add a comment").fill("Yes");
    await agent.post("/tasks/ask/comments", { text: "May I drop it?", question: true });
    await press(page, "Comment");
    expect([await alert(page), await text(page, ".question")]).toEqual([
      expect.stringContaining("A question was asked"),
      expect.stringContaining("May I drop it?"),
    ]);
    await press(page, "Answer");
    expect(await text(page, ":target")).toMatch(/lead answered.*Yes/s);
    expect(await stored("ask")).toMatchObject({ waiting: null });
  });
});

describe("the task form", () => {
  it("creates one subtask, and keeps what was typed when it is refused", async () => {
    await agent.task("parent", { project_id: "p" });
    const page = await open("parent");
    await follow(page, "Add subtask");
    await field(page, "Title").fill("A part");
    await field(page, "Labels").fill("one, two\nthree");
    await field(page, "Dependencies").fill("nothing");
    await page.getByRole("checkbox", { name: "reflection" }).check();
    await press(page, "Create task");
    expect(await alert(page)).toContain('The label "one, two" is new. It counts as one label');
    await confirmNames(page);
    await press(page, "Create task");
    expect(await alert(page)).toContain('“dependencies” names "nothing"');
    await field(page, "Dependencies").fill("");
    await pressTwice(page, "Create task");
    expect((await agent.get("/tasks?parent_id=parent")).tasks).toMatchObject([
      { title: "A part", project_id: "p", labels: ["one, two", "three"], gates: ["reflection"] },
    ]);
  });

  it("writes only what was edited, refuses once over an unseen change, and keeps the earlier title", async () => {
    const description = `\nKept\r\nexactly ${"é".repeat(30_000)}`;
    await agent.task("edit", { title: "The first title", description, assignee: "someone" });
    const page = await open("edit");
    await follow(page, "Edit");
    await field(page, "Title").fill("The second title");
    await field(page, "Assignee").fill("");
    await agent.patch("/tasks/edit", { priority: "high" });
    await press(page, "Save");
    expect(await alert(page)).toContain("changed its priority");
    await press(page, "Save");
    expect(await stored("edit")).toMatchObject({
      title: "The second title",
      description,
      assignee: null,
      priority: "high",
    });
    expect(await text(page, ".timeline")).toMatch(/The first title.*The second title/s);
  });
});

describe("the Back button", () => {
  async function leaveAndReturn(page, meanwhile) {
    await page.goto("/ui/board");
    await meanwhile();
    await page.goBack();
  }

  it("brings back an edit that is still held to its revision, and the second Save keeps the other's additions", async () => {
    await agent.task("rewritten-meanwhile", { description: "First", labels: ["old"] });
    await agent.task("labelled", { labels: ["mine"] });
    const page = await open("rewritten-meanwhile");
    await follow(page, "Edit");
    await field(page, "Description").fill("Mine");
    await field(page, "Labels").fill("old\nmine");
    await page.getByRole("checkbox", { name: "reflection" }).check();
    await leaveAndReturn(page, () =>
      lead.patch("/tasks/rewritten-meanwhile", { description: "Theirs", add_labels: ["theirs"], gates: ["ci"] }),
    );
    await press(page, "Save");
    expect([await alert(page), (await stored("rewritten-meanwhile")).description]).toEqual([
      expect.stringContaining("Theirs"),
      "Theirs",
    ]);
    await press(page, "Save");
    expect(await stored("rewritten-meanwhile")).toMatchObject({
      description: "Mine",
      labels: ["old", "theirs", "mine"],
      gates: ["reflection", "ci"],
    });
  });

  it("brings back a review comment, but not for another commit", async () => {
    const page = await readyForReview("new-commit");
    await field(page, "Review comment").fill("I read it");
    await leaveAndReturn(page, () => undefined);
    await expect.poll(() => field(page, "Review comment").inputValue()).toBe("I read it");
    await field(page, "Review comment").fill("I read it all");
    await leaveAndReturn(page, () => agent.patch("/tasks/new-commit", { commit: "b".repeat(40) }));
    expect(await field(page, "Review comment").inputValue()).toBe("");
  });

  it("makes no second task", async () => {
    const page = await signIn(server, { token: lead.token });
    await page.goto("/ui/new-task");
    await field(page, "Title").fill("Only once");
    await press(page, "Create task");
    await page.goBack();
    await press(page, "Create task");
    expect((await agent.get("/tasks?query=Only once")).tasks).toHaveLength(1);
  });
});

describe("a project's policy", () => {
  it("is set, and not from a form that showed an older one", async () => {
    await agent.task("ruled", { project_id: "ruled" });
    const page = await signIn(server, { token: lead.token, path: "/ui/projects" });
    const project = page.locator("section", { has: page.getByRole("link", { name: "ruled" }) });
    await project.getByText("Change policy").click();
    await project.getByRole("checkbox", { name: /^ci/ }).check();
    await project.getByLabel("Required checks").fill("test (linux, 22)\nlint");
    await lead.put("/projects/ruled", { gates: ["approval"] });
    await press(page, "Save policy");
    expect([await alert(page), await project.locator("dd").first().innerText()]).toEqual([
      expect.stringContaining("changed since"),
      "approval",
    ]);
    await press(page, "Save policy");
    await confirmNames(page);
    await press(page, "Save policy");
    expect(await project.locator("dd bdi").allInnerTexts()).toEqual(["test (linux, 22)", "lint"]);
    expect((await lead.get("/projects")).projects.at(-1)).toMatchObject({
      gates: ["ci", "approval"],
      required_checks: ["test (linux, 22)", "lint"],
    });
  });
});

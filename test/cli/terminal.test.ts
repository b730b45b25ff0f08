import { beforeAll, describe, expect, it } from "vitest";
import { startProxy } from "../support/backlogs.ts";
import { inParallel } from "../support/client.ts";
import { cairn, cairnProcess } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
let admin;
let lead;
let auditor;

beforeAll(async () => {
  server = await startRuntime();
  admin = server.admin;
  [lead, auditor] = [await admin.as("lead"), await admin.as("auditor")];
});

const as = ({ token }, ...args) => cairn([...args, "--token", token], server);
const json = async (...args) => JSON.parse((await cairn([...args, "--json"], server)).stdout);
let commits = 0;
const newCommit = () => (++commits).toString(16).padStart(40, "a");

async function committed(id, commit, fields) {
  await admin.task(id, fields);
  await admin.patch(`/tasks/${id}`, { commit });
}

describe("cairn tasks, show and comment", () => {
  it("lists and filters tasks, and says when there are more", async () => {
    await admin.task("L-1", { project_id: "list", title: "Fix login", priority: "high", labels: ["bug"] });
    await admin.task("L-22", { project_id: "list", title: "Two\nlines \x1b[2J", status: "APPLY" });
    await admin.post("/claims", { id: "L-22" });
    expect((await as(auditor, "tasks", "--project", "list")).stdout.split("\n")).toEqual([
      "ID    STATUS  PRIORITY  PROJECT  NOW            TITLE",
      "L-1   INIT    high      list                    Fix login",
      "L-22  APPLY             list     held by admin  Two\\u000alines \\u001b[2J",
      "",
    ]);
    expect(await json("tasks", "login", "fix", "--label", "bug")).toMatchObject({
      tasks: [{ id: "L-1" }],
      more: false,
    });
    expect(await json("tasks", "--project", "list", "--limit", "1")).toMatchObject({
      tasks: [{ id: "L-1" }],
      more: true,
    });
    expect((await as(auditor, "tasks", "--project", "none")).stdout).toBe("No task matches.\n");
  });

  it("keeps the columns in line whatever is in them", async () => {
    const assignees = ["山田太郎", "e\u0301", "👩‍💻", "a\tb"];
    for (const [at, assignee] of assignees.entries())
      await admin.task(`K-${at}`, { project_id: "wide", title: "T", assignee });
    expect((await as(auditor, "tasks", "--project", "wide")).stdout.split("\n")).toEqual([
      "ID   STATUS  PROJECT  ASSIGNEE  TITLE",
      "K-0  INIT    wide     山田太郎  T",
      "K-1  INIT    wide     e\u0301         T",
      "K-2  INIT    wide     👩‍💻        T",
      "K-3  INIT    wide     a\\u0009b  T",
      "",
    ]);
  });

  it("shows a task with all of its history, and keeps its text as text", async () => {
    await admin.task("S-1", { description: "First\r\nStatus: DONE\x1b[0m", gates: ["approval"] });
    const first = await admin.think("S-1", "Use Redis", { type: "decision" });
    const second = await admin.think("S-1", "Use D1", { type: "decision", supersedes: first.id });
    await admin.post("/redactions", { index: second.log_index, reason: "Wrong" });
    await admin.batch("S-1", Array(500).fill("Step"));
    await admin.patch("/tasks/S-1", { status: "VERIFY" });
    const { stdout } = await as(auditor, "show", "S-1");
    expect(stdout).toMatch(
      /^S-1 {2}Task S-1\nStatus: +VERIFY, revision 2\nGates: +approval\n\n {4}First\n {4}Status: DONE\\u001b/,
    );
    expect(stdout).toContain(`admin recorded a decision as ${first.id} (superseded by ${second.id})\n    Use Redis\n`);
    expect(stdout).toContain(`admin recorded a decision as ${second.id} (replaces ${first.id})\n`);
    expect(stdout).toMatch(/admin recorded an? \w+\n {4}Step\n/);
    expect(stdout).toMatch(/ {4}\[redacted]\n.*admin moved it from INIT to VERIFY\n$/s);
    expect(await json("show", "S-1")).toMatchObject({ id: "S-1", history: { length: 505 } });
    expect(await as(auditor, "show", "s-1")).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("did you mean"),
    });
  });

  it("asks, and answers from standard input", async () => {
    await admin.task("C-1");
    expect((await as(lead, "comment", "C-1", "Which", "one?", "--question")).stdout).toMatch(/^Asked on C-1/);
    expect((await json("tasks", "--needs", "answer")).tasks).toMatchObject([{ id: "C-1" }]);
    const { stdout } = await cairnProcess(["comment", "C-1", "-", "--json"], { ...server, input: "This\none" });
    expect(JSON.parse(stdout)).toMatchObject({ text: "This\none", waiting: null });
    expect((await as(lead, "show", "C-1")).stdout).toMatch(/lead asked\n {4}Which one\?\n.*admin answered/);
  });
});

describe("cairn approve", () => {
  it("approves the revision and commit that it shows", async () => {
    const commit = newCommit();
    await committed("A-1", commit);
    for (const pin of [
      ["--commit", newCommit()],
      ["--revision", "1"],
    ])
      expect((await as(lead, "approve", "A-1", ...pin)).code).toBe(3);
    expect((await admin.get("/tasks/A-1")).approvals).toEqual([]);
    const { stdout } = await as(lead, "approve", "A-1", "--comment", "Good");
    expect(stdout).toMatch(new RegExp(`Commit: +${commit}.*Approved A-1 at revision 2, commit ${commit}`, "s"));
    expect((await admin.history("A-1")).at(-1)).toMatchObject({ actor: "lead", commit, detail: { comment: "Good" } });
    expect((await json("approve", "A-1")).approvals).toHaveLength(2);
  });

  it("shows the latest entries, and holds to an earlier look with --seen", async () => {
    await committed("A-4", newCommit());
    const { log_index } = await admin.think("A-4", "Keep the table");
    await admin.think("A-4", "Drop the table");
    const { claim_id } = (await admin.post("/claims", { id: "A-4" })).claim;
    for (let renewal = 0; renewal < 20; renewal++) await admin.post("/claims", { claim_id });
    const { code, stdout, stderr } = await as(lead, "approve", "A-4", "--seen", String(log_index));
    expect([code, stdout, stderr]).toEqual([
      3,
      expect.stringContaining("Drop the table"),
      expect.stringContaining("a new thought"),
    ]);
  });

  it.each([
    ["A-2", (id) => admin.patch(`/tasks/${id}`, { description: "And drop the table" })],
    ["A-3", (id) => admin.post(`/tasks/${id}/comments`, { text: "Do not approve" })],
  ])("approves nothing if %s changes after it was shown", async (id, change) => {
    await committed(id, newCommit());
    const proxy = await startProxy(server, async ({ method }, forward) => {
      if (method === "POST") await change(id);
      return forward();
    });
    expect(await cairn(["approve", id], proxy)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("ERR_CONFLICT"),
    });
    expect((await admin.get(`/tasks/${id}`)).approvals).toEqual([]);
  });
});

describe("cairn ci gate", () => {
  /** The exit code, then each unmet gate. */
  async function gate(project, commit) {
    const { code, stdout } = await as(auditor, "ci", "gate", "--project", project, "--commit", commit, "--json");
    return [code, ...JSON.parse(stdout).tasks.flatMap(({ id, unmet }) => unmet.map(({ field }) => `${id} ${field}`))];
  }
  const approve = (id, commit) => lead.post(`/tasks/${id}/approval`, { commit });

  it("passes only once every task that names the commit meets the gates other than ci", async () => {
    const commit = newCommit();
    await admin.put("/projects/pay", { gates: ["ci", "approval", "reflection"] });
    await committed("elsewhere", commit, { project_id: "other" });
    const none = await as(auditor, "ci", "gate", "--project", "pay", "--commit", commit);
    expect(none).toMatchObject({ code: 1, stdout: expect.stringContaining("no task of project pay names it") });
    for (const id of ["P-1", "P-2"]) {
      await committed(id, commit, { project_id: "pay" });
      await admin.think(id, "Learned", { type: "reflection" });
    }
    await approve("P-1", commit);
    expect(await gate("pay", commit)).toEqual([1, "P-2 approval"]);
    await approve("P-2", commit);
    expect(await gate("pay", commit.toUpperCase())).toEqual([0]);
    await lead.think("P-1", "The approver joins in, which voids the approval");
    expect(await gate("pay", commit)).toEqual([1, "P-1 approval"]);
  });

  it("holds tasks from before the policy to it, open or DONE", async () => {
    const commit = newCommit();
    for (const id of ["O-1", "O-2"]) await committed(id, commit, { project_id: "old" });
    await admin.think("O-2");
    await admin.patch("/tasks/O-2", { status: "DONE" });
    expect(await gate("old", commit)).toEqual([0]);
    await admin.put("/projects/old", { gates: ["approval", "stepwise"] });
    expect(await gate("old", commit)).toEqual([1, "O-1 stepwise", "O-1 approval", "O-2 stepwise", "O-2 approval"]);
  });

  it("takes a stepwise task at VERIFY, and does not judge again what DONE settled", async () => {
    const commit = newCommit();
    await admin.put("/projects/steps", { gates: ["stepwise"] });
    await committed("W-1", commit, { project_id: "steps", gates: ["approval"] });
    for (const status of ["GATHER", "ANALYZE", "PLAN", "APPLY"]) await admin.patch("/tasks/W-1", { status });
    expect(await gate("steps", commit)).toEqual([1, "W-1 stepwise", "W-1 approval"]);
    await admin.patch("/tasks/W-1", { status: "VERIFY" });
    await approve("W-1", commit);
    expect(await gate("steps", commit)).toEqual([0]);
    await admin.think("W-1");
    await admin.patch("/tasks/W-1", { status: "DONE" });
    await lead.think("W-1");
    expect(await gate("steps", commit)).toEqual([0]);
  });

  it("lets no commit through by cancelling its task, and passes over a deleted one", async () => {
    const commit = newCommit();
    await committed("X-1", commit, { project_id: "gone" });
    await admin.patch("/tasks/X-1", { status: "CANCELLED" });
    expect(await gate("gone", commit)).toEqual([1]);
    await admin.put("/projects/gone", { gates: ["approval"] });
    await committed("X-2", commit, { project_id: "gone" });
    await approve("X-2", commit);
    expect(await gate("gone", commit)).toEqual([1, "X-1 approval"]);
    await admin.remove("/tasks/X-1");
    expect(await gate("gone", commit)).toEqual([0]);
  });

  it("judges past the first page, and refuses a short hash", async () => {
    const commit = newCommit();
    await inParallel(10, (position) => committed(`M-${position}`, commit, { project_id: "a/b" }));
    await committed("M-last", commit, { project_id: "a/b", gates: ["reflection"] });
    expect(await gate("a/b", commit)).toEqual([1, "M-last reflection"]);
    const short = await as(auditor, "ci", "gate", "--project", "pay", "--commit", "abc123");
    expect(short).toMatchObject({ code: 2, stderr: expect.stringContaining("full commit hash") });
  });
});

import { beforeAll, describe, expect, it } from "vitest";
import { beadsFile, commentsOf, folderOf, imported, issue } from "../support/backlogs.ts";
import { newFile } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
let admin;

beforeAll(async () => {
  server = await startRuntime();
  admin = server.admin;
});

const backlog = (frontMatter, body = "") => folderOf({ "tasks/task.md": `---\n${frontMatter}\n---\n${body}` });
const taskMaster = (...tasks) => newFile(JSON.stringify({ tasks }));

async function redactLast(id) {
  await admin.post("/redactions", { index: (await admin.history(id)).at(-1).log_index, reason: "A password" });
}

describe("a redacted comment", () => {
  const secret = { author: "ann", created_at: "2020-02-02", text: "hunter2" };
  const earlier = { author: "bo", created_at: "2020-01-01", text: "New" };
  const run = (id, ...comments) => imported(server, "beads", beadsFile(issue(id, { comments })), "redacted");

  it("does not come back when the source gains an earlier one", async () => {
    await run("leak", secret);
    await redactLast("leak");
    const { said } = await run("leak", secret, earlier);
    expect(await commentsOf(admin, "leak")).toEqual([undefined]);
    expect(said("leak")).toMatch(/^skipped: .*redacted.*bo wrote in beads on 2020-01-01.\nskipped: .*ann wrote/);
    expect(said("leak")).not.toContain("hunter2");
  });

  it("hides no new comment of the source if it was made in Cairn", async () => {
    await run("own");
    await admin.post("/tasks/own/comments", { text: "hunter2" });
    await redactLast("own");
    expect((await run("own", earlier)).said("own")).toMatch(/^skipped: .*redacted.*bo wrote/);
  });
});

describe("another item with the same id", () => {
  it("is not taken for the first because both were created on one day", async () => {
    const folder = (title, status) =>
      backlog(`id: task-901\ntitle: ${title}\nstatus: ${status}\ncreated_date: 2025-06-03`);
    await imported(server, "backlog", folder("Fix billing", "To Do"), "day");
    const { stored } = await imported(server, "backlog", folder("Write README", "Done"), "day");
    expect(stored).toMatchObject({
      "task-901": { title: "Fix billing", status: "INIT" },
      "day-task-901": { title: "Write README", status: "DONE" },
    });
  });

  it("closes no task and adds no comment on a weak match, and does both on a sure one", async () => {
    const file = (fields, ...changes) =>
      beadsFile(...changes.map((change, at) => issue(`w${at}`, { description: "One\n\nTwo", ...fields, ...change })));
    await imported(server, "beads", file({}, {}, {}, {}, {}, {}), "weak");
    const changes = [{ description: "Else" }, { description: "One" }, { description: "" }, { title: "Else" }, {}];
    const closed = { status: "closed", close_reason: "Shipped", comments: [{ text: "Hello" }] };
    const { stored, said, ...counts } = await imported(server, "beads", file(closed, ...changes), "weak");
    expect(counts).toMatchObject({ created: 0, closed: 1, comments: 1 });
    expect(stored.w4.status).toBe("DONE");
    for (const id of ["w0", "w1", "w2", "w3"]) expect(said(id)).toContain("not closed or given comments");
  });

  it("is left open if only its title agrees, and is named if nothing does", async () => {
    const item = (id, title, description, status = "pending") => ({ id, title, description, status });
    await imported(server, "taskmaster", taskMaster(item(701, "Set up", "A"), item(801, "Old", "B")), "t");
    const other = taskMaster(item(701, "Set up", "C", "done"), item(801, "New", "D"));
    const { stored, said } = await imported(server, "taskmaster", other, "t");
    expect([stored[701].status, stored["t-801"].title]).toEqual(["INIT", "New"]);
    expect(said("701")).toContain("not closed or given comments");
    expect(said("801")).toContain("Task 801 came from an item with this id but other text, and may be the same item.");
  });
});

describe("less common fields", () => {
  it("quotes Backlog.md's documentation, modified files and completion date", async () => {
    const fields = "documentation: [a.md, b.md]\nmodified_files: [c.ts]\ncompleted_date: 2025-06-04";
    const { stored } = await imported(server, "backlog", backlog(`id: task-1\ntitle: A\n${fields}`), "facts");
    expect(stored["task-1"].description).toContain(
      "- Documentation: a.md, b.md\n- Modified files: c.ts\n- Completed: 2025-06-04",
    );
  });

  it("keeps a bead's comment that is plain text", async () => {
    await imported(server, "beads", beadsFile(issue("plain", { comments: ["plain string"] })), "facts");
    expect(await commentsOf(admin, "plain")).toEqual(["Someone wrote in beads:\n\nplain string"]);
  });
});

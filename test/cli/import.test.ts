import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { beadsFile, blocks, childOf, folderOf, imported, issue, logSize, startProxy } from "../support/backlogs.ts";
import { formatLines, times } from "../support/client.ts";
import { cairn, exportAndVerify, newFile, newFolder } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
let admin;

beforeAll(async () => {
  server = await startRuntime();
  admin = server.admin;
});

const closed = { status: "closed" };
const commentsOf = async (id) =>
  (await admin.history(id)).filter(({ kind }) => kind === "task.commented").map(({ detail }) => detail?.text);
const fieldOf = (stored, name) => Object.fromEntries(Object.values(stored).map((task) => [task.id, task[name]]));
const markdown = (frontMatter, body = "") => `---\n${frontMatter}\n---\n${body}`;

describe("what an import keeps", () => {
  it("keeps a beads issue's fields, links and comments, and only quotes its authors and dates", async () => {
    const issues = [
      issue("bd-1.1", {
        title: "Fix the café 登录",
        description: "It loops.",
        design: "Use a flag.",
        acceptance_criteria: "No loop.",
        notes: "Seen twice.",
        status: "in_progress",
        priority: 0,
        issue_type: "bug",
        assignee: "crew/max",
        labels: ["auth"],
        created_by: "mayor",
        created_at: "2020-01-02T03:04:05.123456789-08:00",
        dependencies: [childOf("bd-1"), blocks("bd-2"), { depends_on_id: "bd-1", type: "related" }],
        comments: [{ id: 1, author: "witness", text: "Still there.", created_at: "2020-02-02T00:00:00Z" }],
      }),
      issue("bd-1", { issue_type: "epic" }),
      issue("bd-2", { ...closed, close_reason: "Shipped." }),
      issue("bd-gone", { status: "tombstone" }),
      issue("bd-pin", { status: "pinned" }),
      issue("bd-mail", { issue_type: "message" }),
      issue("bd-wisp", { ephemeral: true }),
      { _type: "memory", key: "k" },
    ];
    const repository = folderOf({ ".beads/issues.jsonl": `\ufeff${formatLines(issues)}<<<<<<< HEAD\r\n\r\n` });
    const { stored, notes } = await imported(server, "beads", repository, "beads");
    expect(fieldOf(stored, "status")).toEqual({ "bd-1": "INIT", "bd-1.1": "APPLY", "bd-2": "DONE" });
    expect(stored["bd-1.1"]).toMatchObject({
      title: "Fix the café 登录",
      priority: "P0",
      assignee: "crew/max",
      labels: ["bug", "auth"],
      parent_id: "bd-1",
      depends_on: ["bd-2"],
    });
    expect(stored["bd-1.1"].description).toMatch(
      /^It loops.\n\n## Design\n\nUse a flag.\n\n## Acceptance criteria\n\nNo loop.\n\n## Notes\n\nSeen twice.*Created by: mayor.*related bd-1.*created 2020-01-02T03:04:05/s,
    );
    expect(await commentsOf("bd-1.1")).toEqual(["witness wrote in beads on 2020-02-02T00:00:00Z:\n\nStill there."]);
    for (const { actor, at } of await admin.history("bd-1.1")) expect([actor, at > "2021"]).toEqual(["admin", true]);
    expect(stored["bd-2"].description).toContain("## Close reason\n\nShipped.");
    expect(await admin.records("task_id=bd-2")).toMatchObject([
      { type: "analysis", content: expect.stringContaining('Imported from beads item "bd-2"') },
    ]);
    expect(notes.map(({ item }) => item).sort()).toEqual([
      "bd-gone",
      "bd-mail",
      "bd-pin",
      "bd-wisp",
      "line 8",
      "line 9",
    ]);
  });

  it("keeps Task Master's tags, nesting and siblings that share an id", async () => {
    const task = (id, fields) => ({ id, title: `Task ${id}`, status: "pending", ...fields });
    const subtasks = [
      task(1, { status: "done", parentId: "undefined" }),
      task(2, { dependencies: [1], subtasks: [task(1)] }),
      task(2, { title: "Twin", dependencies: ["1.1", "9.9"], subtasks: [task(7)] }),
    ];
    const master = [
      task(1, { description: "D", details: "More", testStrategy: "Try", priority: "high", subtasks }),
      task("2", { status: "review", dependencies: [1, 3], assignee: "kim" }),
      task(3, { status: "cancelled", subtasks: [task(1, { status: "done" })] }),
      task("a slug", { status: "deferred" }),
    ];
    const file = { web: { tasks: [task(1), task(2, { dependencies: ["1"] })] }, master: { tasks: master } };
    const { stored, said } = await imported(server, "taskmaster", newFile(JSON.stringify(file)), "tm");
    expect(stored).toMatchObject({
      1: {
        priority: "high",
        description: expect.stringMatching(/^D\n\n## Details\n\nMore\n\n## Test strategy\n\nTry/),
      },
      1.1: { status: "DONE", parent_id: "1", priority: "high" },
      1.2: { depends_on: ["1.1"] },
      "1.2.1": { parent_id: "1.2" },
      "tm-1.2": { title: "Twin", depends_on: ["1.1"], parent_id: "1" },
      "1.2.7": { parent_id: "tm-1.2" },
      2: { status: "VERIFY", depends_on: ["1"], assignee: "kim" },
      3: { status: "CANCELLED" },
      3.1: { status: "DONE", parent_id: "3" },
      "a-slug": { status: "INIT", labels: ["deferred"] },
      "web-2": { depends_on: ["web-1"], labels: ["web"] },
    });
    expect(said("1.2")).toMatch(/dependency on 9.9 was dropped.*Its id is tm-1.2/s);
    expect(said("2")).toContain("cancelled");

    // Another backlog's item 1 is another item, also in the same project, and stays itself when it is renamed.
    const older = (title) => newFile(JSON.stringify({ tasks: [task(1, { title, description: "Else" })] }));
    expect((await imported(server, "taskmaster", older("Other"), "tm")).stored["tm-1"].title).toBe("Other");
    expect(await imported(server, "taskmaster", older("Renamed"), "tm")).toMatchObject({ created: 0, existing: 1 });
  });

  it("reads Backlog.md with an unquoted @, CRLF, loose references and numbers that repeat", async () => {
    const body = `\n## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\nThe text.\n<!-- SECTION:DESCRIPTION:END -->\n
## Acceptance Criteria\n- [x] #1 It works\n\n## Comments\n\n<!-- COMMENTS:BEGIN -->
author: @ann\ncreated: 2020-01-01 10:00\n---\nAbove\n---\nbelow\n---\n\nauthor: @bo\ncreated: 2020-01-02\n---\nTwo\n---
<!-- COMMENTS:END -->\n\n## Final Summary\n\nOver.\n`;
    const frontMatter = `id: BACK-4.10\ntitle: 1.10\nstatus: In Progress\nassignee: [@ann, @bo]\nreporter: @cy\ntype: bug
created_date: 2020-01-01\npriority: low\nlabels: [cli]\nparent_task_id: task-04\ndependencies:\n  - task-4.01`;
    const repository = folderOf({
      "backlog/config.yml": "statuses: [To Do, In Progress, Shipped]",
      "backlog/tasks/back-4.10 - A.md": markdown(frontMatter, body).replaceAll("\n", "\r\n"),
      "backlog/tasks/back-4 - B.md": markdown("id: BACK-4\ntitle: B\nstatus: To Do\nassignee: @ann\npriority: null"),
      "backlog/tasks/back-5 - C.md": markdown("id: BACK-5\ntitle: C\nstatus: Shipped"),
      "backlog/tasks/back-6 - D.md": markdown("id: BACK-6\ntitle: [D"),
      "backlog/tasks/README.md": "About",
      "backlog/completed/back-4.1 - E.md": markdown("id: BACK-4.1\ntitle: E\nstatus: Done"),
      "backlog/drafts/draft-4 - F.md": markdown("id: DRAFT-4\ntitle: F\nstatus: To Do"),
      "backlog/archive/tasks/back-4 - G.md": markdown("id: BACK-4\ntitle: G\nstatus: To Do"),
      "backlog/decisions/decision-1 - H.md": markdown("id: decision-1\ntitle: H"),
    });
    const { stored, said } = await imported(server, "backlog", repository, "md");
    expect(fieldOf(stored, "status")).toEqual({
      "BACK-4": "INIT",
      "BACK-4.10": "APPLY",
      "BACK-4.1": "DONE",
      "BACK-5": "DONE",
      "DRAFT-4": "INIT",
      "md-BACK-4": "CANCELLED",
    });
    expect(stored["BACK-4"]).toMatchObject({ title: "B", assignee: "ann", priority: null });
    const { description, ...task } = stored["BACK-4.10"];
    expect(task).toMatchObject({ title: "1.10", assignee: "ann", priority: "low", labels: ["bug", "cli"] });
    expect(task).toMatchObject({ parent_id: "BACK-4", depends_on: ["BACK-4.1"] });
    expect(description).toMatch(/^The text.\s+## Acceptance Criteria\n- \[x] #1 It works\s+## Final.*Reporter: @cy/s);
    expect(await commentsOf("BACK-4.10")).toEqual([
      "@ann wrote in Backlog.md on 2020-01-01 10:00:\n\nAbove\n---\nbelow",
      "@bo wrote in Backlog.md on 2020-01-02:\n\nTwo",
    ]);
    expect(said("tasks/back-6 - D.md")).toMatch(/^skipped: Its YAML is not valid.*line 3/);
    expect(said("decisions/decision-1 - H.md")).toContain("skipped");
  });
});

describe("dirt", () => {
  it("goes on past bad links and doubled ids, and ends with a list of all that it skipped or changed", async () => {
    const file = beadsFile(
      issue("missing", { dependencies: [blocks("nowhere"), childOf("nobody")] }),
      issue("ring-a", { dependencies: [blocks("ring-b")] }),
      issue("ring-b", { dependencies: [blocks("ring-a")] }),
      issue("epic", { dependencies: [blocks("epic.1")] }),
      issue("epic.1", { dependencies: [childOf("missing"), childOf("epic")] }),
      issue("shut", closed),
      issue("late", { dependencies: [childOf("shut")] }),
      issue("twice", { title: "First" }),
      issue("twice", { title: "Second" }),
      issue("merged", { description: "New", updated_at: "2020-01-01T23:00:00-08:00" }),
      issue("merged", { description: "Old", updated_at: "2020-01-02T01:00:00Z" }),
      ...times(11, (level) => issue(`deep${level}`, { dependencies: level ? [childOf(`deep${level - 1}`)] : [] })),
    );
    const { code, stdout } = await cairn(["import", "beads", file, "--project", "dirt"], server);
    expect([code, ...stdout.trimEnd().split("\n")]).toEqual([
      0,
      "Imported 21 tasks and 0 comments into dirt, and closed 1 task.",
      "Skipped (1):",
      "  merged: It is on line 10 and line 11. The older version is left out.",
      "Changed (8):",
      "  missing: Its parent nobody was dropped: that is not among the imported items.",
      "  epic.1: Its parent missing was dropped: a task has one parent, which is epic.",
      "  late: Its parent shut was dropped: that is closed, and a finished task has no open subtask.",
      "  deep10: Its parent deep9 was dropped: subtasks go 10 levels deep.",
      "  missing: Its dependency on nowhere was dropped: that is not among the imported items.",
      "  ring-b: Its dependency on ring-a was dropped: that would make a cycle.",
      "  epic: Its dependency on epic.1 was dropped: that would make a cycle.",
      "  twice: Its id is dirt-twice, since its own is taken, doubled or not valid.",
    ]);
    const { stored, created } = await imported(server, "beads", file, "dirt");
    expect(created).toBe(0);
    expect(stored).toMatchObject({
      "ring-a": { depends_on: ["ring-b"] },
      "epic.1": { parent_id: "epic" },
      shut: { status: "DONE" },
      late: { status: "INIT", parent_id: null, description: expect.stringContaining("Parent: shut") },
      twice: { title: "First" },
      "dirt-twice": { title: "Second" },
      merged: { description: expect.stringMatching(/^New/) },
    });
  });

  it("sends no link that the server refuses, however tangled they are", async () => {
    const size = 60;
    const near = fc.array(fc.tuple(fc.constantFrom(blocks, childOf), fc.integer({ min: -4, max: 4 })), {
      maxLength: 4,
    });
    const issues = fc
      .sample(fc.tuple(near, fc.boolean()), { seed: 7, numRuns: size })
      .map(([links, isClosed], at) =>
        issue(`g${at}`, { ...(isClosed && closed), dependencies: links.map(([link, by]) => link(`g${at + by}`)) }),
      );
    const { created, notes, stored } = await imported(server, "beads", beadsFile(...issues), "tangle");
    const reasons = notes.map(({ reason }) => reason).join("\n");
    expect([created, reasons.includes("cycle"), reasons.includes("ERR_"), /INVALID/.test(reasons)]).toEqual([
      size,
      true,
      false,
      false,
    ]);
    for (const { id, status } of issues) expect(stored[id].status).toBe(status === "closed" ? "DONE" : "INIT");
  });

  it("loses none of an oversized text", async () => {
    const [title, description, text] = ["題".repeat(1200), "😀".repeat(40_000), "é".repeat(40_000)];
    const labels = ["l".repeat(300), ...times(25, String)];
    const file = beadsFile(
      issue("big", { title, description, labels, comments: [{ text }] }),
      issue("odd", { title: " ", description: "a\ud800\0b" }),
    );
    const { stored, said } = await imported(server, "beads", file, "big");
    const kept = [stored.big.description, ...(await commentsOf("big"))].join();
    expect(["題", "😀", "é"].map((letter) => kept.split(letter).length - 1)).toEqual([1200, 40_000, 40_000]);
    expect([stored.big.title.length, stored.big.labels.length]).toEqual([1000, 20]);
    expect(said("big")).toMatch(/title was cut.*200 characters.*goes on in comments.*was split.*Left out: 18/s);
    expect(stored.odd.title).toBe("Untitled item odd");
    expect(await imported(server, "beads", file, "big")).toMatchObject({ created: 0, comments: 0 });
  });

  it("reads a status and a priority however they were typed", async () => {
    const file = beadsFile(
      issue("typed", { status: "Ｃｌｏｓｅｄ", priority: "High." }),
      issue("pin", { status: "Pinned." }),
    );
    const { stored } = await imported(server, "beads", file, "typed");
    expect(Object.values(stored)).toMatchObject([{ status: "DONE", priority: "high" }]);
  });

  it("names the cause when a file is no backlog", async () => {
    const cases = [
      ["beads", newFile("[\n1]"), "line 1"],
      ["beads", newFolder(), "holds no .beads/issues.jsonl"],
      ["beads", newFile(Buffer.from([0xff, 0xfe, 0x7b, 0])), "not valid UTF-8"],
      ["taskmaster", newFile('{"tasks": ['), "not valid JSON"],
      ["taskmaster", newFile("{}"), 'no list of "tasks"'],
      ["backlog", newFile(""), "no Backlog.md folder"],
    ];
    for (const [format, path, cause] of cases) {
      const { code, stderr } = await cairn(["import", format, path, "--project", "none"], server);
      expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
    }
  });
});

describe("gates", () => {
  const gated = (prefix) =>
    beadsFile(
      issue(`${prefix}-open`, { status: "hooked", dependencies: [blocks(`${prefix}-shut`)] }),
      issue(`${prefix}-shut`, closed),
    );

  async function expectRefusal(target, project, gate) {
    const before = await logSize(target);
    const { code, stderr } = await cairn(["import", "beads", gated(project), "--project", project], target);
    expect([code, stderr]).toEqual([2, expect.stringMatching(`gates: ${gate}.*--open-only`)]);
    expect(await logSize(target)).toBe(before);
  }

  it.each(["stepwise", "reflection", "ci", "approval"])("stops before writing if the project has %s", async (gate) => {
    await admin.put(`/projects/${gate}`, { gates: [gate] });
    await expectRefusal(server, gate, gate);
    const { stored, said } = await imported(server, "beads", gated(gate), gate, "--open-only");
    expect(fieldOf(stored, "status")).toEqual({ [`${gate}-open`]: gate === "stepwise" ? "INIT" : "APPLY" });
    expect(said(`${gate}-shut`)).toContain("skipped");
  });

  it("stops for a default gate too", async () => {
    const strict = await startRuntime({ env: { CAIRN_DEFAULT_GATES: "reflection" } });
    await expectRefusal(strict, "plain", "reflection");
    await strict.stop();
  });
});

describe("running it again", () => {
  const same = { author: "a", text: "Same" };
  const family = (name) => [
    issue(name, { ...closed, comments: [same, same] }),
    issue(`${name}.1`, { ...closed, dependencies: [childOf(name)] }),
  ];

  it("writes nothing in a dry run, and foretells the real one", async () => {
    const [file, before] = [beadsFile(...family("dry"), issue("dry/x")), await logSize(server)];
    const { created, closed, comments, notes, tasks } = await imported(server, "beads", file, "dry", "--dry-run");
    expect([created, await logSize(server)]).toEqual([3, before]);
    expect(await imported(server, "beads", file, "dry")).toMatchObject({ created, closed, comments, notes, tasks });
  });

  it("never overwrites another task, deleted or not, and links to the new id", async () => {
    await admin.task("mine", { project_id: "own", title: "Issue mine" });
    await admin.task("own-mine");
    await admin.remove("/tasks/own-mine");
    const file = beadsFile(issue("mine", closed), issue("next", { dependencies: [blocks("mine")] }));
    const { stored } = await imported(server, "beads", file, "own");
    expect([stored.next.depends_on, stored["own-mine-2"].status]).toEqual([["own-mine-2"], "DONE"]);
    expect(await admin.history("mine")).toHaveLength(1);
    expect((await imported(server, "beads", file, "own")).created).toBe(0);
  });

  it.each([
    ["a parent and its subtask", 1],
    ["a thought and DONE", 3],
    ["two equal comments", 5],
  ])("finishes, under another token, a run that was cut off between %s", async (_place, stop) => {
    const writes = 8;
    const [name, before] = [`cut${stop}`, await logSize(server)];
    const file = beadsFile(...family(name));
    let left = stop;
    const proxy = await startProxy(server, async ({ method }, forward) => {
      const reply = await forward();
      return method === "GET" || --left > 0 ? reply : undefined;
    });
    const { code, stderr } = await cairn(["import", "beads", file, "--project", name], proxy);
    expect([code, stderr]).toEqual([3, expect.stringContaining("run the same command again")]);
    const { token } = await admin.as("agent", name);
    const { stored } = await imported(server, "beads", file, name, "--token", token);
    expect(fieldOf(stored, "status")).toEqual({ [name]: "DONE", [`${name}.1`]: "DONE" });
    expect(await logSize(server)).toBe(before + writes + 1);
  });

  it("steps round an id that a token limited to the project cannot see", async () => {
    await admin.task("unseen", { project_id: "theirs" });
    const { token } = await admin.as("agent", "limited", ["ours"]);
    const file = beadsFile(issue("unseen", closed), issue("after", { dependencies: [blocks("unseen")] }));
    const { stored } = await imported(server, "beads", file, "ours", "--token", token);
    expect([stored.after.depends_on, stored["ours-unseen"].status]).toEqual([["ours-unseen"], "DONE"]);
    expect((await imported(server, "beads", file, "ours", "--token", token)).created).toBe(0);
  });

  it("waits out a rate limit, and shows progress meanwhile", async () => {
    let isLimited = true;
    const proxy = await startProxy(server, async ({ method }, forward) => {
      if (method === "GET" || !isLimited) return forward();
      isLimited = false;
      return Response.json({ code: "ERR_RATE_LIMITED", message: "Wait.", retry_after: 5 }, { status: 429 });
    });
    const { code, stderr } = await cairn(["import", "beads", beadsFile(issue("slow")), "--project", "slow"], proxy);
    expect([code, stderr]).toEqual([0, expect.stringContaining("Creating tasks: 0 of 1")]);
  });

  it("undoes nobody's work, and brings back nothing that was deleted or redacted", async () => {
    const issues = [
      ...["edited", "moved", "deleted"].map((id) => issue(id)),
      issue("reopened", closed),
      issue("secret", { description: "hunter2" }),
      issue("leak", { comments: [{ text: "hunter2" }, { text: "Fine" }] }),
    ];
    await imported(server, "beads", beadsFile(...issues), "used");
    await admin.patch("/tasks/edited", { title: "Mine now", description: "Rewritten" });
    await admin.patch("/tasks/moved", { project_id: "elsewhere" });
    await admin.remove("/tasks/deleted");
    await admin.post("/tasks/reopened/reopen", { reason: "Not done" });
    for (const entry of [(await admin.history("secret"))[0], (await admin.history("leak"))[1]])
      await admin.post("/redactions", { index: entry.log_index, reason: "A password" });
    const { token } = await admin.as("agent", "second");
    const before = await logSize(server);
    const { said } = await imported(server, "beads", beadsFile(...issues), "used", "--token", token);
    expect(await logSize(server)).toBe(before);
    expect(said("reopened")).toContain("worked on in Cairn");
  });

  it("adds what the source has gained", async () => {
    const created_at = "2020-01-01T00:00:00Z";
    await imported(server, "beads", beadsFile(issue("grow", { created_at }), issue("done", closed)), "grow");
    const later = beadsFile(
      issue("grow", { ...closed, created_at, title: "Renamed", comments: [same] }),
      issue("done", closed),
      issue("done.1", { ...closed, dependencies: [childOf("done"), blocks("grow")] }),
    );
    const { stored, said, ...counts } = await imported(server, "beads", later, "grow");
    expect(counts).toMatchObject({ created: 1, closed: 2, comments: 1, existing: 2 });
    expect(stored).toMatchObject({ grow: { title: "Issue grow", status: "DONE" }, "done.1": { depends_on: ["grow"] } });
    expect(said("grow")).toContain("changed since it was imported");
  });

  it("adds nothing after a restore, and leaves a history that verifies", async () => {
    const file = beadsFile(...family("kept"), issue("kept", { title: "Doubled" }));
    await imported(server, "beads", file, "kept");
    expect(await exportAndVerify(server)).toMatchObject({ code: 0 });
    const [backup, fresh] = [join(newFolder(), "export.jsonl"), await startRuntime()];
    await cairn(["export", "-o", backup], server);
    expect((await cairn(["restore", backup, "--key", await admin.get("/log/key")], fresh)).code).toBe(0);
    const before = await logSize(fresh);
    expect(await imported(fresh, "beads", file, "kept")).toMatchObject({ existing: 3 });
    expect(await logSize(fresh)).toBe(before);
  });
});

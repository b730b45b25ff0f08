import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { beadsFile, blocks, childOf, closed, commentsOf, folderOf, imported, issue } from "../support/backlogs.ts";
import { times } from "../support/client.ts";
import { cairn, exportAndVerify, newFile, newFolder } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
let admin;

beforeAll(async () => {
  server = await startRuntime();
  admin = server.admin;
});

afterAll(async () => {
  expect(await exportAndVerify(server)).toMatchObject({ code: 0 });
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
      "Changed (10):",
      "  missing: Its parent nobody was dropped: that is not among the imported items.",
      "  epic.1: Its parent missing was dropped: a task has one parent, which is epic.",
      "  late: Its parent shut was dropped: that is closed, and a finished task has no open subtask.",
      "  deep10: Its parent deep9 was dropped: subtasks go 10 levels deep.",
      "  missing: Its dependency on nowhere was dropped: that is not among the imported items.",
      "  ring-b: Its dependency on ring-a was dropped: that would make a cycle.",
      "  epic: Its dependency on epic.1 was dropped: that would make a cycle.",
      "  twice: Its id is dirt-twice, since its own is taken, doubled or not valid.",
      "  ring-b: It is parked until it is claimed by its id, because it waits for ring-a, and that link was not kept.",
      "  epic: It is parked until it is claimed by its id, because it waits for epic.1, and that link was not kept.",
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
    const kept = [stored.big.description, ...(await commentsOf(admin, "big"))].join();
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

  it("reads a subtask's bare dependency as a task where no other sibling fits", async () => {
    const subtasks = [
      { id: 1, dependencies: [11, 1] },
      { id: 2, dependencies: [1] },
    ];
    const file = newFile(JSON.stringify({ tasks: [{ id: 1 }, { id: 2, subtasks }, { id: 11 }] }));
    const { stored } = await imported(server, "taskmaster", file, "bare");
    expect([stored["2.1"].depends_on, stored["2.2"].depends_on]).toEqual([["11", "1"], ["2.1"]]);
  });

  it("keeps fields that it does not know, and lists all else that it leaves out", async () => {
    const tasks = [{ id: "tm", title: "T", expansionPrompt: "Split it\nin two" }];
    const folder = folderOf({
      "tasks/md.md": "---\ntitle: T\nrisk: Data loss\n---\n",
      "tasks/x.txt": "Text",
      "archive/old/task-9.md": "---\ntitle: Old\n---\n",
    });
    await imported(server, "beads", beadsFile(issue("bd", { spec_id: "RFC 1", comment_count: 0 })), "other");
    const tagged = await imported(
      server,
      "taskmaster",
      newFile(JSON.stringify({ tasks, metadata: { description: "Why" } })),
      "other",
    );
    const { stored, notes } = await imported(server, "backlog", folder, "other");
    expect(stored.bd.description).toContain("## Other fields\n\n- spec_id: RFC 1\n\n");
    expect(stored.tm.description).toContain("- expansionPrompt: Split it\n  in two");
    expect(stored.md.description).toContain("- risk: Data loss");
    expect([...tagged.notes, ...notes].map(({ item }) => item)).toEqual([
      "metadata of tag master",
      "archive/old/task-9.md",
      "tasks/x.txt",
    ]);
  });

  it("names the cause when a file is no backlog", async () => {
    const deep = (open, close) => open.repeat(3000) + close.repeat(3000);
    const cases = [
      ["taskmaster", newFile(`{"tasks":[${deep('{"id":1,"subtasks":[', "]}")}]}`), "nested more than 200 deep"],
      ["beads", newFile(`{"id":"a","notes":${deep("[", "]")}}`), "nested more than 200 deep"],
      ["backlog", folderOf({ "tasks/a.md": `---\nlabels: ${deep("[", "]")}\n---\n` }), "Its YAML is"],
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

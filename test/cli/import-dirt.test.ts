import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { beadsFile, blocks, childOf, closed, commentsOf, imported, issue } from "../support/backlogs.ts";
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

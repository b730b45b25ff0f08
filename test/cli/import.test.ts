import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { blocks, childOf, closed, commentsOf, fieldOf, folderOf, imported, issue } from "../support/backlogs.ts";
import { formatLines } from "../support/client.ts";
import { exportAndVerify, newFile } from "../support/node.ts";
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
    expect(await commentsOf(admin, "bd-1.1")).toEqual([
      "witness wrote in beads on 2020-02-02T00:00:00Z:\n\nStill there.",
    ]);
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
    expect(await commentsOf(admin, "BACK-4.10")).toEqual([
      "@ann wrote in Backlog.md on 2020-01-01 10:00:\n\nAbove\n---\nbelow",
      "@bo wrote in Backlog.md on 2020-01-02:\n\nTwo",
    ]);
    expect(said("tasks/back-6 - D.md")).toMatch(/^skipped: Its YAML is not valid.*line 3/);
    expect(said("decisions/decision-1 - H.md")).toContain("skipped");
  });
});

import { afterAll, beforeAll, describe, expect, it } from "vitest";
import {
  beadsFile,
  blocks,
  childOf,
  closed,
  folderOf,
  imported,
  issue,
  logSize,
  startProxy,
} from "../support/backlogs.ts";
import { cairn, exportAndVerify, newFile } from "../support/node.ts";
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

const linked = (id, ...dependencies) => issue(id, { dependencies });
const link = (type, depends_on_id, metadata) => ({ type, depends_on_id, metadata });

async function claimAll(project_id) {
  const { task } = await admin.post("/claims", { project_id });
  return task ? [task.id, ...(await claimAll(project_id))].sort() : [];
}

describe("what the source holds back is not handed out", () => {
  it("by a beads issue's own fields", async () => {
    const file = beadsFile(
      issue("plain"),
      issue("begun", { status: "in_progress" }),
      issue("due", { defer_until: "2001-01-01T00:00:00Z" }),
      issue("later", { status: "deferred", defer_until: "2999-01-01T00:00:00.123456789-08:00" }),
      linked("later.1", childOf("later")),
      linked("form.1.1", childOf("form.1")),
      issue("last", { defer_until: "9999-12-31T23:59:59-05:00" }),
      issue("vague", { defer_until: "some day" }),
      issue("pin", { pinned: true }),
      issue("bd-mol-1"),
      issue("form", { is_template: true }),
      linked("form.1", childOf("form")),
      ...["deferred", "blocked", "hooked", "review", "custom"].map((status) => issue(status, { status })),
      ...["gate", "molecule", "merge-request", "role", "rig"].map((issue_type) => issue(issue_type, { issue_type })),
      linked("step", childOf("molecule")),
    );
    const { stored, said } = await imported(
      { ...server, env: { ...server.env, CAIRN_TOKEN: (await admin.as("agent")).token } },
      "beads",
      file,
      "own",
    );
    expect((await admin.history("later")).map(({ actor }) => actor)).toEqual(["agent", "agent"]);
    expect(stored.later.waiting).toMatchObject({ for: "time", until: "2999-01-01T08:00:00.123Z" });
    expect(said("blocked")).toContain("parked until it is claimed by its id, because its status is blocked.");
    expect(said("merge-request")).toBe("skipped: Its type is merge-request, which is not work.");
    expect(await claimAll("own")).toEqual(["begun", "due", "plain", "step"]);
    expect(await admin.post("/claims", { id: "deferred" })).toMatchObject({ task: { waiting: null } });
  });

  it("by beads' links, also where a link cannot be kept", async () => {
    const file = beadsFile(
      issue("a"),
      issue("passed", { ...closed, close_reason: "Shipped" }),
      issue("failed", { ...closed, close_reason: "Failed twice" }),
      linked("short", { id: "a", type: "blocks" }),
      linked("shown", { id: "a", dependency_type: "blocks" }),
      linked("bare", "a"),
      linked("related", { id: "a", dependency_type: "related" }),
      ...["a", "passed", "failed"].map((id) => linked(`if-${id}`, link("conditional-blocks", id))),
      issue("fan"),
      issue("fan.1", { parent: "fan" }),
      issue("fan.2", { ...closed, parent: "fan" }),
      linked("all", link("waits-for", "fan")),
      linked("any", link("waits-for", "fan", '{"gate":"any-children"}')),
      issue("timer", { issue_type: "gate" }),
      issue("over", { ...closed, issue_type: "gate" }),
      linked("gated", blocks("timer")),
      linked("ungated", blocks("over")),
      linked("outside", blocks("external:web:login")),
      issue("mol", { issue_type: "molecule", dependencies: [blocks("a")] }),
      linked("mol.1", childOf("mol")),
    );
    const { stored } = await imported(server, "beads", file, "links");
    expect(stored.all).toMatchObject({ depends_on: ["fan", "fan.1"], waiting: null });
    expect(await claimAll("links")).toEqual(["a", "any", "fan.1", "if-failed", "related", "ungated"]);
    await admin.think("a");
    await admin.patch("/tasks/a", { status: "DONE", force: true });
    expect(await claimAll("links")).toEqual(["bare", "short", "shown"]);
  });

  it("by the status in the other formats", async () => {
    const tasks = ["pending", "deferred", "blocked"].map((status, id) => ({ id, title: "T", status }));
    await imported(server, "taskmaster", newFile(JSON.stringify({ tasks })), "words");
    const files = ["On Hold", "Ready"].map((status, id) => [`tasks/m-${id}.md`, `---\nstatus: ${status}\n---\n`]);
    await imported(server, "backlog", folderOf(Object.fromEntries(files)), "words");
    expect(await claimAll("words")).toEqual(["0", "m-1"]);
  });

  it("after an interruption, and a later run neither parks twice nor undoes a person's work", async () => {
    const file = (fields) =>
      beadsFile(...["p", "q", "r"].map((id) => issue(id, { status: "deferred", ...fields[id] })));
    const broken = await startProxy(server, async ({ method }, forward) =>
      method === "DELETE" ? undefined : forward(),
    );
    expect(await cairn(["import", "beads", file({}), "--project", "again"], broken)).toMatchObject({ code: 3 });
    await imported(server, "beads", file({}), "again");
    expect(await claimAll("again")).toEqual([]);
    await admin.post("/claims", { id: "p" });
    await admin.remove("/tasks/p/claim", { force: true });
    const size = await logSize(server);
    await imported(server, "beads", file({}), "again");
    expect(await logSize(server)).toBe(size);
    const { stored, said } = await imported(server, "beads", file({ q: closed, r: { status: "open" } }), "again");
    expect([stored.q.status, said("r")]).toEqual(["DONE", expect.stringContaining("stays parked")]);
    expect(await claimAll("again")).toEqual(["p"]);
  });
});

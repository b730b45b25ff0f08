import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import {
  beadsFile,
  blocks,
  childOf,
  closed,
  fieldOf,
  imported,
  issue,
  logSize,
  startProxy,
} from "../support/backlogs.ts";
import { cairn, exportAndVerify, newFolder } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
let admin;

beforeAll(async () => {
  server = await startRuntime();
  admin = server.admin;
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

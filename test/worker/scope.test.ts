import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import { SCOPED_TABLES } from "../../src/core/platform/scoped-database.ts";
import { CATALOGUE } from "../../src/core/service/catalogue.ts";
import { COMMIT, ci, expectValid, ids, OTHER_COMMIT } from "../support/fleet.ts";
import { partOf, said } from "../support/transcripts.ts";
import {
  admin,
  BASE,
  connectMcp,
  fetchWorker,
  holdCommit,
  ledgerSize,
  query,
  taskObject,
  useSettings,
  useSettingsIn,
} from "../support/workerd.ts";

let outsider;
let hiddenRecord;
let ownRecord;

/** Everything of the other project has "hush" in it. */
beforeEach(async () => {
  outsider = await admin.as("lead", "outsider", ["mine"]);
  const insider = await admin.as("lead", "hush-actor");
  await insider.put("/projects/hush", { required_checks: ["hush"] });
  await insider.task("hush-task", {
    title: "hush word",
    project_id: "hush",
    labels: ["x"],
    status: "VERIFY",
    gates: ["approval"],
  });
  await insider.task("hush-loose", { title: "hush word" });
  await insider.patch("/tasks/hush-task", { commit: OTHER_COMMIT });
  await insider.post("/sessions", { session_id: "hush-session", intent: "hush" });
  hiddenRecord = await insider.think("hush-task", "hush word", { type: "decision", session_id: "hush-session" });
  await insider.post("/sessions/hush-session/finalize");
  await insider.post(
    "/tasks/hush-task/transcripts",
    partOf(0, [said("hush word")], { transcript_id: "x", program: "hush" }),
  );
  await insider.post("/tasks/hush-task/comments", { text: "hush word?", question: true });
  await ci.report({ commit: OTHER_COMMIT, name: "hush", status: "failure" });
  await outsider.task("t", { title: "own word", labels: ["x"] });
  ownRecord = await outsider.think("t", "own word", { type: "decision" });
});

/** Input that an operation accepts, aimed at what is hidden or at the caller's own. */
function callsOf({ rest, input }, isOwn) {
  const task = isOwn ? "t" : "hush-task";
  const values = {
    ...{
      id: rest.path.startsWith("/projects") ? "mine" : task,
      task_id: task,
      parent_id: isOwn ? undefined : task,
      project_id: isOwn ? "mine" : "hush",
    },
    ...{
      record_id: (isOwn ? ownRecord : hiddenRecord).id,
      session_id: isOwn ? undefined : "hush-session",
      name: "hush-actor",
    },
    ...{
      title: "t",
      type: "plan",
      content: "c",
      text: "c",
      comment: "c",
      reason: "r",
      intent: "i",
      query: "word",
      from: 1,
      index: 1,
    },
    ...{ transcript_id: "x", part: 0, program: "p", events: [] },
    ...{ records: [{ type: "plan", content: "c" }], commit: isOwn ? COMMIT : OTHER_COMMIT },
  };
  const path = rest.path.replace(/\{(\w+)\}/g, (_match, name) => values[name] ?? "none");
  const free = Object.keys(input.shape).filter(
    (name) => values[name] !== undefined && !rest.path.includes(`{${name}}`),
  );
  const required = free.filter((name) => !input.shape[name].safeParse(undefined).success);
  return [required, ...free.map((name) => [...required, name])].map((names) => {
    const fields = Object.fromEntries(names.map((name) => [name, values[name]]));
    return rest.method === "GET"
      ? [rest.method, `${path}?${new URLSearchParams(fields)}`]
      : [rest.method, path, fields];
  });
}

describe("a token with projects", () => {
  it("learns nothing of another project from any operation, and changes nothing in it", async () => {
    const hiddenState = () =>
      query("SELECT * FROM tasks WHERE id GLOB 'hush*'").then(async (rows) => [rows, await admin.history("hush-task")]);
    const before = await hiddenState();
    let answered = 0;
    for (const operation of CATALOGUE.toSorted(
      (a, b) => Number(a.name === "task_delete") - Number(b.name === "task_delete"),
    )) {
      for (const call of [true, false].flatMap((isOwn) => callsOf(operation, isOwn))) {
        const { status, body } = await outsider.send(...call);
        if (status < 300) answered++;
        // A reply may repeat an id that the call itself named.
        const named = JSON.stringify(call).match(/hush[\w-]*/g) ?? [];
        // A new subtask's id is the parent's that the call named, with a suffix.
        const shown =
          JSON.stringify(body)
            .replace(/(hush-task)-\w{4}/g, "$1")
            .match(/hush[\w-]*( word)?/g) ?? [];
        expect([status < 500, shown.filter((text) => !named.includes(text))], JSON.stringify(call)).toEqual([true, []]);
        if (named.includes("hush-task") && operation.rest.path.includes("/tasks/{"))
          expect([call, status]).toEqual([call, 404]);
      }
    }
    expect([answered > 60, await hiddenState()]).toEqual([true, before]);
    await expectValid();
  });

  it("learns nothing of another project from any page", async () => {
    const signedIn = await fetchWorker(`${BASE}/ui/sign-in`, {
      method: "POST",
      body: new URLSearchParams({ token: outsider.token }),
    });
    const headers = { Cookie: signedIn.headers.get("Set-Cookie").split(";")[0] };
    const paths = new Set([
      "/ui",
      "/ui/search?query=word",
      "/ui/tasks/hush-task",
      "/ui/sessions/hush-session",
      "/ui/log/export",
      "/ui/tokens",
    ]);
    for (const path of paths) {
      const response = await fetchWorker(BASE + path, { headers });
      const html = await response.text();
      const shown = (html.match(/hush[\w-]*( word)?/g) ?? []).filter((text) => !path.endsWith(text));
      expect([path, response.status < 500, shown]).toEqual([path, true, []]);
      for (const [, link] of html.matchAll(/href="(\/ui[^"#]*)/g))
        if (paths.size < 80) paths.add(link.replaceAll("&amp;", "&"));
    }
    expect(paths).toContain("/ui/tasks/t");
  });

  it("reads a narrowed form of every table that holds anything of a project", async () => {
    const tables = await query(
      "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB 'sqlite_*'",
    );
    const whole = tables.map(({ name }) => name).filter((name) => !SCOPED_TABLES.includes(name));
    expect(whole.sort()).toEqual([
      "ci_shortlists",
      "consents",
      "d1_migrations",
      "derived_parts",
      "grants",
      "readiness_rebuild",
      "repair_marker",
      "repair_removals",
      "restore_marker",
      "stale_reads",
      "write_permit",
    ]);
  });

  it("counts, claims and waits only within its projects", async () => {
    await admin.task("hush-child", { parent_id: "t" });
    await admin.patch("/tasks/hush-child", { project_id: "hush" });
    await admin.task("after", { project_id: "mine", depends_on: ["hush-loose"] });
    const mcp = await connectMcp(outsider.token);
    expect(await mcp.call("task_list")).toMatchObject({
      total_count: 2,
      tasks: [{ id: "t", subtasks: { total: 0 } }, { id: "after" }],
    });
    expect((await outsider.patch("/tasks/t", { labels: [] })).subtasks).toEqual({ open: 0, total: 0 });
    expect(await outsider.post("/claims")).toMatchObject({ task: null, blocked: 2, waiting: 0 });
    expect((await outsider.refused("POST", "/claims", { id: "after" })).message).toContain("outside your projects");
    await admin.think("hush-loose", "hush", { type: "decision", supersedes: ownRecord.id });
    await admin.patch("/tasks/hush-loose", { status: "DONE" });
    expect(ids(await outsider.get("/next-actions?ready=true"))).toEqual(["after"]);
    expect(await outsider.post("/claims")).toMatchObject({ task: { id: "after" }, context: { decisions: [] } });
    expect(await outsider.records()).toEqual([ownRecord]);
    expect((await outsider.refused("GET", "/tasks/HUSH-TASK")).message).not.toContain("hush");
  });

  it("gets the log's key and proofs, but no export, full verification, policy or token list", async () => {
    for (const path of [
      "/log/key",
      "/log/checkpoint",
      "/log/consistency?from=1",
      `/thoughts/${ownRecord.id}/proof`,
      "/tasks/t/proof",
    ])
      await outsider.get(path);
    expect(await outsider.verify("t")).toMatchObject({ valid: true });
    for (const call of [
      ["GET", "/export"],
      ["GET", "/verify"],
      ["GET", "/tokens"],
      ["PUT", "/projects/mine", {}],
    ]) {
      expect(await outsider.refused(...call)).toMatchObject({ code: "ERR_FORBIDDEN", projects: ["mine"] });
    }
    const { tokens } = await (await admin.as("auditor")).get("/tokens");
    expect(tokens.find(({ name }) => name === "outsider").projects).toEqual(["mine"]);
  });

  it("makes tasks in its projects only, and moves none out", async () => {
    expect((await outsider.get("/tasks/t")).project_id).toBe("mine");
    for (const [call, code] of [
      [["POST", "/tasks", { title: "t", project_id: "hush" }], "ERR_FORBIDDEN"],
      [["PATCH", "/tasks/t", { project_id: "other" }], "ERR_FORBIDDEN"],
      [["PATCH", "/tasks/t", { clear: ["project_id"] }], "ERR_FORBIDDEN"],
      [["PATCH", "/tasks/t", { depends_on: ["hush-task"] }], "ERR_NOT_FOUND"],
      [["PATCH", "/tasks/t", { parent_id: "hush-task" }], "ERR_NOT_FOUND"],
      [["PATCH", "/tasks/hush-task", { if_revision: 1 }], "ERR_NOT_FOUND"],
      [["POST", "/tasks/t/thoughts", { type: "plan", content: "c", supersedes: hiddenRecord.id }], "ERR_NOT_FOUND"],
      [
        [
          "POST",
          "/tasks/t/thoughts",
          { type: "plan", content: "c", session_id: (await admin.post("/sessions", { intent: "i" })).session_id },
        ],
        "ERR_SESSION_NOT_FOUND",
      ],
    ]) {
      expect((await outsider.refused(...call)).code, JSON.stringify(call)).toBe(code);
    }
    for (const fields of [
      { role: "agent", projects: [] },
      { role: "agent", projects: "" },
      { role: "admin", projects: ["p"] },
    ]) {
      expect((await admin.refused("POST", "/tokens", { name: "n", ...fields })).message).toContain("projects");
    }
  });

  it("loses a task that is moved away, for a warm append and a repeated write too", async () => {
    await outsider.post("/sessions", { session_id: "s", intent: "i" });
    const writes = [
      ["POST", "/tasks/t/thoughts", { type: "plan", content: "c", session_id: "s", idempotency_key: "k1" }],
      ["PATCH", "/tasks/t", { status: "PLAN", idempotency_key: "k2" }],
      ["POST", "/claims", { idempotency_key: "k3" }],
    ];
    for (const write of writes) expect((await outsider.send(...write)).status).toBeLessThan(300);
    await admin.patch("/tasks/t", { project_id: "hush", title: "hush", force: true });
    const size = await ledgerSize();
    for (const write of [...writes, ["POST", "/tasks/t/thoughts", { type: "plan", content: "c" }]]) {
      const refusal = await outsider.refused(...write);
      expect([refusal.code, JSON.stringify(refusal).includes("hush")]).toEqual(["ERR_NOT_FOUND", false]);
    }
    expect([await ledgerSize(), (await outsider.post("/sessions/s/finalize")).record_count]).toEqual([size, 1]);
    await expectValid();
  });

  it("cannot append to a task that another instance moves away before the commit", async () => {
    const hold = holdCommit();
    await useSettingsIn(taskObject("t"), { DB: hold.DB });
    const refusal = outsider.refused("POST", "/tasks/t/thoughts", { type: "plan", content: "c" });
    await hold.reached();
    useSettings({ TASK_CHAIN: { getByName: () => env.TASK_CHAIN.getByName("another instance") } });
    await admin.patch("/tasks/t", { project_id: "hush" });
    hold.release();
    expect((await refusal).code).toBe("ERR_NOT_FOUND");
  });
});

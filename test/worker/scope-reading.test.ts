// What a token with projects finds, follows and is told in a refusal.
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it } from "vitest";
import { Inspection } from "../../src/core/model/inspection.ts";
import { scopedDatabase } from "../../src/core/platform/scoped-database.ts";
import { parseVerifier } from "../../src/core/proof/note.ts";
import { openTaskProof } from "../../src/core/proof/verify-task-proof.ts";
import { sleep } from "../support/client.ts";
import { COMMIT, ci, expectValid, finish, inSeconds, OTHER_COMMIT } from "../support/fleet.ts";
import { admin } from "../support/workerd.ts";

let outsider;

beforeEach(async () => {
  outsider = await admin.as("lead", "outsider", ["mine", "ours"]);
  await admin.task("hush", { project_id: "hush" });
  await admin.task("t", { project_id: "mine" });
});

async function adopt(id, parent_id) {
  await admin.task(id, { parent_id });
  await admin.patch(`/tasks/${id}`, { project_id: "mine" });
}

describe("a scoped token's refusal", () => {
  it("names only the hidden parent that its own task names", async () => {
    await admin.task("hush-other");
    await admin.task("hush-top", { project_id: "hush", depends_on: ["hush", "hush-other"] });
    await admin.task("middle", { parent_id: "hush-top" });
    await adopt("kid", "middle");
    await admin.task("grandkid", { parent_id: "kid" });
    for (const id of ["kid", "grandkid"]) {
      const refusal = await outsider.refused("POST", "/claims", { id });
      expect(refusal.message.match(/middle/g)).not.toBeNull();
      expect(JSON.stringify([refusal, await outsider.get(`/tasks/${id}`)])).not.toContain("hush");
    }
    expect((await admin.refused("POST", "/claims", { id: "kid" })).message).toContain("hush-other");
  });

  it("does not tell how a hidden task ended", async () => {
    await adopt("kid", "hush");
    await finish("kid");
    await finish("hush");
    const refusals = async () =>
      [
        await outsider.refused("POST", "/tasks/kid/reopen", { reason: "r" }),
        await outsider.refused("POST", "/tasks", { id: "hush", title: "t", project_id: "mine" }),
      ].map(({ code, status, message }) => ({ code, status, message }));
    const whileDone = await refusals();
    expect(whileDone).toMatchObject([
      { message: expect.stringContaining("The parent of kid is outside your projects") },
      { code: "ERR_TASK_EXISTS" },
    ]);
    await admin.remove("/tasks/hush");
    expect(await refusals()).toEqual(whileDone);
    expect((await admin.refused("POST", "/tasks", { id: "hush", title: "t" })).message).toContain("was deleted");
    await expectValid();
  });
});

describe("a scoped token", () => {
  async function follow(query) {
    const entries = [];
    for (let page = { has_more: true }; page.has_more; entries.push(...page.entries)) {
      page = await outsider.get(`/activity?limit=2&${query}${page.next_cursor ? `&cursor=${page.next_cursor}` : ""}`);
    }
    return entries.map(({ log_index }) => log_index);
  }
  async function find(query = "") {
    const found = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await outsider.get(`/search?query=walrus&limit=1&${query}${cursor && `&cursor=${cursor}`}`);
      found.push(...page.results.map(({ task_id }) => task_id));
      cursor = page.next_cursor;
    }
    return found.sort();
  }
  const indexesOf = async (...ids) =>
    (await Promise.all(ids.map(admin.history)))
      .flat()
      .map(({ log_index }) => log_index)
      .sort((a, b) => a - b);

  it("keeps the CI results of a commit that its task named earlier", async () => {
    await outsider.patch("/tasks/t", { commit: COMMIT });
    await ci.report({ commit: COMMIT, status: "failure" });
    await outsider.patch("/tasks/t", { commit: OTHER_COMMIT });
    const history = await outsider.history("t");
    expect(history.map(({ kind }) => kind)).toContain("ci");
    expect(history).toEqual(await admin.history("t"));
    await admin.patch("/tasks/t", { project_id: "hush" });
    expect(await follow("")).toEqual([]);
  });

  it("finds and follows its own entries only, and loses those of a task that is moved away", async () => {
    await admin.task("u", { project_id: "ours" });
    for (const id of ["hush", "t", "hush", "u", "hush", "t", "hush"]) await admin.think(id, "The walrus");
    const own = await indexesOf("t", "u");
    expect(await follow("")).toEqual(own);
    expect(await follow("order=newest")).toEqual(own.toReversed());
    expect(await follow(`since=${inSeconds(-600)}`)).toEqual(own);
    expect(await follow(`since=${inSeconds(600)}`)).toEqual([]);
    expect(await follow("task_id=t")).toEqual(await indexesOf("t"));
    expect([await find(), await find("task_id=u")]).toEqual([["t", "t", "u"], ["u"]]);
    const thoughts = await outsider.records("order=newest");
    expect(thoughts.map(({ task_id }) => task_id)).toEqual(["t", "u", "t"]);

    await admin.patch("/tasks/t", { project_id: "hush" });
    expect([await follow(""), await find()]).toEqual([await indexesOf("u"), ["u"]]);
    for (const query of ["task_id=t", "task_id=hush", "project_id=hush"]) {
      expect([query, await follow(query), await find(query)]).toEqual([query, [], []]);
    }
  });

  it("waits past other projects' entries for its own", async () => {
    const { next_cursor } = await outsider.get("/activity");
    const waiting = outsider.get(`/activity?wait_seconds=10&cursor=${next_cursor}`);
    await admin.think("hush");
    await sleep(200);
    const { log_index } = await admin.think("t");
    expect((await waiting).entries).toMatchObject([{ log_index }]);
  });

  it("claims across its projects by priority, and waits for a task of its own", async () => {
    await admin.task("urgent", { project_id: "ours", priority: "high" });
    for (const id of ["urgent", "t"]) expect((await outsider.post("/claims")).task.id).toBe(id);
    const waiting = outsider.post("/claims", { wait_seconds: 10 });
    await admin.task("hush-new", { project_id: "hush" });
    await sleep(200);
    await admin.task("fresh", { project_id: "ours" });
    expect((await waiting).task.id).toBe("fresh");
  });
});

describe("a scoped token's proof", () => {
  it("holds the token of a superseded record's author only if it can see that record", async () => {
    const [stranger, colleague] = [await admin.as("agent", "stranger", ["hush"]), await admin.as("agent", "colleague")];
    await admin.task("u", { project_id: "ours" });
    for (const record of [await stranger.think("hush"), await colleague.think("u")])
      await colleague.think("t", "Instead", { supersedes: record.id });
    const tokensIn = (proof) => proof.related.map(({ entry }) => entry.name);
    const proof = await outsider.get("/tasks/t/proof");
    expect([tokensIn(proof), tokensIn(await admin.get("/tasks/t/proof"))]).toEqual([
      ["colleague"],
      ["stranger", "colleague"],
    ]);
    expect(JSON.stringify(proof)).not.toContain("hush");

    const inspection = new Inspection();
    const key = await parseVerifier((await admin.get("/log/key")).trim());
    inspection.oneTask((await openTaskProof(proof, key, inspection)).lines);
    expect(inspection.result()).toEqual({});
  });
});

it.each([
  "DELETE FROM tasks",
  "/* first */ SELECT id FROM tasks",
  "(SELECT id FROM tasks)",
  "VALUES ((SELECT id FROM tasks))",
  "PRAGMA table_info(tasks)",
  "WITH one AS (SELECT 1) UPDATE tasks SET title = '' RETURNING id",
  "WITH one AS (SELECT 1) REPLACE INTO derived_parts SELECT id FROM tasks",
])("a scoped database refuses to run %s", (text) => {
  expect(() => scopedDatabase(env.DB, { actor: "outsider", projects: ["mine"] }).prepare(text)).toThrow("only SELECT");
});

// What an operation reads must not grow with the store. Each is counted at two sizes, since a query plan can say
// SEARCH and still read everything.
import { expect, it } from "vitest";
import { times } from "../support/client.ts";
import { COMMIT, ci, costOf, nextUp } from "../support/fleet.ts";
import { admin } from "../support/workerd.ts";

const MAX_ROWS = 200;

/** `grow(size)` adds to the store. Each of `operations` must read as few rows after a large addition as after a small one. */
async function expectFlatCost(sizes, grow, operations) {
  const counts = [];
  for (const size of sizes) {
    await grow(size);
    const rows = {};
    for (const [name, work] of Object.entries(operations)) rows[name] = (await costOf(work)).rows;
    counts.push(rows);
  }
  const [small, large] = counts;
  // The slack is for a token's look-up, which can fall into any call.
  const grown = Object.keys(operations).filter((name) => large[name] > Math.min(small[name] + 10, MAX_ROWS));
  expect(grown.map((name) => `${name}: ${small[name]} to ${large[name]}`)).toEqual([]);
}

const gets = (client, ...paths) => Object.fromEntries(paths.map((path) => [path, () => client.get(path)]));

it("lists thoughts by any filter without reading those that do not match", async () => {
  const [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
  await admin.task("t", { project_id: "large" });
  await admin.task("other", { project_id: "small" });
  await lead.think("other");
  const filters = [
    ...["type=decision", "type=reflection", "type=analysis", "actor=lead", "actor=nobody", "agent_id=lead"],
    ...["project_id=small", "project_id=none", "project_id=small&type=plan", "session_id=none"],
    ...[
      "task_id=t&type=decision",
      "task_id=t&actor=lead",
      "type=plan&limit=1",
      "actor=agent&limit=1",
      "task_id=t&limit=1",
    ],
  ];
  await expectFlatCost(
    [20, 400],
    async (size) => {
      await agent.batch("t", times(size, String));
      await agent.batch("t", times(size, String), { agent_id: "a label" });
    },
    gets(admin, ...filters.flatMap((filter) => [`/thoughts?${filter}`, `/thoughts?${filter}&order=newest`])),
  );
  expect((await admin.records("project_id=small")).map(({ actor }) => actor)).toEqual(["lead"]);
});

it("lists a project's conclusions, authors and sessions without reading its other thoughts, or other projects'", async () => {
  const [scoped, lead] = [await admin.as("agent", "scoped", ["p"]), await admin.as("lead")];
  await admin.task("t", { project_id: "p" });
  await admin.task("hidden", { project_id: "q" });
  await scoped.post("/sessions", { session_id: "own", intent: "i" });
  await lead.think("t", "decided", { type: "decision" });
  await scoped.think("t", "reflected", { type: "reflection", session_id: "own" });
  const found = {
    "type=decision": "decided",
    "actor=lead": "decided",
    "actor=lead&type=decision": "decided",
    "session_id=own": "reflected",
  };
  const paths = Object.keys(found).flatMap((filter) =>
    ["&limit=2", "&order=newest"].map((order) => `/thoughts?${filter}${order}`),
  );
  const within = (place) => paths.filter((path) => !path.includes("session")).map((path) => `${path}&${place}`);
  const grow = async (size) => {
    await admin.batch("t", times(size, String));
    await lead.batch("hidden", times(size, String), { type: "decision" });
  };
  await expectFlatCost([20, 200], grow, {
    ...gets(scoped, ...paths, ...within("task_id=t"), ...within("project_id=p"), ...within("project_id=q")),
    ...gets(scoped, ...within("task_id=hidden"), "/thoughts?limit=1", "/thoughts?limit=1&order=newest"),
    ...gets(admin, ...within("project_id=p&agent_id=lead")),
  });
  for (const [filter, content] of Object.entries(found))
    expect((await scoped.records(filter)).map((record) => record.content)).toEqual([content]);
});

it("judges approval and DONE without reading the task's thoughts", async () => {
  const [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
  await agent.task("t", { gates: ["reflection", "approval"], status: "VERIFY" });
  await agent.task("other");
  // The lead's conclusions elsewhere are what the indexes of types and of actors would lead through.
  const grow = async (size) => {
    await agent.batch("t", times(size, String));
    for (const type of ["decision", "reflection"]) await lead.batch("other", times(size / 10, String), { type });
  };
  await expectFlatCost([20, 400], grow, {
    "a claim": () => nextUp(agent, { id: "t" }),
    "a refused DONE": async () =>
      expect(await agent.refused("PATCH", "/tasks/t", { status: "DONE" })).toMatchObject({ code: "ERR_GATE_FAILED" }),
    reflection: () => agent.think("t", "r", { type: "reflection" }),
    approval: () => lead.post("/tasks/t/approval", {}),
    ...gets(lead, "/tasks?needs=approval"),
    DONE: () => agent.patch("/tasks/t", { status: "DONE" }),
    reopening: () => lead.post("/tasks/t/reopen", { reason: "again" }),
    "a move": () => agent.patch("/tasks/t", { status: "VERIFY" }),
  });
});

it("lists open tasks, and a token's projects, without reading the finished tasks", async () => {
  const scoped = await admin.as("agent", "scoped", ["p", "unused"]);
  await admin.task("t", { project_id: "p" });
  const end = async () => {
    const { id } = await admin.task(undefined, { project_id: "p" });
    await admin.patch(`/tasks/${id}`, { status: "CANCELLED" });
  };
  const paths = ["/next-actions", "/next-actions?ready=true", "/next-actions?project_id=p", "/projects"];
  await expectFlatCost([1, 20], (size) => Promise.all(times(size, end)), {
    ...gets(admin, ...paths, "/tasks?needs=answer", "/tasks?needs=approval", "/tasks?claim=running"),
    ...Object.fromEntries(paths.map((path) => [`scoped ${path}`, () => scoped.get(path)])),
  });
  expect((await scoped.get("/projects")).projects.map(({ id }) => id)).toEqual(["p"]);
});

it("reads history, and renews a lease, without reading the earlier renewals", async () => {
  await admin.task("t");
  await admin.patch("/tasks/t", { commit: COMMIT });
  await admin.think("t");
  const { claim_id } = (await admin.post("/claims", { id: "t" })).claim;
  const renew = () => admin.post("/claims", { id: "t", claim_id });
  await expectFlatCost([5, 40], (size) => Promise.all(times(size, renew)), {
    ...gets(admin, "/tasks/t/history?limit=1", "/tasks/t"),
    renew,
  });
});

it("reads a commit's results once for a verdict, and none to store one", async () => {
  const scoped = await admin.as("agent", "scoped", ["p"]);
  await admin.task("t", { project_id: "p", gates: ["ci"] });
  await admin.patch("/tasks/t", { commit: COMMIT });
  await admin.think("t");
  let run = 0;
  const report = (name, status) => ci.report({ commit: COMMIT, name, status, attempt: ++run });
  const rerun = async (size) => {
    for (let turn = 0; turn < size; turn++) await report(turn % 2 ? "build" : "test", "failure");
  };
  await expectFlatCost([17, 63], rerun, {
    ...gets(admin, "/tasks/t/history?limit=1"),
    "a result": () => report("build", "success"),
  });
  for (const read of [
    () => admin.get("/tasks/t"),
    () => scoped.get("/tasks/t"),
    () => admin.refused("PATCH", "/tasks/t", { status: "DONE" }),
  ])
    expect((await costOf(read)).rows).toBeLessThan(10 * run);
  await report("test", "success");
  expect((await admin.patch("/tasks/t", { status: "DONE" })).ci.checks).toHaveLength(2);
  expect(await admin.verify()).toMatchObject({ valid: true, broken_rules: [] });
});

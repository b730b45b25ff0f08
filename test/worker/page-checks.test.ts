// What it costs a page to check what it shows, and whom it blames.
import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import { PageCheck } from "../../src/core/pages/page-check.ts";
import { readSignedRowProblems } from "../../src/core/pages/rows.ts";
import { workspaceOf } from "../../src/core/platform/workspace.ts";
import { inParallel } from "../support/client.ts";
import { COMMIT, ci } from "../support/fleet.ts";
import { countRowsRead } from "../support/rows-read.ts";
import { signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, interceptD1, tamper, useSettings, watchLog } from "../support/workerd.ts";

async function open(path, Cookie) {
  const response = await fetchWorker(BASE + path, { headers: { Cookie } });
  expect(response.status).toBe(200);
  return response.text();
}

it("pins the log once for all that a task's page shows", async () => {
  await admin.put("/projects/p", { gates: ["approval"] });
  await admin.task("parent", { project_id: "p" });
  await admin.task("t", { project_id: "p", parent_id: "parent" });
  await admin.think("t", "Chose the queue");
  const cookie = await signIn(admin.token);
  const calls = watchLog();
  expect(await open("/ui/tasks/t", cookie)).toContain("Chose the queue");
  expect(calls.filter(({ method }) => method === "pin")).toHaveLength(1);
});

it("blames only the project that is damaged, whatever the others are named", async () => {
  const ids = ["web", "web app"];
  for (const id of ids) await admin.put(`/projects/${encodeURIComponent(id)}`, { gates: ["approval"] });
  await tamper("UPDATE projects SET gates = '[]' WHERE id = 'web app'");
  const problems = await readSignedRowProblems(new PageCheck(workspaceOf(env)), "project", ids);
  expect([...problems.keys()]).toEqual(["web app"]);
});

it("checks each of a session's entries, also one that a later entry of its kind follows", async () => {
  await admin.task("t");
  await admin.post("/sessions", { session_id: "s", intent: "Choose a queue" });
  await admin.task("other");
  await admin.think("t", "Chose the database", { session_id: "s" });
  await admin.post("/sessions/s/finalize");
  await tamper("UPDATE ledger SET entry = (SELECT entry FROM ledger WHERE kind = 'session.sealed') WHERE idx = 2");
  expect(await open("/ui/sessions/s", await signIn(admin.token))).toContain("not the entry that the log signed");
});

it.each([10, 20])("reads a commit's results once for the inbox, though %i tasks name it", async (count) => {
  await inParallel(count, async (turn) => {
    await admin.task(`t${turn}`);
    await admin.patch(`/tasks/t${turn}`, { commit: COMMIT });
  });
  for (let turn = 0; turn < count; turn++) await ci.report({ commit: COMMIT, status: "success", name: `c${turn}` });
  const cookie = await signIn(admin.token);
  const { most, costliest } = await countRowsRead(() => open("/ui", cookie));
  expect(most, costliest).toBeLessThan(5 * count);
});

it("checks each entry of a short task once, though its page also verifies the whole history", async () => {
  const agent = await admin.as("agent");
  await agent.task("t");
  await agent.batch("t", ["One", "Two"]);
  const cookie = await signIn(admin.token);
  const calls = watchLog();
  expect(await open("/ui/tasks/t", cookie)).toContain("history verifies");
  expect(calls.flatMap(({ method, input }) => (method === "leaves" ? input[0] : [])).sort()).toEqual([0, 1, 2, 3]);
});

it("shows and verifies a task under review within the free plan's 50 calls to D1", async () => {
  const [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
  await admin.put("/projects/p", { gates: ["approval", "ci"] });
  await admin.task("parent", { project_id: "p" });
  await agent.task("t", { parent_id: "parent" });
  await agent.post("/sessions", { session_id: "s", intent: "Choose a queue" });
  await agent.think("t", "Chose the database", { session_id: "s" });
  await agent.patch("/tasks/t", { commit: COMMIT, status: "VERIFY" });
  await ci.report({ commit: COMMIT, status: "success", name: "test" });
  await lead.post("/tasks/t/approval", { commit: COMMIT });
  const cookie = await signIn(admin.token);
  let calls = 0;
  const DB = interceptD1((run) => {
    calls++;
    return run();
  });
  useSettings({ DB });
  expect(await open("/ui/tasks/t", cookie)).toContain("history verifies");
  expect(calls).toBeLessThanOrEqual(50);
});

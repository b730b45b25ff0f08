// For some minutes after a deploy, the Worker can meet objects that still run the last release.
import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import { COMMIT, ci } from "../support/fleet.ts";
import {
  admin,
  BASE,
  connectMcp,
  fetchWorker,
  interceptObjects,
  loggedEvents,
  useSettings,
} from "../support/workerd.ts";

const RETRYABLE = { code: "ERR_UNAVAILABLE", retryable: true, message: expect.stringContaining("upgraded") };

/** Real writers that are sent a command which they do not know. `alter` gets their failure. */
function notKnowingCommands(alter) {
  return interceptObjects(env.TASK_CHAIN, async (_run, _method, [write]) => {
    const command = { ...write.command, type: "from a later release" };
    const { failure } = await env.TASK_CHAIN.getByName("any").change({ ...write, command });
    return { failure: alter(failure) };
  });
}

async function expectRetryable(method, path, body) {
  const { status, headers, body: problem } = await admin.send(method, path, body);
  expect([status, headers.get("Retry-After"), problem]).toMatchObject([503, "1", RETRYABLE]);
}

it("answers 503 for a command that an older writer does not know, and 500 for this release's own bug", async () => {
  await admin.task("t");
  useSettings({ TASK_CHAIN: notKnowingCommands(({ code, message, fields }) => ({ code, message, fields })) });
  await expectRetryable("POST", "/tasks/t/comments", { text: "Hello" });
  expect(await (await connectMcp()).refused("task_comment", { id: "t", text: "Hello" })).toMatchObject(RETRYABLE);
  useSettings({ TASK_CHAIN: notKnowingCommands((failure) => failure) });
  expect((await admin.send("POST", "/tasks/t/comments", { text: "Hello" })).status).toBe(500);
});

it("passes on an older writer's refusal", async () => {
  const TASK_CHAIN = interceptObjects(env.TASK_CHAIN, async (run) => {
    const { code, message, fields } = (await run()).failure;
    return { failure: { code, message, fields } };
  });
  useSettings({ TASK_CHAIN });
  expect(await admin.refused("PATCH", "/tasks/none", { title: "T" })).toMatchObject({ status: 404 });
});

it("claims nothing after a hang-up, though the waiting room cannot free the seat", async () => {
  const hangUp = new AbortController();
  const WAITING_ROOM = interceptObjects(env.WAITING_ROOM, async (run, method) => {
    if (method === "leave") throw new TypeError('The RPC receiver does not implement the method "leave".');
    if (method !== "wait") return run();
    const waited = run();
    await admin.task("t");
    hangUp.abort();
    return waited;
  });
  useSettings({ WAITING_ROOM });
  const response = await fetchWorker(`${BASE}/v1/claims?wait_seconds=2`, {
    method: "POST",
    headers: { Authorization: `Bearer ${admin.token}` },
    signal: hangUp.signal,
  });
  expect(await response.json()).toMatchObject({ task: null });
  await expect.poll(() => loggedEvents("chore_failed")).toMatchObject([{ chore: "leave_waiting_room" }]);
  expect((await admin.get("/tasks/t")).claim).toBeNull();
});

it("answers 503 while the log's view has the shape of release 1.0", async () => {
  const LOG = interceptObjects(env.LOG, async (run) => {
    const { audit: _audit, ...value } = (await run()).value;
    return { value };
  });
  useSettings({ LOG });
  for (const path of ["/status", "/verify"]) await expectRetryable("GET", path);
  expect((await fetchWorker(`${BASE}/health`)).status).toBe(503);
});

it("gives a claimed task's CI verdict, though a writer of release 1.1 leaves it out", async () => {
  await admin.task("t");
  await admin.patch("/tasks/t", { commit: COMMIT });
  await ci.report({ commit: COMMIT, status: "failure", name: "test" });
  const TASK_CHAIN = interceptObjects(env.TASK_CHAIN, async (run) => {
    const { value } = await run();
    return { value: { ...value, task: { ...value.task, ci: null } } };
  });
  useSettings({ TASK_CHAIN });
  expect((await admin.post("/claims", { id: "t" })).task.ci).toMatchObject({ status: "failure" });
});

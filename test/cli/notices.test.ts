import { Webhook } from "standardwebhooks";
import { describe, expect, it, vi } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { sleep } from "../support/client.ts";
import { cairn, newFile, startServer } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";
import { listen, newCosigner } from "../support/witness.ts";

const SECRET = `whsec_${btoa("notices-test-secret-of-32-bytes!")}`;
const NEEDS_APPROVAL = { status: "VERIFY", gates: ["approval"] };

/** `replies` are used up one by one, and then it answers 200. An undefined one hangs. */
async function startReceiver(...replies) {
  const received = [];
  const url = await listen((body, { headers }) => {
    received.push({ id: headers["webhook-id"], ...new Webhook(SECRET).verify(body, headers) });
    return replies.length > 0 ? replies.shift() : { status: 200 };
  });
  const summary = () => received.map(({ type, task_id = "" }) => `${type} ${task_id}`.trim()).sort();
  const gets = (...expected) => vi.waitFor(() => expect(summary()).toEqual(expected.sort()), 40_000);
  return { received, gets, env: { CAIRN_NOTIFY_URL: url, CAIRN_NOTIFY_SECRET: SECRET } };
}

describe.concurrent("notices", () => {
  it("are sent again under one id to a receiver that fails, hangs and recovers, across a crash", async () => {
    const { received, gets, env } = await startReceiver(undefined, { status: 500 });
    const server = await startServer({ env });
    await server.admin.task("t", { ...NEEDS_APPROVAL, title: "<!channel> R&D\nnow", description: "private" });
    await gets("approval_needed t");
    await server.admin.think("t", "A write is not held up");
    expect(received).toHaveLength(1);
    await gets(...Array(2).fill("approval_needed t"));
    await sleep(500);
    await server.stop("SIGKILL");
    await startServer({ env, data: server.data });
    await gets(...Array(3).fill("approval_needed t"));
    const url = `${server.url}/ui/tasks/t`;
    const text = `Task t needs approval: &lt;!channel&gt; R&amp;D now\n${url}`;
    const { id, timestamp } = received[0];
    expect(received).toEqual(
      Array(3).fill({ id, type: "approval_needed", task_id: "t", url, text, mrkdwn: false, timestamp }),
    );
  });

  it("come once for each time that a person is needed, and never for old history", async () => {
    const before = await startRuntime();
    await before.admin.task("old", NEEDS_APPROVAL);
    await before.admin.post("/tasks/old/comments", { text: "Old?", question: true });
    await before.stop();
    const { received, gets, env } = await startReceiver();
    const { admin } = await startRuntime({ env, data: before.data });
    await admin.task("t", NEEDS_APPROVAL);
    await gets("approval_needed t");
    await admin.remove("/tasks/t/claim", { wait_for: "approval" });
    await admin.task("q");
    await admin.post("/tasks/q/comments", { text: "private", question: true });
    await gets("approval_needed t", "answer_needed q");
    await admin.post("/tasks/t/rework", { comment: "Again" });
    await admin.patch("/tasks/t", { status: "VERIFY" });
    await gets("approval_needed t", "answer_needed q", "approval_needed t");
    expect(new Set(received.map(({ id }) => id)).size).toBe(3);
    expect(JSON.stringify(received)).not.toContain("private");

    const next = await startReceiver();
    const restored = await startRuntime({ env: next.env });
    const restore = ["restore", newFile(await admin.get("/export")), "--key", (await admin.get("/log/key")).trim()];
    expect(await restored.admin.get("/search?query=again")).toMatchObject({ results: [] });
    expect(await cairn(restore, { env: restored.env })).toMatchObject({ code: 0 });
    await restored.admin.task("new", NEEDS_APPROVAL);
    await next.gets("approval_needed new");
    expect(await restored.admin.get("/search?query=again")).toMatchObject({ results: [{ kind: "task.reworked" }] });
  });

  it("tell once of a witness that refuses and a database that fills", async () => {
    const { gets, env } = await startReceiver();
    const { signingKey, verifierKey } = await generateKey("cairn.test/notices");
    const witness = `witness w ${newCosigner("witness.test/w").vkey} ${await listen(() => ({ status: 403 }))}`;
    const policy = `log ${verifierKey}\n${witness}\nquorum w`;
    const { admin } = await startRuntime({
      env: { ...env, CAIRN_SIGNING_KEY: signingKey, CAIRN_WITNESS_POLICY: policy, CAIRN_DATABASE_MB: "0.1" },
    });
    await admin.task("t");
    await admin.refused("GET", "/log/checkpoint?witnessed=true");
    await sleep(1100);
    await admin.task("a", NEEDS_APPROVAL);
    await gets("witness_refused", "database_filling", "approval_needed a");
    await admin.task("b", NEEDS_APPROVAL);
    await gets("witness_refused", "database_filling", "approval_needed a", "approval_needed b");
  });
});

it("leaves a waiter who hung up holding no task past its lease", async () => {
  const { url, admin } = await startRuntime();
  const headers = { Authorization: `Bearer ${admin.token}` };
  const body = JSON.stringify({ wait_seconds: 25, lease_seconds: 1 });
  const abandoned = fetch(`${url}/v1/claims`, { method: "POST", headers, body, signal: AbortSignal.timeout(700) });
  await expect(abandoned).rejects.toThrow();
  await admin.task("t");
  await sleep(500);
  expect(await admin.post("/claims", { wait_seconds: 10, agent_id: "next" })).toMatchObject({ task: { id: "t" } });
});

// Clients that go away while they wait, over real sockets.
import { once } from "node:events";
import { request } from "node:http";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { beforeAll, describe, expect, it } from "vitest";
import { sleep, times } from "../support/client.ts";
import { startRuntime } from "../support/runtime.ts";

const MODERN = "2026-07-28";
/** Longer than a commit takes to wake a waiter. */
const WAKE_MS = 1600;
let server, admin;

beforeAll(async () => {
  server = await startRuntime();
  ({ admin } = server);
});

function send(path, body, headers, token = admin.token) {
  const all = { Authorization: `Bearer ${token}`, "Accept-Encoding": "gzip", ...headers };
  const outgoing = request(server.url + path, { method: "POST", agent: false, headers: all });
  return outgoing.on("error", () => {}).end(JSON.stringify(body));
}

const message = (name, input, _meta) => ({
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: { name, arguments: { wait_seconds: 25, ...input }, _meta },
});
const legacy = (name, input, token) => send("/mcp", message(name, input), {}, token);
const modern = (name, input, token) =>
  send(
    "/mcp",
    message(name, input, {
      "io.modelcontextprotocol/protocolVersion": MODERN,
      "io.modelcontextprotocol/clientCapabilities": {},
    }),
    { "MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": name },
    token,
  );
const begun = async (outgoing) => (await once(outgoing, "response"))[0].on("error", () => {}).resume();
const close = (outgoing) => outgoing.destroy();
const reset = (outgoing) => outgoing.socket.resetAndDestroy();

describe.concurrent("a claim whose client has hung up", () => {
  async function expectNoClaim(id) {
    await admin.task(id, { labels: [id] });
    await sleep(WAKE_MS);
    expect((await admin.get(`/tasks/${id}`)).claim).toBeNull();
    const retry = await admin.post("/claims", { label: id, wait_seconds: 25, idempotency_key: id });
    expect(retry.task).toMatchObject({ id });
  }

  it.each([
    ["legacy-close", legacy, close],
    ["legacy-reset", legacy, reset],
    ["modern-close", modern, close],
    ["modern-reset", modern, reset],
  ])("takes nothing, and leaves its key free: %s", async (id, call, hangUp) => {
    const outgoing = call("task_claim", { label: id, idempotency_key: id });
    await begun(outgoing);
    await sleep(200);
    hangUp(outgoing);
    await expectNoClaim(id);
  });

  it("takes nothing after a reset over REST", async () => {
    const outgoing = send("/v1/claims", { label: "rest", wait_seconds: 25, idempotency_key: "rest" });
    await sleep(1000);
    reset(outgoing);
    await expectNoClaim("rest");
  });
});

it("frees the seats of claims and feeds whose clients have hung up", async () => {
  const agent = await admin.as("agent");
  const status = async () => (await agent.send("POST", "/claims", { label: "none", wait_seconds: 1 })).status;
  const inputs = { task_claim: { label: "none" }, activity_list: { actor: "nobody" } };
  const kinds = [legacy, modern].flatMap((call) => Object.entries(inputs).map((tool) => [call, ...tool]));
  const open = ([call, name, input], count) => times(count, () => call(name, input, agent.token));
  const waiting = open(kinds[0], 199);
  await Promise.all(waiting.map(begun));
  // Each kind in turn takes the token's last seat, and gives it back.
  for (const kind of kinds) {
    const [last] = open(kind, 1);
    await begun(last);
    await sleep(300);
    expect(await status()).toBe(429);
    close(last);
    await expect.poll(status, { timeout: 4000, interval: 200 }).toBe(200);
  }
  const overRest = send("/v1/claims", { label: "none", wait_seconds: 25 }, {}, agent.token);
  await sleep(1000);
  expect(await status()).toBe(429);
  reset(overRest);
  await expect.poll(status, { timeout: 4000, interval: 200 }).toBe(200);
  waiting.forEach(close);
});

describe.concurrent("a client that stays", () => {
  const url = () => new URL(`${server.url}/mcp`);
  const options = () => ({ requestInit: { headers: { Authorization: `Bearer ${admin.token}` } } });
  const info = { name: "test", version: "1" };

  async function createLater(id) {
    await sleep(1500);
    await admin.task(id, { labels: [id] });
  }

  it.each([
    ["older", () => new LegacyClient(info), LegacyTransport],
    ["newer", () => new Client(info, { versionNegotiation: { mode: { pin: MODERN } } }), StreamableHTTPClientTransport],
  ])("gets its task through the %s official client", async (id, create, Transport) => {
    const client = create();
    await client.connect(new Transport(url(), options()));
    const claim = client.callTool({ name: "task_claim", arguments: { label: id, wait_seconds: 25 } });
    await createLater(id);
    expect((await claim).structuredContent.data.task.id).toBe(id);
    await client.close();
  });

  it.each([
    ["only-json", "application/json"],
    ["both", "application/json, text/event-stream"],
  ])("gets plain JSON, also for a batch: %s", async (id, Accept) => {
    const batch = [message("task_claim", { label: id }), { jsonrpc: "2.0", id: 2, method: "ping" }];
    const headers = { ...options().requestInit.headers, Accept };
    const response = await fetch(url(), { method: "POST", headers, body: JSON.stringify(batch) });
    await createLater(id);
    expect(response.headers.get("Content-Type")).toBe("application/json");
    expect(await response.json()).toMatchObject([
      { id: 1, result: { structuredContent: { data: { task: { id } } } } },
      { id: 2, result: {} },
    ]);
  });
});

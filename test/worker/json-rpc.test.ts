import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, it } from "vitest";
import { admin, BASE, fetchWorker, ledgerSize } from "../support/workerd.ts";

const headers = { Authorization: `Bearer ${admin.token}` };
const call = (id, params) => ({ jsonrpc: "2.0", id, method: "tools/call", params });
const create = (id, input = { title: "T" }) => call(id, { name: "task_create", arguments: input });

async function post(message) {
  const response = await fetchWorker(`${BASE}/mcp`, { method: "POST", body: JSON.stringify(message), headers });
  return { status: response.status, replies: [await response.json()].flat() };
}

it.each(["legacy", { pin: "2026-07-28" }])("answers -32602 to an unknown or unnamed tool in mode %j", async (mode) => {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${BASE}/mcp`), { fetch: fetchWorker, requestInit: { headers } }),
  );
  for (const [params, cause] of [
    [{ name: "token_create" }, /no tool "token_create".*task_create/],
    [{}, /name/],
    [{ name: 5 }, /name/],
  ]) {
    const error = await client.request({ method: "tools/call", params }).catch((thrown) => thrown);
    expect([error.code, error.message]).toEqual([-32602, expect.stringMatching(cause)]);
  }
});

it("answers -32602 to bad params of any method", async () => {
  for (const [method, params] of [["tools/call"], ["tools/list", { cursor: 5 }], ["initialize", {}]]) {
    const { replies } = await post({ jsonrpc: "2.0", id: 7, method, params });
    expect(replies, method).toMatchObject([{ id: 7, error: { code: -32602 } }]);
  }
});

it("answers a call that its own batch cancels, since the write is stored", async () => {
  const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } };
  expect(await post([create(1), cancel])).toMatchObject({
    status: 200,
    replies: [{ id: 1, result: { structuredContent: { ok: true, data: { title: "T" } } } }],
  });
  expect(await ledgerSize()).toBe(1);
});

it("reads each call of a batch as it would read it alone", async () => {
  const { replies } = await post([create(1, '{"title": "A"}'), call(2, {}), create("1", '{"title": "B"}')]);
  expect(replies).toMatchObject([
    { id: 1, result: { structuredContent: { data: { title: "A" } } } },
    { id: 2, error: { code: -32602 } },
    { id: "1", result: { structuredContent: { data: { title: "B" } } } },
  ]);
});

it("refuses a batch that uses an id twice, and stores nothing", async () => {
  expect(await post([create(1), create(1)])).toMatchObject({ status: 400, replies: [{ error: { code: -32600 } }] });
  expect(await ledgerSize()).toBe(0);
});

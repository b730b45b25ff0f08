// A body that is sent in chunks declares no length, so it takes another path than the bodies of most tests.
import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import { restClient, times } from "../support/client.ts";
import { webhookClient } from "../support/webhooks.ts";
import { admin, BASE, fetchWorker, ledgerSize } from "../support/workerd.ts";

const AWKWARD = 'é😀 \\"[{';

/** Sends the body in pieces of `size` bytes, which can split a character. */
const inChunks = (size) => (url, init) => {
  const bytes = new TextEncoder().encode(init.body);
  const chunks = times(Math.ceil(bytes.length / size), (chunk) => bytes.slice(chunk * size, (chunk + 1) * size));
  return fetchWorker(url, { ...init, body: ReadableStream.from(chunks) });
};

it("reads a small body in chunks at every door", async () => {
  const send = inChunks(3);
  expect(await restClient(send, BASE, admin.token).task("t", { title: AWKWARD })).toMatchObject({ title: AWKWARD });

  const params = { name: "thought_record", arguments: { task_id: "t", type: "plan", content: AWKWARD } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  await send(`${BASE}/mcp`, { method: "POST", body, headers: { Authorization: `Bearer ${admin.token}` } });
  expect(await admin.records()).toMatchObject([{ content: AWKWARD }]);

  const status = { id: 1, sha: "a".repeat(40), context: AWKWARD, state: "success" };
  const ci = webhookClient(send, BASE, env);
  expect(await ci.github("status", status)).toMatchObject({ status: "stored", name: AWKWARD });
  expect(await ci.github("status", status, { form: true })).toMatchObject({ status: "duplicate" });

  const form = new URLSearchParams({ token: admin.token }).toString();
  const signedIn = await send(`${BASE}/ui/sign-in`, { method: "POST", body: form });
  expect([signedIn.status, signedIn.headers.has("Set-Cookie")]).toEqual([303, true]);
});

it("stores a large body in chunks, and refuses one that passes the limit", async () => {
  await admin.task("t");
  const client = restClient(inChunks(50_001), BASE, admin.token);
  const contents = times(4, (record) => `${record}${"é".repeat(20_000)}`);
  await client.batch("t", contents);
  expect((await admin.records()).map(({ content }) => content)).toEqual(contents);

  const before = await ledgerSize();
  const tooLarge = `{"title": "t"}${" ".repeat(4_200_000)}`;
  expect(await client.refused("POST", "/tasks", tooLarge)).toMatchObject({ code: "ERR_TOO_LARGE" });
  expect(await ledgerSize()).toBe(before);
});

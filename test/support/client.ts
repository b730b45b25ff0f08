// A REST client for tests, over any fetch.
import { expect } from "vitest";

export function restClient(fetcher, base, token) {
  async function send(method, path, body, headers = {}) {
    const isRaw = typeof body === "string" || body instanceof Uint8Array;
    const response = await fetcher(`${base}/v1${path}`, {
      method,
      headers: { ...(token && { Authorization: `Bearer ${token}` }), "Content-Type": "application/json", ...headers },
      body: isRaw || body === undefined ? body : JSON.stringify(body),
    });
    const text = new TextDecoder().decode(await response.arrayBuffer());
    const isJson = /[/+]json/.test(response.headers.get("Content-Type"));
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }

  /** For calls that must succeed. */
  const succeed = (method) => async (path, body, headers) => {
    const reply = await send(method, path, body, headers);
    if (reply.status >= 300)
      expect.fail(`${method} ${path}: ${reply.status} ${JSON.stringify(reply.body).slice(0, 500)}`);
    return reply.body;
  };
  const [get, post, put, patch, remove] = ["GET", "POST", "PUT", "PATCH", "DELETE"].map(succeed);

  return {
    token,
    send,
    get,
    post,
    put,
    patch,
    remove,
    /** For calls that must be refused. Returns the problem. */
    async refused(method, path, body, headers) {
      const reply = await send(method, path, body, headers);
      expect(reply.status, `${method} ${path}: ${JSON.stringify(reply.body).slice(0, 500)}`).toBeGreaterThanOrEqual(
        400,
      );
      return reply.body;
    },
    task: (id, fields = {}) => post("/tasks", { id, title: `Task ${id}`, ...fields }),
    think: (taskId, content = "A thought", fields = {}) =>
      post(`/tasks/${taskId}/thoughts`, { type: "plan", content, ...fields }),
    batch: async (taskId, contents, fields = {}) =>
      (
        await post(`/tasks/${taskId}/thoughts/batch`, {
          records: contents.map((content) => ({ type: "plan", content, ...fields })),
        })
      ).records,
    verify: (taskId) => get(taskId ? `/verify?task_id=${taskId}` : "/verify"),
    history: async (taskId) => (await get(`/tasks/${taskId}/history?limit=500`)).entries,
    async records(query = "") {
      const records = [];
      for (let cursor = ""; cursor !== null; ) {
        const page = await get(`/thoughts?limit=500&${query}${cursor && `&cursor=${cursor}`}`);
        records.push(...page.records);
        cursor = page.next_cursor;
      }
      return records;
    },
    /** A client with a new token. */
    as: async (role, name = role, projects = undefined) =>
      restClient(fetcher, base, (await post("/tokens", { name, role, projects })).token),
  };
}

export const times = (count, make) => Array.from({ length: count }, (_, position) => make(position));
export const inParallel = (count, run) => Promise.all(times(count, run));
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const parseLines = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
export const formatLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");

export function expectOneChain(records) {
  expect(records.map((record) => record.prev_hash)).toEqual([
    "0".repeat(64),
    ...records.slice(0, -1).map((record) => record.hash),
  ]);
}

// workerd's own errors for a method or a class that an object's release lacks. Tests inside workerd get other ones.
import { beforeAll, expect, it } from "vitest";
import { startStrict } from "../../support/strict-platform/server.ts";

const source = `import { DurableObject } from "cloudflare:workers";
  export { default, TaskChain, Notifier } from "./cairn.ts";
  export class Log extends DurableObject {}
  export class WaitingRoom extends DurableObject {}`;
let server;

beforeAll(async () => {
  server = await startStrict({ source });
});

it.each([
  ["a method of the log", "GET", "/status", undefined, "upgraded"],
  ["a method of the waiting room", "GET", "/activity?wait_seconds=1", undefined, "upgraded"],
  ["a method that another object calls", "POST", "/tasks", { title: "T" }, "upgraded"],
  ["the class of the search index", "GET", "/search?query=word", undefined, "Try again"],
])("answers a retryable 503 for want of %s", async (_name, method, path, input, cause) => {
  const { status, headers, body } = await server.admin.send(method, path, input);
  expect([status, headers.get("Retry-After"), body]).toMatchObject([
    503,
    "1",
    { code: "ERR_UNAVAILABLE", retryable: true, message: expect.stringContaining(cause) },
  ]);
});

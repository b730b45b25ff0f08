import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, it, vi } from "vitest";
import { admin, interceptObjects, logObject, useSettings } from "../support/workerd.ts";

const exceeded = (limit) => new Error(`Exceeded allowed ${limit} in Durable Objects free tier.`);
const lasting = (name) => ({
  code: "ERR_UNAVAILABLE",
  retryable: false,
  message: expect.stringMatching(`daily limit on ${name}.*midnight UTC.*paid plan`),
});

it.each([
  ["volume of requests", "requests to Durable Objects"],
  ["duration", "the running time of Durable Objects"],
  ["rows written", "rows written by Durable Objects"],
  ["rows read", "rows read by Durable Objects"],
  ["something new", "Durable Objects"],
])("names the free plan's limit on %s, and does not retry", async (limit, name) => {
  const refuse = vi.fn(() => Promise.reject(Object.assign(exceeded(limit), { retryable: true })));
  useSettings(
    Object.fromEntries(env.OBJECT_BINDINGS.map((binding) => [binding, interceptObjects(env[binding], refuse)])),
  );
  expect(await admin.refused("POST", "/tasks", { title: "T" })).toMatchObject(lasting(name));
  expect(refuse).toHaveBeenCalledTimes(1);
  for (const path of ["/status", "/search?query=word", "/activity?wait_seconds=1"])
    expect(await admin.refused("GET", path), path).toMatchObject(lasting(name));
});

it("names a limit that an object meets in its own storage", async () => {
  await runInDurableObject(logObject(), ({ store }) => {
    store.save = () => {
      throw exceeded("rows written");
    };
  });
  await admin.task("t");
  expect(await admin.refused("GET", "/log/checkpoint")).toMatchObject(lasting("rows written"));
});

// What the tests of sign-ins and OAuth grants have in common.
import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import worker from "../../src/worker.ts";
import { admin, BASE } from "./workerd.ts";

export const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;
export const listed = async (client = admin) => (await client.get("/grants")).grants;
export const runCron = () => worker.scheduled(createScheduledController(), env);

/** Another `env` has caches of its own, as another isolate has. Runs requests there. */
export function newIsolate() {
  const own = { ...env };
  return (path, init) => worker.fetch(new Request(BASE + path, init), own, {});
}

import { z } from "zod";
import { version } from "../../package.json";
import type { Env } from "./env.ts";
import { pinSoundLog } from "./log/client.ts";
import type { LogView } from "./log/log.ts";
import { defineOperation, READS } from "./operation.ts";
import { defaultGates } from "./settings.ts";

export const VERSION: string = version;

/** Checks the settings, and has the log compare itself with D1. Throws if anything is wrong. */
export async function checkHealth(env: Env): Promise<LogView> {
  defaultGates(env);
  return pinSoundLog(env, 503);
}

export const serverPing = defineOperation({
  name: "server_ping",
  title: "Ping",
  description: "Returns the server's version, and the actor and role of your token.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/ping" },
  input: z.strictObject({}),
  output: z.object({ version: z.string(), time: z.string(), actor: z.string(), role: z.string() }),
  handler: async ({ principal: { actor, role } }) => ({ version, time: new Date().toISOString(), actor, role }),
});

export const serverHealth = defineOperation({
  name: "server_health",
  title: "Check health",
  description: "Queries the database and the signed log. log.lag is how many entries were waiting to be signed.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/status" },
  input: z.strictObject({}),
  output: z.object({
    version: z.string(),
    status: z.literal("ok"),
    log: z.object({ origin: z.string(), size: z.int(), lag: z.int() }),
  }),
  async handler({ env }) {
    const { origin, size, lag } = await checkHealth(env);
    return { version, status: "ok" as const, log: { origin, size, lag } };
  },
});

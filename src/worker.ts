import type { Env } from "./core/env.ts";
import { runUpkeep } from "./core/upkeep.ts";
import { app } from "./routes/app.ts";

export { Log } from "./core/log/log.ts";
export { TaskChain } from "./core/tasks/task-chain.ts";

export default {
  fetch: app.fetch,
  scheduled: (_controller, env) => runUpkeep(env),
} satisfies ExportedHandler<Env>;

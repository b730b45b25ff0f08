import type { Log } from "./log/log.ts";
import type { TaskChain } from "./tasks/task-chain.ts";

export interface Env {
  DB: D1Database;
  OAUTH_KV: KVNamespace;
  TASK_CHAIN: DurableObjectNamespace<TaskChain>;
  LOG: DurableObjectNamespace<Log>;
  RATE_LIMITER: RateLimit;

  CAIRN_ADMIN_TOKEN?: string;
  CAIRN_SIGNING_KEY?: string;
  CAIRN_GITHUB_SECRET?: string;
  CAIRN_GITLAB_SECRET?: string;
  CAIRN_WEBHOOK_SECRET?: string;

  CAIRN_DEFAULT_GATES?: string;
  CAIRN_REQUIRED_CHECKS?: string;
  CAIRN_ALLOWED_ORIGINS?: string;
  CAIRN_QUERY_BUDGET?: string;
  /** Set by `cairn serve`. Turns on the Host check that stops DNS rebinding. */
  CAIRN_LOCAL?: string;
}

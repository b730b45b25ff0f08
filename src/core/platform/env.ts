/** The bindings of wrangler.toml, and the secrets. Code reaches them through a Workspace. */
export interface Env {
  DB: D1Database;
  OAUTH_KV: KVNamespace;
  /** Optional, since R2 needs a subscription. */
  FILES?: R2Bucket;
  TASK_CHAIN: DurableObjectNamespace;
  LOG: DurableObjectNamespace;
  SEARCH_INDEX: DurableObjectNamespace;
  WAITING_ROOM: DurableObjectNamespace;
  NOTIFIER: DurableObjectNamespace;
  RATE_LIMITER: RateLimit;

  CAIRN_ADMIN_TOKEN?: string;
  CAIRN_SIGNING_KEY?: string;
  CAIRN_GITHUB_SECRET?: string;
  CAIRN_GITHUB_TOKEN?: string;
  CAIRN_GITLAB_SECRET?: string;
  CAIRN_WEBHOOK_SECRET?: string;
  CAIRN_OIDC_ISSUER?: string;
  CAIRN_OIDC_CLIENT_ID?: string;
  CAIRN_OIDC_CLIENT_SECRET?: string;
  CAIRN_NOTIFY_URL?: string;
  CAIRN_NOTIFY_SECRET?: string;

  CAIRN_DEFAULT_GATES?: string;
  CAIRN_REQUIRED_CHECKS?: string;
  CAIRN_ALLOWED_ORIGINS?: string;
  CAIRN_PUBLIC_URL?: string;
  CAIRN_GITHUB_API_URL?: string;
  CAIRN_QUERY_BUDGET?: string | number;
  CAIRN_WRITERS?: string | number;
  CAIRN_LOCATION_HINT?: string;
  CAIRN_WITNESS_POLICY?: string;
  CAIRN_WITNESS_SECONDS?: string | number;
  CAIRN_DATABASE_MB?: string | number;
  /** Set by `cairn serve`. Turns on the Host check that stops DNS rebinding. */
  CAIRN_LOCAL?: string;
}

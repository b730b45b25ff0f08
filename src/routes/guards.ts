import type { MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import { routePath } from "hono/route";
import { unauthorized } from "../core/access/authenticate.ts";
import { Failure, quote } from "../core/model/failure.ts";
import type { Principal } from "../core/model/roles.ts";
import { logEvent } from "../core/platform/logging.ts";
import { LOOPBACK_HOSTS, parseSite, type Site } from "../core/platform/sites.ts";
import { workspaceOf } from "../core/platform/workspace.ts";
import { noteOrigin } from "../core/service/notices/client.ts";
import { type AppContext, type AppEnv, addressedOrigin, originOf } from "./context.ts";

const RATE_PERIOD_SECONDS = 10;
/** OAuth's discovery and token endpoints hold nothing of a user's, and set their own CORS headers. */
const OPEN_TO_ANY_ORIGIN = /^\/(\.well-known\/|oauth\/(token|register)$)/;

/** Gives the request an id, and logs one line for it. The line has the route's pattern, never the URL. */
export const observe: MiddlewareHandler<AppEnv> = async (c, next) => {
  const started = Date.now();
  const requestId = crypto.randomUUID();
  c.set("requestId", requestId);
  await next();
  const { headers, status } = c.res;
  headers.set("X-Request-Id", requestId);
  headers.set("X-Content-Type-Options", "nosniff");
  if (!headers.has("Cache-Control")) headers.set("Cache-Control", "no-store");
  logEvent("info", "request", {
    request_id: requestId,
    method: c.req.method,
    route: routePath(c),
    operation: c.get("operation"),
    actor: c.get("principal")?.actor,
    status,
    code: c.get("errorCode"),
    ms: Date.now() - started,
  });
};

const allowCrossOrigin = cors({
  origin: (origin) => origin,
  exposeHeaders: ["WWW-Authenticate", "Retry-After", "X-Request-Id", "MCP-Protocol-Version"],
  maxAge: 3600,
});

/** Keeps out the pages of a site that points its own name at this machine (DNS rebinding). */
function checkLocalHost(c: AppContext, allowed: Site[]): void {
  const { hostname } = new URL(c.req.url);
  if (LOOPBACK_HOSTS.includes(hostname) || allowed.some((site) => site.hostname === hostname)) return;
  const publicOrigin = workspaceOf(c.env).settings.publicOrigin();
  if (publicOrigin && new URL(publicOrigin).hostname === hostname) return;
  throw new Failure(
    "ERR_FORBIDDEN",
    `The Host ${quote(hostname)} is not this machine. Use 127.0.0.1, or add it to CAIRN_ALLOWED_ORIGINS. Behind a tunnel, set CAIRN_PUBLIC_URL to the tunnel's URL instead.`,
  );
}

function foreignOrigin(origin: string, isPage: boolean): Failure {
  const forPage = "Open the page directly. Behind a tunnel or proxy, an operator must set CAIRN_PUBLIC_URL to its URL.";
  const forApi =
    parseSite(origin)?.origin === origin
      ? "An operator can add it to CAIRN_ALLOWED_ORIGINS."
      : "Serve the calling page from an http or https address.";
  const message = `Requests from the origin ${quote(origin)} are not allowed. ${isPage ? forPage : forApi}`;
  return new Failure("ERR_FORBIDDEN", message);
}

/** Keeps other sites' pages out. */
export const checkOrigin: MiddlewareHandler<AppEnv> = (c, next) => {
  const { settings } = workspaceOf(c.env);
  const allowed = settings.allowedSites();
  if (settings.isLocal()) checkLocalHost(c, allowed);
  settings.requireSecrets();
  const origin = c.req.header("Origin");
  if (origin === undefined || OPEN_TO_ANY_ORIGIN.test(c.req.path)) return next();
  if (origin === originOf(c) || origin === addressedOrigin(c)) return next();
  // Pages work by cookie, so no other origin may reach them, however trusted.
  const isPage = /^\/(ui|oauth)(\/|$)/.test(c.req.path);
  if (isPage || !allowed.some((site) => site.origin === origin)) throw foreignOrigin(origin, isPage);
  return allowCrossOrigin(c, next);
};

/** Counts the request against the token's rate limit, and makes it the caller. */
export async function admit(c: AppContext, principal: Principal): Promise<void> {
  c.set("principal", principal);
  noteOrigin(workspaceOf(c.env), c.req.url);
  if ((await c.env.RATE_LIMITER.limit({ key: principal.actor })).success) return;
  throw new Failure("ERR_RATE_LIMITED", `This token is over its rate limit. Wait ${RATE_PERIOD_SECONDS} seconds.`, {
    retryable: true,
    retry_after: RATE_PERIOD_SECONDS,
  });
}

/** `challenge` gives the parameters of the WWW-Authenticate header that a 401 carries. */
export function requireBearer(
  identify: (c: AppContext, token: string) => Promise<Principal>,
  challenge: (c: AppContext) => string,
): MiddlewareHandler<AppEnv> {
  return async (c, next) => {
    const token = /^Bearer\s+(.+)$/i.exec(c.req.header("Authorization")?.trim() ?? "")?.[1];
    try {
      if (token === undefined) throw unauthorized("The request has no token.");
      c.set("identify", () => identify(c, token));
      await admit(c, await identify(c, token));
    } catch (error) {
      if (error instanceof Failure && error.code === "ERR_UNAUTHORIZED") {
        c.header("WWW-Authenticate", `Bearer ${challenge(c)}${token ? ', error="invalid_token"' : ""}`);
      }
      throw error;
    }
    await next();
    // The token can also end during a wait.
    if (c.res.status === 401) c.header("WWW-Authenticate", `Bearer ${challenge(c)}, error="invalid_token"`);
  };
}

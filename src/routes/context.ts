import type { Context } from "hono";
import type { Principal } from "../core/access/principal.ts";
import type { Env } from "../core/env.ts";
import type { Caller } from "../core/operation.ts";

export interface AppEnv {
  Bindings: Env;
  Variables: {
    requestId: string;
    principal: Principal;
    /** In the web view: what each form must send back, and the form that was posted. */
    formToken?: string;
    form: URLSearchParams;
    /** For the request's log line. */
    operation?: string;
    errorCode?: string;
  };
}

export type AppContext = Context<AppEnv>;

export function callerOf(c: AppContext, { forModel = false } = {}): Caller {
  return { env: c.env, principal: c.get("principal"), requestId: c.get("requestId"), forModel };
}

export function originOf(c: AppContext): string {
  return new URL(c.req.url).origin;
}

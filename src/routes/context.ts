import type { Context } from "hono";
import { invalidField } from "../core/model/failure.ts";
import type { Principal } from "../core/model/roles.ts";
import type { Caller } from "../core/operation/operation.ts";
import type { Env } from "../core/platform/env.ts";
import type { MemoryShare } from "../core/platform/memory.ts";
import { workspaceOf } from "../core/platform/workspace.ts";

export interface AppEnv {
  Bindings: Env;
  Variables: {
    requestId: string;
    principal: Principal;
    identify: Caller["identify"];
    /** In the web view: the sign-in, what each form must send back, and the form that was posted. */
    grantId?: string;
    formToken?: string;
    form: URLSearchParams;
    /** Held from the reading of a large body until the answer. */
    bodyMemory?: MemoryShare;
    probeClient?: Caller["probeClient"];
    /** For the request's log line. */
    operation?: string;
    errorCode?: string;
  };
}

export type AppContext = Context<AppEnv>;

function isBrief(c: AppContext): boolean {
  const view = c.req.query("view")?.trim().toLowerCase() || "full";
  if (view !== "brief" && view !== "full") throw invalidField("view", "must be brief or full");
  return view === "brief";
}

export function callerOf(c: AppContext, { forModel = false } = {}): Caller {
  return {
    workspace: workspaceOf(c.env),
    principal: c.get("principal"),
    grantId: c.get("grantId"),
    identify: c.get("identify"),
    requestId: c.get("requestId"),
    origin: originOf(c),
    hangUp: c.req.raw.signal,
    probeClient: c.get("probeClient"),
    forModel,
    isBrief: isBrief(c),
  };
}

/** The origin that Cairn calls its own, in OAuth's metadata and in the addresses that it shows. */
export function originOf(c: AppContext): string {
  return workspaceOf(c.env).settings.publicOrigin() ?? new URL(c.req.url).origin;
}

/** The origin that the request's Host stands for. A server with a public URL can still be opened at 127.0.0.1. */
export function addressedOrigin(c: AppContext): string {
  const { host, origin } = new URL(c.req.url);
  return new URL(originOf(c)).host === host ? originOf(c) : origin;
}

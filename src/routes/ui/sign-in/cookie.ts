// The cookie that says who is signed in.

import type { MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { type Identity, unlessUnauthorized } from "../../../core/access/authenticate.ts";
import { grantRevoke } from "../../../core/access/grant-operations.ts";
import { identifyCookie, issueCookie, SIGN_IN_SECONDS } from "../../../core/access/grants.ts";
import { Failure } from "../../../core/model/failure.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { mac, sameSecret } from "../../../core/platform/keys.ts";
import { workspaceOf } from "../../../core/platform/workspace.ts";
import { readForm } from "../../body.ts";
import { type AppContext, type AppEnv, addressedOrigin, callerOf, originOf } from "../../context.ts";
import { admit } from "../../guards.ts";
import { previousPage, withQuery } from "../links.ts";

/** A form can hold a description twice, and encoding makes each up to six times as long. */
const FORM_BYTES = 1024 * 1024;
const SIGN_IN = "cairn";

/** A proxy may have rewritten the Host, but a post's Origin says what the browser sees. */
function optionsFor(c: AppContext): { path: string; prefix?: "host"; secure?: true } {
  const isSecure = (c.req.header("Origin") ?? originOf(c)).startsWith("https:");
  return { path: "/", ...(isSecure && { prefix: "host", secure: true }) };
}

/** Lax, since a Strict cookie is not sent on the way back from a provider. */
export function keepCookie(c: AppContext, name: string, value: string, maxAge: number): void {
  setCookie(c, name, value, { ...optionsFor(c), httpOnly: true, sameSite: "Lax", maxAge });
}

export function dropCookie(c: AppContext, name: string): void {
  deleteCookie(c, name, optionsFor(c));
}

/** Over https only a __Host- cookie counts, since a sibling domain can plant any other. */
export function sentCookie(c: AppContext, name: string): string | undefined {
  const secure = getCookie(c, name, "host");
  return addressedOrigin(c).startsWith("https:") ? secure : (getCookie(c, name) ?? secure);
}

/** Makes whoever is signed in the caller, if anyone is. */
export async function findSignedIn(c: AppContext): Promise<{ cookie: string; identity: Identity } | undefined> {
  const cookie = sentCookie(c, SIGN_IN);
  const signedIn = cookie && (await unlessUnauthorized(identifyCookie(workspaceOf(c.env), cookie)));
  if (!signedIn) return undefined;
  c.set("principal", signedIn.principal);
  c.set("grantId", signedIn.id);
  c.set("identify", () => identifyCookie(workspaceOf(c.env), cookie));
  return { cookie, identity: signedIn.principal };
}

async function endCurrent(c: AppContext): Promise<void> {
  if (await findSignedIn(c)) await invoke(grantRevoke, callerOf(c), { id: c.get("grantId") });
}

/** It ends the sign-in that it replaces, which nobody could sign out of any more. */
export async function signInAs(c: AppContext, identity: Identity): Promise<void> {
  await endCurrent(c);
  keepCookie(c, SIGN_IN, await issueCookie(workspaceOf(c.env), identity), SIGN_IN_SECONDS);
}

export async function signOut(c: AppContext): Promise<void> {
  await endCurrent(c);
  dropCookie(c, SIGN_IN);
}

/** Sets the caller from the cookie. A post must also carry the form token, which other sites cannot know. */
export const requireSignIn: MiddlewareHandler<AppEnv> = async (c, next) => {
  const signedIn = await findSignedIn(c);
  const isPost = c.req.method === "POST";
  if (!signedIn) {
    const { pathname, search } = new URL(c.req.url);
    const back = isPost ? previousPage(c) : pathname + search;
    return c.redirect(
      withQuery("/ui/sign-in", { next: back === "/ui" ? undefined : back, after: isPost ? "lapse" : undefined }),
      303,
    );
  }
  await admit(c, signedIn.identity);
  const formToken = await mac(await workspaceOf(c.env).keys(), "form", signedIn.cookie);
  c.set("formToken", formToken);
  if (isPost) {
    c.set("form", await readForm(c, FORM_BYTES));
    if (!sameSecret(c.get("form").get("csrf") ?? "", formToken)) {
      throw new Failure("ERR_FORBIDDEN", "That page is from an earlier sign-in. Open it afresh, and try again.");
    }
  }
  return next();
};

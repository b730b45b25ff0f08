import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { identifyToken, unlessUnauthorized } from "../../../core/access/authenticate.ts";
import type { Failure } from "../../../core/model/failure.ts";
import { workspaceOf } from "../../../core/platform/workspace.ts";
import { readForm } from "../../body.ts";
import type { AppContext, AppEnv } from "../../context.ts";
import { TokenField } from "../forms.tsx";
import { page } from "../layout.tsx";
import { isPagePath, withQuery } from "../links.ts";
import { Notice } from "../parts.tsx";
import { signInAs, signOut } from "./cookie.ts";

/** Where a sign-in leads: to a page of the web view, or back to a client's consent. */
export function destinationOf(next = ""): string {
  return isPagePath(next) || /^\/oauth\/authorize\?[!-~]*$/.test(next) ? next : "/ui";
}

/** Undefined without a provider. A wrong setting for one must not lock out those who hold a token. */
export function providerHost(c: AppContext): string | undefined {
  return URL.parse(c.env.CAIRN_OIDC_ISSUER?.trim() ?? "")?.host;
}

export function ProviderLink({ c, next }: { c: AppContext; next?: string }): JSX.Element | null {
  const host = providerHost(c);
  if (!host) return null;
  return (
    <a class="button primary" href={withQuery("/ui/sign-in/provider", { next })}>
      Sign in with {host}
    </a>
  );
}

export function signInPage(
  c: AppContext,
  refusal?: Pick<Failure, "message" | "status">,
  next = c.req.query("next"),
): Response | Promise<Response> {
  const [after, hasProvider] = [c.req.query("after"), providerHost(c) !== undefined];
  return page(
    c,
    <form method="post" action={withQuery("/ui/sign-in", { next })} class="panel narrow stack">
      <h1>Sign in</h1>
      <p class="muted">See what your agents are doing, and whether their history holds.</p>
      {refusal && <Notice tone="bad">{refusal.message}</Notice>}
      {after === "lapse" && (
        <Notice tone="warn">Your sign-in had ended, so nothing was done. Sign in, and then do it again.</Notice>
      )}
      {after === "sign-out" && !refusal && <Notice tone="good">You are signed out.</Notice>}
      <ProviderLink c={c} next={next} />
      <TokenField isFirst={!hasProvider} />
      <button type="submit" class={hasProvider ? undefined : "primary"}>
        Sign in{hasProvider && " with the token"}
      </button>
      <p class="muted">
        Ask an admin for an invitation. On your own machine, <code>cairn serve</code> prints where the admin token is.
      </p>
    </form>,
    { title: "Sign in", status: refusal?.status },
  );
}

export const tokenSignIn = new Hono<AppEnv>()
  .get("/sign-in", (c) => signInPage(c))
  .post("/sign-in", async (c) => {
    const token = (await readForm(c)).get("token")?.trim() ?? "";
    const identity = await unlessUnauthorized(identifyToken(workspaceOf(c.env), token));
    if (!identity) return signInPage(c, { message: "That token is unknown, expired or revoked.", status: 401 });
    await signInAs(c, identity);
    return c.redirect(destinationOf(c.req.query("next")), 303);
  })
  // It asks for no form token, so that any tab can sign out. The check of Origin keeps other sites from doing so.
  .post("/sign-out", async (c) => {
    await signOut(c);
    return c.redirect("/ui/sign-in?after=sign-out", 303);
  });

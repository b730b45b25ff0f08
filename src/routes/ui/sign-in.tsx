import { Hono, type MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { identifyToken, unlessUnauthorized } from "../../core/access/authenticate.ts";
import { grantRevoke } from "../../core/access/grant-operations.ts";
import { identifyCookie, issueCookie, SIGN_IN_SECONDS } from "../../core/access/grants.ts";
import { Failure } from "../../core/model/failure.ts";
import { invoke } from "../../core/operation/operation.ts";
import { mac, sameSecret } from "../../core/platform/keys.ts";
import { workspaceOf } from "../../core/platform/workspace.ts";
import { readForm } from "../body.ts";
import { type AppContext, type AppEnv, addressedOrigin, callerOf, originOf } from "../context.ts";
import { admit } from "../guards.ts";
import { TokenField } from "./forms.tsx";
import { page } from "./layout.tsx";
import { isPagePath, previousPage, withQuery } from "./links.ts";
import { Notice } from "./parts.tsx";

/** A form can hold a description twice, and encoding makes each up to six times as long. */
const FORM_BYTES = 1024 * 1024;

const SECURE_COOKIE = { name: "__Host-cairn", secure: true, path: "/" };
const PLAIN_COOKIE = { name: "cairn", secure: false, path: "/" };

/** For the answer to a post. A proxy may have rewritten the Host, but Origin says what the browser sees. */
function cookieToSet(c: AppContext): typeof SECURE_COOKIE {
  return (c.req.header("Origin") ?? originOf(c)).startsWith("https:") ? SECURE_COOKIE : PLAIN_COOKIE;
}

/** Over https only the __Host- cookie counts, since a sibling domain can plant any other. */
function sentCookie(c: AppContext): string | undefined {
  const secure = getCookie(c, SECURE_COOKIE.name);
  return addressedOrigin(c).startsWith("https:") ? secure : (getCookie(c, PLAIN_COOKIE.name) ?? secure);
}

async function identify(c: AppContext): Promise<string | undefined> {
  const cookie = sentCookie(c);
  const signedIn = cookie && (await unlessUnauthorized(identifyCookie(workspaceOf(c.env), cookie)));
  if (!signedIn) return undefined;
  c.set("principal", signedIn.principal);
  c.set("grantId", signedIn.id);
  c.set("identify", () => identifyCookie(workspaceOf(c.env), cookie));
  return cookie;
}

/** Sets the caller from the cookie. A post must also carry the form token, which other sites cannot know. */
export const requireSignIn: MiddlewareHandler<AppEnv> = async (c, next) => {
  const cookie = await identify(c);
  const isPost = c.req.method === "POST";
  if (!cookie) {
    const { pathname, search } = new URL(c.req.url);
    const back = isPost ? previousPage(c) : pathname + search;
    return c.redirect(
      withQuery("/ui/sign-in", { next: back === "/ui" ? undefined : back, after: isPost ? "lapse" : undefined }),
      303,
    );
  }
  await admit(c, c.get("principal"));
  const formToken = await mac(await workspaceOf(c.env).keys(), "form", cookie);
  c.set("formToken", formToken);
  if (isPost) {
    c.set("form", await readForm(c, FORM_BYTES));
    if (!sameSecret(c.get("form").get("csrf") ?? "", formToken)) {
      throw new Failure("ERR_FORBIDDEN", "That page is from an earlier sign-in. Open it afresh, and try again.");
    }
  }
  return next();
};

function signInPage(c: AppContext, refusal?: string): Response | Promise<Response> {
  const after = c.req.query("after");
  return page(
    c,
    <form method="post" class="panel narrow stack">
      <h1>Sign in</h1>
      <p class="muted">See what your agents are doing, and whether their history holds.</p>
      {refusal && <Notice tone="bad">{refusal}</Notice>}
      {after === "lapse" && (
        <Notice tone="warn">Your sign-in had ended, so nothing was done. Sign in, and then do it again.</Notice>
      )}
      {after === "sign-out" && !refusal && <Notice tone="good">You are signed out.</Notice>}
      <TokenField />
      <button type="submit" class="primary">
        Sign in
      </button>
      <p class="muted">
        Ask an admin for a token. On your own machine, <code>cairn serve</code> prints where the admin token is.
      </p>
    </form>,
    { title: "Sign in", status: refusal ? 401 : 200 },
  );
}

export const signIn = new Hono<AppEnv>()
  .get("/sign-in", (c) => signInPage(c))
  .post("/sign-in", async (c) => {
    const token = (await readForm(c)).get("token")?.trim() ?? "";
    const identity = await unlessUnauthorized(identifyToken(workspaceOf(c.env), token));
    if (!identity) return signInPage(c, "That token is unknown, expired or revoked.");
    const { name, ...options } = cookieToSet(c);
    const cookie = await issueCookie(workspaceOf(c.env), identity);
    setCookie(c, name, cookie, { ...options, httpOnly: true, sameSite: "Lax", maxAge: SIGN_IN_SECONDS });
    const next = c.req.query("next") ?? "";
    return c.redirect(isPagePath(next) ? next : "/ui", 303);
  })
  // It asks for no form token, so that any tab can sign out. The check of Origin keeps other sites from doing so.
  .post("/sign-out", async (c) => {
    if (await identify(c)) await invoke(grantRevoke, callerOf(c), { id: c.get("grantId") });
    const { name, ...options } = cookieToSet(c);
    deleteCookie(c, name, options);
    return c.redirect("/ui/sign-in?after=sign-out", 303);
  });

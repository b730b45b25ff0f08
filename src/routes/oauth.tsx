import {
  AuthorizationError,
  type AuthRequest,
  CimdFetchError,
  type OAuthHelpers,
} from "@cloudflare/workers-oauth-provider";
import { Hono } from "hono";
import { type Identity, identifyToken, unlessUnauthorized } from "../core/access/authenticate.ts";
import { decideOnce } from "../core/access/consents.ts";
import { cappedRole, signClientGrant } from "../core/access/grants.ts";
import { ProviderStorage } from "../core/access/provider-storage.ts";
import { Failure, invalidField } from "../core/model/failure.ts";
import { workspaceOf } from "../core/platform/workspace.ts";
import type { Role } from "../schema/vocabulary.ts";
import { readForm } from "./body.ts";
import { type AppContext, type AppEnv, originOf } from "./context.ts";
import { isOverlongKey, serveProvider, serveTokens } from "./oauth-endpoints.ts";
import {
  GRANTABLE_ROLES,
  type GrantProps,
  issuerUrl,
  mcpResource,
  normaliseResource,
  oauthServer,
  providerEnv,
} from "./oauth-server.ts";
import { Connected, ConsentPage } from "./ui/consent.tsx";
import { page } from "./ui/layout.tsx";
import { errorPage } from "./ui/refusal.tsx";
import { findSignedIn } from "./ui/sign-in/cookie.ts";
import { ProviderLink } from "./ui/sign-in/page.tsx";

function helpers(c: AppContext, storage: ProviderStorage = new ProviderStorage(workspaceOf(c.env))): OAuthHelpers {
  return oauthServer(c).getOAuthApi(providerEnv(c, storage));
}

function keepCookies(c: AppContext, headers: Headers): void {
  for (const cookie of headers.getSetCookie()) c.header("Set-Cookie", cookie, { append: true });
}

function parseRequest(c: AppContext): Promise<AuthRequest> {
  const url = issuerUrl(c);
  normaliseResource(c, url.searchParams);
  return helpers(c).parseAuthRequest(new Request(url));
}

/** The form posts back to the same URL, so a second try can describe the client again. */
async function showConsent(c: AppContext, refused?: { role: Role; cause: string }): Promise<Response> {
  const request = await parseRequest(c);
  const client = await helpers(c).describeConsent(request);
  const { handle, headers } = await helpers(c).beginConsent(request);
  keepCookies(c, headers);
  const asked = GRANTABLE_ROLES.filter((role) => request.scope.includes(role));
  const role = refused?.role ?? (asked.length === 1 ? asked[0] : undefined) ?? "agent";
  const signIn = <ProviderLink c={c} next={c.req.path + new URL(c.req.url).search} />;
  const props = { client, handle, role, signIn, actor: (await findSignedIn(c))?.identity.actor };
  return page(c, <ConsentPage {...props} refusal={refused?.cause} />, {
    title: "Connect a client",
    status: refused ? 401 : 200,
    redirectsAway: true,
  });
}

async function deny(c: AppContext, handle: string): Promise<string> {
  const { headers, redirectTo } = await helpers(c).denyConsent(c.req.raw, handle);
  keepCookies(c, headers);
  return redirectTo;
}

async function allow(c: AppContext, handle: string, identity: Identity, wanted: Role): Promise<string> {
  const role = cappedRole(identity, wanted);
  const { request, headers } = await helpers(c).approveConsent(c.req.raw, handle, { scope: [role] });
  const props: GrantProps = { grant: await signClientGrant(workspaceOf(c.env), { ...identity, role }) };
  const storage = new ProviderStorage(workspaceOf(c.env));
  const { redirectTo } = await helpers(c, storage).completeAuthorization({
    request,
    userId: identity.actor,
    metadata: {},
    scope: [role],
    props,
    // Several people or agents may connect the same client with one token.
    revokeExistingGrants: false,
  });
  await storage.commitConsent((await helpers(c).describeConsent(request)).clientName);
  keepCookies(c, headers);
  return redirectTo;
}

/** A browser drops the first request of a double click, which must still run to its end. */
function answerOnce(
  c: AppContext,
  form: URLSearchParams,
  answer: () => Promise<string>,
): ReturnType<typeof decideOnce> {
  const decision = decideOnce(workspaceOf(c.env), form.toString(), answer);
  c.executionCtx.waitUntil(decision.catch(() => undefined));
  return decision;
}

/** Gives the cause if it is nobody. The form names who was signed in, since another tab may have changed that. */
async function identifyApprover(c: AppContext, form: URLSearchParams): Promise<Identity | string> {
  const token = form.get("token")?.trim() ?? "";
  if (token || !form.has("actor"))
    return (
      (await unlessUnauthorized(identifyToken(workspaceOf(c.env), token))) ??
      "That token is unknown, expired or revoked."
    );
  const { identity } = (await findSignedIn(c)) ?? {};
  return identity?.actor === form.get("actor")
    ? identity
    : "You are no longer signed in as you were. Check, and allow it again.";
}

async function decide(c: AppContext): Promise<Response> {
  const form = await readForm(c);
  const handle = form.get("handle") ?? "";
  if (form.get("decision") === "deny") {
    return c.redirect((await answerOnce(c, form, () => deny(c, handle))).redirectTo);
  }
  const role = GRANTABLE_ROLES.find((option) => option === (form.get("role") ?? "agent"));
  if (!role) throw invalidField("role", `must be one of ${GRANTABLE_ROLES.join(", ")}`);
  const identity = await identifyApprover(c, form);
  if (typeof identity === "string") return showConsent(c, { role, cause: identity });

  const { redirectTo, isConnected } = await answerOnce(c, form, () => allow(c, handle, identity, role));
  return isConnected ? page(c, <Connected />, { title: "Connected" }) : c.redirect(redirectTo);
}

/** Undefined for an error that is not the client's doing. */
function describeRefusal(error: unknown): string | undefined {
  if (error instanceof AuthorizationError) return error.description.replace(/\.?$/, ".");
  if (error instanceof CimdFetchError) return "The client's metadata document could not be read.";
  return isOverlongKey(error) ? "The client's id is too long." : undefined;
}

const consent = new Hono<AppEnv>()
  .get("/", (c) => showConsent(c))
  .post("/", decide)
  .onError((error, c) => {
    if (error instanceof AuthorizationError && error.redirectTo) return c.redirect(error.redirectTo);
    const cause = describeRefusal(error);
    return errorPage(cause ? new Failure("INVALID_PARAMS", `${cause} Start again from your client.`) : error, c);
  });

export const oauth = new Hono<AppEnv>()
  .route("/oauth/authorize", consent)
  .post("/oauth/token", serveTokens)
  .all("/oauth/token", serveProvider)
  .all("/oauth/register", serveProvider)
  .all("/.well-known/oauth-authorization-server", serveProvider)
  .on(["GET", "OPTIONS"], ["/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"], (c) =>
    c.json(
      {
        resource: mcpResource(c),
        resource_name: "Cairn",
        authorization_servers: [originOf(c)],
        bearer_methods_supported: ["header"],
      },
      200,
      { "Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*" },
    ),
  );

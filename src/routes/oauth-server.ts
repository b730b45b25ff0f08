import { OAuthAuthorizationServer, OAuthError } from "@cloudflare/workers-oauth-provider";
import { unlessUnauthorized } from "../core/access/authenticate.ts";
import { identifyClient, principalBehindGrant } from "../core/access/grants.ts";
import { identifyBearer } from "../core/access/jobs.ts";
import { type ProviderStorage, recordKeyOf } from "../core/access/provider-storage.ts";
import { Failure } from "../core/model/failure.ts";
import type { Principal } from "../core/model/roles.ts";
import type { Env } from "../core/platform/env.ts";
import { logEvent } from "../core/platform/logging.ts";
import { workspaceOf } from "../core/platform/workspace.ts";
import { type AppContext, addressedOrigin, originOf } from "./context.ts";

/** No tool needs more than a lead. */
export const GRANTABLE_ROLES = ["auditor", "agent", "lead"] as const;

/** The provider's tokens are `user:grant:secret`. */
const OAUTH_TOKEN = /^[\w.-]{1,200}:[\w-]{1,100}:[\w-]{1,100}$/;

export interface GrantProps {
  grant: string;
}

export function mcpResource(c: AppContext): string {
  return `${originOf(c)}/mcp`;
}

/** People type a server's URL in several ways, and clients send it on as `resource`. All of them mean /mcp. */
export function normaliseResource(c: AppContext, params: URLSearchParams): void {
  const sent = params.getAll("resource");
  params.delete("resource");
  for (const resource of sent.filter(Boolean)) {
    const url = URL.parse(resource);
    const isOurs = url?.origin === originOf(c) && /^(\/mcp)?\/?$/.test(url.pathname);
    params.append("resource", isOurs ? mcpResource(c) : resource);
  }
}

/** The request's URL under the issuer's origin, which is the only one that the provider answers to. */
export function issuerUrl(c: AppContext): URL {
  return new URL(originOf(c) + c.req.path + new URL(c.req.url).search);
}

export function providerEnv(c: AppContext, storage: ProviderStorage): Env {
  return { ...c.env, OAUTH_KV: storage as unknown as KVNamespace };
}

/** Without CAIRN_PUBLIC_URL, the issuer is whichever origin the request came to. */
export function oauthServer(c: AppContext): OAuthAuthorizationServer<Env> {
  try {
    return new OAuthAuthorizationServer<Env>({
      issuer: originOf(c),
      resources: [mcpResource(c)],
      authorizeEndpoint: "/oauth/authorize",
      tokenEndpoint: "/oauth/token",
      clientRegistrationEndpoint: "/oauth/register",
      clientIdMetadataDocumentEnabled: true,
      // Desktop editors come back through their own scheme, like cursor://.
      allowPrivateUseRedirectUris: true,
      scopesSupported: [...GRANTABLE_ROLES],
      refreshTokenIdleTTL: 30 * 24 * 60 * 60,
      onError: ({ code, internal }) =>
        logEvent("info", "oauth_refusal", { request_id: c.get("requestId"), code, reason: internal.reason }),
      async tokenExchangeCallback({ props }) {
        if (await unlessUnauthorized(principalBehindGrant(workspaceOf(c.env), (props as GrantProps).grant))) return;
        throw new OAuthError("invalid_grant", { description: "The Cairn token behind this grant has ended." });
      },
    });
  } catch (error) {
    if (originOf(c).startsWith("https:")) throw error;
    throw new Failure(
      "ERR_FORBIDDEN",
      "OAuth needs https, or a loopback address. Use a Cairn token instead. Behind a TLS tunnel, an operator must set CAIRN_PUBLIC_URL to its https URL.",
    );
  }
}

export async function identifyMcpToken(c: AppContext, token: string): Promise<Principal> {
  const access =
    OAUTH_TOKEN.test(token) && (await oauthServer(c).validateToken<GrantProps>(mcpResource(c), token, c.env));
  const workspace = workspaceOf(c.env);
  return access
    ? identifyClient(workspace, recordKeyOf(token), access.props.grant)
    : identifyBearer(workspace, token, addressedOrigin(c));
}

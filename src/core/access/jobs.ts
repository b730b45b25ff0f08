// A job proves who it is with a JWT from its own platform, and so holds no secret of Cairn's.

import { and, eq, isNull, type SQL } from "drizzle-orm";
import { decodeJwt, type JWTPayload } from "jose";
import type { CreateToken, TokenInfo } from "../../schema/access.ts";
import { tokens } from "../../schema/tables.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { Failure, invalidField, quote } from "../model/failure.ts";
import { sameSecret } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { sha256Hex } from "../proof/hash.ts";
import { type Account, endOf, readAccounts } from "./accounts.ts";
import { briefly, type Identity, identifyToken, unauthorized } from "./authenticate.ts";
import { GOOGLE, verifyJwt } from "./oidc/jwt.ts";
import { sameIssuer } from "./oidc/provider.ts";

type JobIdentity = NonNullable<TokenInfo["identity"]>;

/** Anyone can run a job at these, and a name can pass to somebody else. Only an id says whose job it is. */
const FORGES = [
  {
    isAt: /^token\.actions\.(githubusercontent\.com|[\w-]+\.ghe\.com)(\/|$)|\/_services\/token$/,
    ids: ["repository_id", "repository_owner_id"],
  },
  { isAt: /^gitlab\./, ids: ["project_id", "namespace_id"] },
];

const JWT = /^eyJ[\w-]+\.[\w-]+\.[\w-]*$/;

/** The identity as it is stored. Throws if it is one that a stranger's job could have. */
export function toJobIdentity({ settings }: Workspace, sent: NonNullable<CreateToken["identity"]>): JobIdentity {
  if (!settings.mayFetchKeysFrom(sent.issuer))
    throw invalidField("identity.issuer", "must be an https URL, or for a local server an http one on loopback");
  const issuer = new URL(sent.issuer).href.replace(/\/$/, "");
  const names = Object.keys(sent.claims);
  if (names.every((name) => name === "iss" || name === "aud") || names.length > LIMITS.jobClaims)
    throw invalidField(
      "identity.claims",
      `must have 1 to ${LIMITS.jobClaims} claims besides iss and aud, or anyone's job would match`,
    );
  const ids = FORGES.find(({ isAt }) => isAt.test(issuer.replace(/^https?:\/\//, "")))?.ids;
  if (ids && !ids.some((name) => names.includes(name)))
    throw invalidField("identity.claims", `must include ${ids.join(" or ")}, or a stranger's job could match`);
  return {
    issuer,
    claims: Object.fromEntries(Object.entries(sent.claims).map(([name, value]) => [name, String(value)])),
  };
}

function issuerIn(jwt: string): string {
  try {
    const { iss = "" } = decodeJwt(jwt);
    return iss === new URL(GOOGLE).host ? GOOGLE : String(iss).replace(/\/$/, "");
  } catch {
    throw unauthorized("The token is unknown.");
  }
}

function fits({ made }: Account, claims: JWTPayload): boolean {
  const has = ([name, wanted]: [string, string]): boolean =>
    ["string", "number", "boolean"].includes(typeof claims[name]) && String(claims[name]) === wanted;
  return Object.entries(made.identity?.claims ?? {}).every(has);
}

async function findJob(
  workspace: Workspace,
  jwt: string,
  audiences: string[],
): Promise<{ account: Account; expires: number }> {
  const refusal = (message: string): Failure => new Failure("ERR_UNAUTHORIZED", message);
  const issuer = issuerIn(jwt);
  const isOfIssuer = and(eq(tokens.issuer, issuer), eq(tokens.holder, "job"), isNull(tokens.revoked_at)) as SQL;
  const jobs = (await readAccounts(workspace, isOfIssuer)).filter(
    (job) => job.made.identity?.issuer === issuer && !endOf(job),
  );
  const people = workspace.settings.signInProvider();
  if (people && sameIssuer(people.issuer, issuer) && [decodeJwt(jwt).aud].flat().includes(people.clientId))
    throw refusal(
      "That is a person's ID token, which is no bearer. Sign in with a browser, and make a token for your agent.",
    );
  if (jobs.length === 0)
    throw refusal(`The JWT's issuer, ${quote(issuer)}, is not that of any job that still has access.`);
  if (audiences.length === 0) throw refusal("A JWT's aud must be CAIRN_PUBLIC_URL, and an operator has not set that.");

  const claims = await verifyJwt(workspace, jwt, { issuer, audiences, noun: "The JWT" });
  const [account, other] = jobs.filter((job) => fits(job, claims));
  if (!account)
    throw refusal(
      "The JWT's claims fit no job that still has access. An admin can compare them with the list of tokens.",
    );
  if (other) throw refusal(`The JWT fits both ${account.name} and ${other.name}. An admin must revoke one.`);
  return { account, expires: claims.exp * 1000 };
}

/** A secret or a job's JWT. `origin` is where the request came in. */
export async function identifyBearer(workspace: Workspace, token: string, origin: string): Promise<Identity> {
  const { settings } = workspace;
  // The admin token is of the operator's choosing, and can look like a JWT.
  if (!JWT.test(token) || sameSecret(token, settings.secret("CAIRN_ADMIN_TOKEN")))
    return identifyToken(workspace, token);
  // Only a local server has checked that the request's Host is its own.
  const origins = [settings.publicOrigin(), settings.isLocal() && origin].filter((each) => typeof each === "string");
  const audiences = origins.flatMap((each) => [each, `${each}/`, `${each}/mcp`]);
  return briefly(workspace, await sha256Hex(`${origins} ${token}`), () => findJob(workspace, token, audiences));
}

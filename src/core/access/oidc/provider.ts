// Keeps what an OIDC provider publishes. It is asked at most once in a while, whatever callers send and however it fails.

import { createLocalJWKSet, type JSONWebKeySet } from "jose";
import * as oauth from "oauth4webapi";
import { Failure } from "../../model/failure.ts";
import type { KnownProvider, Workspace } from "../../platform/workspace.ts";

const TIMEOUT_MS = 5000;
const RETRY_MS = 10_000;
const FRESH_MS = 10 * 60_000;
/** Old keys serve through an outage, but not for ever, since one of them may have been withdrawn. */
const STALE_MS = 24 * 60 * 60_000;
const POLL_MS = 20;

export type Published = NonNullable<KnownProvider["published"]>;

/** An issuer is compared without a last slash, which people add and drop. */
export function sameIssuer(left: string, right: string): boolean {
  return left.replace(/\/$/, "") === right.replace(/\/$/, "");
}

export function requestOptions({ settings }: Workspace): {
  signal: AbortSignal;
  [oauth.allowInsecureRequests]: boolean;
} {
  return { signal: AbortSignal.timeout(TIMEOUT_MS), [oauth.allowInsecureRequests]: settings.isLocal() };
}

export function providerDown(issuer: string, cause: string): Failure {
  const message = `Cairn cannot reach the provider ${issuer} (${cause}). Try again shortly.`;
  return new Failure("ERR_UNAVAILABLE", message, { retryable: true, retry_after: RETRY_MS / 1000 });
}

async function readJson<Value>(response: Response): Promise<Value> {
  if (response.status !== 200) throw new Error(`it answered ${response.status}`);
  return response.json();
}

async function fetchPublished(workspace: Workspace, issuer: string): Promise<Published> {
  const options = requestOptions(workspace);
  const metadata = await readJson<oauth.AuthorizationServer>(await oauth.discoveryRequest(new URL(issuer), options));
  const { jwks_uri = "", token_endpoint } = metadata;
  if (!sameIssuer(String(metadata.issuer), issuer)) throw new Error(`it calls itself ${metadata.issuer}`);
  if (![jwks_uri, token_endpoint ?? jwks_uri].every((address) => workspace.settings.mayFetchKeysFrom(address)))
    throw new Error("it names an address that is not https");
  const keys = await readJson<JSONWebKeySet>(await fetch(jwks_uri, { signal: options.signal, redirect: "manual" }));
  return { metadata, keys: createLocalJWKSet(keys), at: Date.now() };
}

async function refresh(workspace: Workspace, issuer: string, known: KnownProvider): Promise<void> {
  Object.assign(known, { triedAt: Date.now(), isFetching: true, fault: undefined });
  try {
    known.published = await fetchPublished(workspace, issuer);
  } catch (error) {
    known.fault = (error as Error).message;
  }
  known.isFetching = false;
}

/** Only for an issuer that an admin named. `lacksKey` asks again, in case the provider has a new one. */
export async function readPublished(
  workspace: Workspace,
  issuer: string,
  { lacksKey = false } = {},
): Promise<Published> {
  const { providers } = workspace.caches;
  const known = providers.get(issuer) ?? { triedAt: 0, isFetching: false };
  providers.set(issuer, known);
  const age = (): number => Date.now() - (known.published?.at ?? 0);
  if ((lacksKey || age() > FRESH_MS) && Date.now() - known.triedAt > RETRY_MS) await refresh(workspace, issuer, known);
  const needsNew = (): boolean => lacksKey || age() > STALE_MS;
  // Polling, because the runtime takes a request that only awaits another request's promise for hung.
  while (needsNew() && known.isFetching && Date.now() - known.triedAt < TIMEOUT_MS) await scheduler.wait(POLL_MS);
  if (!known.published || age() > STALE_MS || (lacksKey && known.fault))
    throw providerDown(issuer, known.fault ?? "it is slow");
  return known.published;
}

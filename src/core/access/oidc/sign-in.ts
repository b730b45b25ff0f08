// Sends a person to their provider, and finds out whom it vouches for when they come back.

import * as oauth from "oauth4webapi";
import { Failure, quote } from "../../model/failure.ts";
import { misconfigured, type SignInProvider } from "../../platform/settings.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { verifyJwt } from "./jwt.ts";
import { providerDown, readPublished, requestOptions } from "./provider.ts";

/** What the browser must bring back, to show that it began this sign-in. */
export interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
  redirectUri: string;
}

export interface Vouched {
  issuer: string;
  subject: string;
  /** Only for people to read. It lets nobody in, since at some providers a user can change it. */
  email?: string;
}

const refusal = (message: string): Failure => new Failure("ERR_UNAUTHORIZED", message);

function providerOf({ settings }: Workspace): SignInProvider {
  const provider = settings.signInProvider();
  if (!provider) throw new Failure("ERR_NOT_FOUND", "This server has no provider to sign in at. Use a token.");
  return provider;
}

export async function beginSignIn(
  workspace: Workspace,
  redirectUri: string,
): Promise<{ url: string; attempt: Attempt }> {
  const { issuer, clientId } = providerOf(workspace);
  const url = URL.parse((await readPublished(workspace, issuer)).metadata.authorization_endpoint ?? "");
  if (!url) throw misconfigured("CAIRN_OIDC_ISSUER names a provider that has no page to sign in at");
  const [state, nonce, verifier] = [
    oauth.generateRandomState(),
    oauth.generateRandomNonce(),
    oauth.generateRandomCodeVerifier(),
  ];
  const query = {
    ...{ client_id: clientId, redirect_uri: redirectUri, response_type: "code", scope: "openid email", state, nonce },
    code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
  };
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return { url: url.href, attempt: { state, nonce, verifier, redirectUri } };
}

function readAnswer(
  metadata: oauth.AuthorizationServer,
  client: oauth.Client,
  answer: URL,
  state: string,
): URLSearchParams {
  try {
    return oauth.validateAuthResponse(metadata, client, answer, state);
  } catch (error) {
    if (error instanceof oauth.AuthorizationResponseError)
      throw refusal(`The provider did not sign you in. It said ${quote(error.error_description ?? error.error)}.`);
    throw refusal(`The provider's answer is not the one that was asked for: ${(error as Error).message}.`);
  }
}

async function fetchIdToken(
  workspace: Workspace,
  answer: URL,
  { state, verifier, redirectUri }: Attempt,
): Promise<string> {
  const { issuer, clientId, clientSecret } = providerOf(workspace);
  const [{ metadata }, client] = [await readPublished(workspace, issuer), { client_id: clientId }];
  const code = readAnswer(metadata, client, answer, state);
  // Google offers both, but refuses a secret that is encoded as the standard for Basic says.
  const takesPost = metadata.token_endpoint_auth_methods_supported?.includes("client_secret_post");
  const secret = (takesPost ? oauth.ClientSecretPost : oauth.ClientSecretBasic)(clientSecret);
  const { id_token, error } = await oauth
    .authorizationCodeGrantRequest(metadata, client, secret, code, redirectUri, verifier, requestOptions(workspace))
    .then((response) => response.json<{ id_token?: string; error?: string }>())
    .catch((cause: Error) => {
      throw providerDown(issuer, cause.message);
    });
  if (error === "invalid_client")
    throw misconfigured("the provider refuses CAIRN_OIDC_CLIENT_ID or CAIRN_OIDC_CLIENT_SECRET");
  if (typeof id_token !== "string")
    throw refusal(`The provider gave no ID token. It said ${quote(String(error ?? "nothing"))}.`);
  return id_token;
}

/** `answer` is the address that the provider sent the browser back to. */
export async function finishSignIn(workspace: Workspace, answer: URL, attempt: Attempt): Promise<Vouched> {
  const { issuer, clientId } = providerOf(workspace);
  const noun = "The provider's ID token";
  const idToken = await fetchIdToken(workspace, answer, attempt);
  const {
    sub,
    nonce,
    azp = clientId,
    email,
  } = await verifyJwt(workspace, idToken, { issuer, audiences: [clientId], noun });
  if (nonce !== attempt.nonce) throw refusal(`${noun} has a wrong nonce, so it is not of this sign-in.`);
  if (azp !== clientId) throw refusal(`${noun} has a wrong audience: it was given to another client.`);
  if (!sub || typeof sub !== "string") throw refusal(`${noun} names no subject.`);
  return {
    issuer: issuer.replace(/\/$/, ""),
    subject: sub.toWellFormed(),
    email: typeof email === "string" ? email.toWellFormed() : undefined,
  };
}

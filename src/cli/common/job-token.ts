// In CI, the job's own JWT stands in for a token.
import { decodeJwt } from "jose/jwt/decode";
import { CliError, EXIT } from "./output.ts";

const ANSWER_MS = 15_000;

/** By audience. */
const fetched = new Map<string, { jwt: string; renewAt: number }>();

async function askGitHub(address: string, bearer: string, audience: string): Promise<string> {
  const url = new URL(address);
  url.searchParams.set("audience", audience);
  const headers = { Authorization: `Bearer ${bearer}` };
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(ANSWER_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return (await response.json()).value;
}

function audiencesOf(jwt: string): unknown[] {
  try {
    return [decodeJwt(jwt).aud ?? []].flat();
  } catch {
    throw new CliError(EXIT.usage, "CAIRN_ID_TOKEN is not a JWT. A token's secret goes in CAIRN_TOKEN.");
  }
}

/** Any other server that was sent the JWT could use it at the one that it names. */
function meantFor(origin: string, jwt: string): string {
  const audiences = audiencesOf(jwt);
  if (audiences.some((each) => `${each}/`.startsWith(`${origin}/`))) return jwt;
  throw new CliError(
    EXIT.usage,
    `CAIRN_ID_TOKEN was not sent to ${origin}, since its aud is ${JSON.stringify(audiences)}. Set CAIRN_URL and aud to the server's CAIRN_PUBLIC_URL.`,
  );
}

/** Undefined outside a job. GitLab gives one JWT for the whole job, and GitHub short ones on request. */
export async function jobToken(audience: string): Promise<string | undefined> {
  const { CAIRN_ID_TOKEN, ACTIONS_ID_TOKEN_REQUEST_URL: address, ACTIONS_ID_TOKEN_REQUEST_TOKEN: bearer } = process.env;
  if (CAIRN_ID_TOKEN) return meantFor(audience, CAIRN_ID_TOKEN.trim());
  if (!address || !bearer) return undefined;
  const known = fetched.get(audience);
  if (known && known.renewAt > Date.now()) return known.jwt;
  try {
    const jwt = await askGitHub(address, bearer, audience);
    const { iat = 0, exp = 0 } = decodeJwt(jwt);
    // At half its life, so that it outlasts a call that waits, and whatever this machine's clock says.
    fetched.set(audience, { jwt, renewAt: Date.now() + ((exp - iat) * 1000) / 2 });
    return jwt;
  } catch (error) {
    const { message } = ((error as Error).cause ?? error) as Error;
    throw new CliError(EXIT.unanswered, `GitHub Actions gave no JWT for this job (${message}).`);
  }
}

export function refuseToKeepJwt(token: string): void {
  if (!/^eyJ[\w-]+\.[\w-]+\./.test(token)) return;
  throw new CliError(
    EXIT.usage,
    "A job's JWT soon expires, so it cannot be kept. Other commands find it by themselves, and this one needs an agent's token.",
  );
}

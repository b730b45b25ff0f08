// Posts one commit status.

import { STATUS_CONTEXT } from "../../model/pulls/commit-verdict.ts";
import { describeError } from "../../platform/faults.ts";
import { misconfigured, type Settings } from "../../platform/settings.ts";
import { type Reply, retryAfterMs, TIMEOUT_MS } from "../notices/delivery.ts";
import { VERSION } from "../version.ts";

/** What GitHub asks for after a rate limit that names no time. */
const UNTIMED_PAUSE_MS = 60_000;
const MAX_MESSAGE_CHARACTERS = 200;

export interface Github {
  url: string;
  token: string;
}

export interface CommitStatus {
  state: "success" | "pending" | "failure" | "error";
  description: string;
  /** The page of the web view that it links to. */
  path: string;
}

export interface StatusReply extends Reply {
  /** GitHub surely did not store it. After any other failure it may have. */
  isRefused?: boolean;
  cause?: string;
}

/** Undefined while statuses are off. Throws if one of their settings is wrong. */
export function readGithub(settings: Settings): Github | undefined {
  if (!settings.sendsStatuses()) return undefined;
  const token = settings.secret("CAIRN_GITHUB_TOKEN");
  if (!/^[!-~]+$/.test(token)) throw misconfigured("CAIRN_GITHUB_TOKEN must be a token alone, with no spaces");
  return { url: settings.githubApiUrl(), token };
}

/** A 403 is also how GitHub refuses one repository, which must not pause the others. */
function pauseAfter(response: Response, message: string): number {
  const { headers, status } = response;
  const isSpent = headers.get("x-ratelimit-remaining") === "0";
  const untilReset = isSpent ? Number(headers.get("x-ratelimit-reset")) * 1000 - Date.now() || 0 : 0;
  const asked = Math.max(retryAfterMs(response), untilReset);
  if (asked > 0) return asked;
  return status === 429 || /rate limit/i.test(message) ? UNTIMED_PAUSE_MS : 0;
}

/** `origin` is where people reach this deployment, or empty if that is not known yet. */
export async function postStatus(
  { url, token }: Github,
  { repository, sha }: Record<"repository" | "sha", string>,
  { state, description, path }: CommitStatus,
  origin: string,
): Promise<StatusReply> {
  try {
    const response = await fetch(`${url}/repos/${repository}/statuses/${sha}`, {
      method: "POST",
      headers: {
        Accept: "application/vnd.github+json",
        Authorization: `Bearer ${token}`,
        "Content-Type": "application/json",
        "User-Agent": `cairn/${VERSION}`,
      },
      body: JSON.stringify({ context: STATUS_CONTEXT, state, description, target_url: origin ? origin + path : null }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
      redirect: "manual",
    });
    const body = await response.json<{ message?: unknown } | null>().catch(() => null);
    const message = String(body?.message ?? "").slice(0, MAX_MESSAGE_CHARACTERS);
    return {
      isTaken: response.ok,
      isRefused: response.status < 500,
      retryAfterMs: pauseAfter(response, message),
      cause: `GitHub answered ${response.status}. ${message}`.trim(),
    };
  } catch (error) {
    return { isTaken: false, cause: `GitHub did not answer (${describeError(error).type}).` };
  }
}

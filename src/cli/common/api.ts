import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { ADMIN_TOKEN_FILE, DEFAULT_DATA } from "./data-folder.ts";
import { jobToken } from "./job-token.ts";
import { CliError, EXIT } from "./output.ts";

export const DEFAULT_PORT = 8787;
export const DEFAULT_URL = `http://127.0.0.1:${DEFAULT_PORT}`;

const ANSWER_SECONDS = 60;

export interface ServerOptions {
  url: string;
  token?: string;
  /** The folder of a local server, whose admin token serves where no other is given. */
  data?: string;
  /** How long to wait for an answer. */
  answerSeconds?: number;
}

interface Problem {
  code?: string;
  message: string;
  /** In seconds. */
  retry_after?: number;
}

/** The server's root, also when the URL was copied from an MCP client's settings or from the browser. */
export function serverRoot(url: string): URL {
  const root = URL.canParse(url) ? new URL(url) : undefined;
  if (!root || !/^https?:$/.test(root.protocol)) {
    throw new CliError(
      EXIT.usage,
      `"${url}" is not an address like ${DEFAULT_URL}. Give --url with http:// or https://.`,
    );
  }
  return new URL("/", root);
}

export function isLocal({ hostname }: URL): boolean {
  return ["127.0.0.1", "localhost"].includes(hostname);
}

/** Throws unless the server answers with success. */
export async function send(url: URL, init: RequestInit, seconds = ANSWER_SECONDS): Promise<Response> {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(new Error(`no answer within ${seconds} seconds`)), seconds * 1000);
  const response = await fetch(url, { ...init, signal: controller.signal })
    .catch((error: Error) => {
      const cause = error.cause instanceof Error ? error.cause : error;
      throw new CliError(EXIT.unanswered, `Cannot reach ${url.origin} (${cause.message}). Is Cairn running there?`);
    })
    .finally(() => clearTimeout(timer));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw refusal({ message: `HTTP ${response.status} from ${url.origin}`, ...problem });
}

export function refusal({ code, message, retry_after }: Problem): CliError {
  return new CliError(
    code === "ERR_LOG_DIVERGED" || code === "ERR_HISTORY_DAMAGED" ? EXIT.broken : EXIT.unanswered,
    code ? `${code}: ${message}` : message,
    { code, retry_after },
  );
}

export async function tokenFor(root: URL, { token, data = DEFAULT_DATA }: ServerOptions): Promise<string> {
  // The local admin token is a default for this machine only, so that it is never sent elsewhere by accident.
  const local = async (): Promise<string> =>
    process.env.CAIRN_ADMIN_TOKEN || readFile(join(data, ADMIN_TOKEN_FILE), "utf8").catch(() => "");
  const found = (token || (isLocal(root) ? await local() : "") || (await jobToken(root.origin)) || "").trim();
  if (!found)
    throw new CliError(
      EXIT.usage,
      "No token. Set CAIRN_TOKEN, or pass --token. `cairn login URL` keeps one. A job needs `id-token: write` on GitHub, or CAIRN_ID_TOKEN on GitLab.",
    );
  if (!/^[ -~]+$/.test(found))
    throw new CliError(EXIT.usage, "The token holds characters that no token has. Copy it again.");
  return found;
}

export async function callApi(options: ServerOptions, method: string, path: string, body?: object): Promise<Response> {
  const root = serverRoot(options.url);
  const headers = { Authorization: `Bearer ${await tokenFor(root, options)}`, "Content-Type": "application/json" };
  return send(
    new URL(`/v1${path}`, root),
    { method, headers, body: body && JSON.stringify(body) },
    options.answerSeconds,
  );
}

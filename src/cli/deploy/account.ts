// Cloudflare's API, under wrangler's login. Wrangler's own output does not tell "not there" from "could not look".
import { CliError, EXIT } from "../common/output.ts";
import { wrangler } from "./wrangler.ts";

export interface Account {
  id: string;
  /** `path` is below the account. A call with a body is a POST. */
  call<Result>(path: string, body?: object): Promise<Result>;
}

interface Envelope<Result> {
  success?: boolean;
  result: Result;
  errors?: { code: number; message: string }[];
}

export const ERROR_CODES = {
  noDatabase: 7404,
  noBucket: 10006,
  noWorker: 10007,
  noSubdomain: 10007,
  noR2: 10042,
} as const;
const ANSWER_MS = 60_000;
const PAGE_SIZE = 100;

async function request<Result>(headers: Record<string, string>, path: string, body?: object): Promise<Result> {
  const base = process.env.CLOUDFLARE_API_BASE_URL || "https://api.cloudflare.com/client/v4";
  const method = body ? "POST" : "GET";
  const failure = (cause: string, code?: number): CliError =>
    new CliError(EXIT.unanswered, `${method} ${path} failed at Cloudflare: ${cause}. It is safe to deploy again.`, {
      cloudflare_code: code,
    });
  const response = await fetch(base + path, {
    method,
    headers: { ...headers, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(ANSWER_MS),
  }).catch((error: Error) => {
    throw failure(error.cause instanceof Error ? error.cause.message : error.name);
  });
  const { success, result, errors }: Envelope<Result> = await response.json().catch(() => ({}));
  if (success) return result;
  throw failure(errors?.[0]?.message ?? `HTTP ${response.status}`, errors?.[0]?.code);
}

/** For `catch`: gives `value` for this one error of Cloudflare's, and throws any other. */
export function onCode<const Value>(code: number, value: Value): (error: unknown) => Value {
  return (error) => {
    if (error instanceof CliError && "cloudflare_code" in error.fields && error.fields.cloudflare_code === code)
      return value;
    throw error;
  };
}

export async function listAll<Item>(account: Account, path: string): Promise<Item[]> {
  const items: Item[] = [];
  for (let page = 1; items.length === (page - 1) * PAGE_SIZE; page++)
    items.push(...(await account.call<Item[]>(`${path}?per_page=${PAGE_SIZE}&page=${page}`)));
  return items;
}

async function onlyAccountId(headers: Record<string, string>): Promise<string> {
  const accounts = await request<{ id: string; name: string }[]>(headers, "/accounts");
  if (accounts[0] && accounts.length === 1) return accounts[0].id;
  const choices = accounts.map(({ id, name }) => `${id} (${name})`).join(", ") || "none";
  throw new CliError(EXIT.usage, `Set CLOUDFLARE_ACCOUNT_ID to the account to deploy in. This login has: ${choices}.`);
}

export async function openAccount(declaredId: string | undefined): Promise<Account> {
  const { token, key, email } = JSON.parse(await wrangler(["auth", "token", "--json"], { isOutputRead: true }));
  const headers: Record<string, string> = token
    ? { Authorization: `Bearer ${token}` }
    : { "X-Auth-Key": key, "X-Auth-Email": email };
  // The order is wrangler's, so that a clone's deployment is found in the account where `wrangler deploy` put it.
  const id = declaredId || process.env.CLOUDFLARE_ACCOUNT_ID || (await onlyAccountId(headers));
  return { id, call: (path, body) => request(headers, `/accounts/${id}${path}`, body) };
}

// JSON calls to the API, for commands that make many of them.
import { setTimeout as sleep } from "node:timers/promises";
import { callApi, type ServerOptions } from "./api.ts";
import { CliError } from "./output.ts";

const MAX_ATTEMPTS = 4;
const RETRY_MS = 500;

export type Query = Record<string, string | number | boolean | undefined>;

export function codeOf(error: unknown): string | undefined {
  return error instanceof CliError ? Reflect.get(error.fields, "code") : undefined;
}

/** Waits out a rate limit or a passing fault of storage, so a write must be safe to repeat. */
export async function request<Reply>(
  server: ServerOptions,
  method: string,
  path: string,
  body?: object,
): Promise<Reply> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await (await callApi(server, method, path, body)).json();
    } catch (error) {
      const isPassing = codeOf(error) === "ERR_UNAVAILABLE" || codeOf(error) === "ERR_RATE_LIMITED";
      if (!isPassing || attempt === MAX_ATTEMPTS) throw error;
      const { retry_after = 0 } = (error as CliError).fields as { retry_after?: number };
      await sleep(Math.max(retry_after * 1000, attempt * RETRY_MS));
    }
  }
}

export function read<Reply>(server: ServerOptions, path: string, query: Query = {}): Promise<Reply> {
  const set = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
  return request(server, "GET", `${path}?${new URLSearchParams(set)}`);
}

/** Follows `next_cursor` until the list under `key` ends, or `most` items are read. */
export async function readList<Item>(
  server: ServerOptions,
  path: string,
  key: string,
  query: Query = {},
  most = Number.POSITIVE_INFINITY,
): Promise<{ items: Item[]; more: boolean }> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const limit = Math.min(most - items.length, 500);
    const page = await read<{ next_cursor: string | null }>(server, path, { ...query, limit, cursor });
    items.push(...Reflect.get(page, key));
    cursor = page.next_cursor ?? undefined;
  } while (cursor !== undefined && items.length < most);
  return { items, more: cursor !== undefined };
}

export const taskPath = (id: string): string => `/tasks/${encodeURIComponent(id)}`;
export const projectPath = (id: string): string => `/projects/${encodeURIComponent(id)}`;

// The addresses of pages, and what a request's own address says.

import type { AppContext } from "../context.ts";

export function withQuery(path: string, query: Record<string, string | number | null | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    (value ?? "") === "" ? [] : [[name, String(value)]],
  );
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given)}`;
}

export function taskHref(id: string): string {
  return `/ui/tasks/${encodeURIComponent(id)}`;
}

/** Opens the page of the task's timeline that holds the entry, at that entry. */
export function entryHref(taskId: string, index: number): string {
  return `${taskHref(taskId)}?entry=${index}#entry-${index}`;
}

export function transcriptHref(taskId: string, id: string): string {
  return `${taskHref(taskId)}/transcripts/${encodeURIComponent(id)}`;
}

export function sessionHref(id: string): string {
  return `/ui/sessions/${encodeURIComponent(id)}`;
}

export function tokenHref(name: string, action: "rotate" | "revoke" | "release"): string {
  return `/ui/tokens/${encodeURIComponent(name)}/${action}`;
}

export function boardHref(filter: Parameters<typeof withQuery>[1]): string {
  return withQuery("/ui/board", filter);
}

/** Anything else is somebody's text, and could be `javascript:`. */
export function isWebUrl(url: unknown): url is string {
  return typeof url === "string" && /^https?:\/\//i.test(url) && URL.canParse(url);
}

export function isPagePath(path: string): boolean {
  return /^\/ui[/?][!-~]*$/.test(path);
}

/** The page that the request came from. Every address that takes a form also answers a GET. */
export function previousPage(c: AppContext): string {
  const from = URL.parse(c.req.header("Referer") ?? "");
  const path = from ? from.pathname + from.search : "";
  return isPagePath(path) && !path.startsWith("/ui/sign-in") ? path : "/ui";
}

/** A form sends its empty fields too. They mean "no filter". */
export function queryValue(c: AppContext, name: string): string | undefined {
  return c.req.query(name)?.trim() || undefined;
}

export function queryValues<Name extends string>(c: AppContext, names: readonly Name[]): Partial<Record<Name, string>> {
  return Object.fromEntries(names.map((name) => [name, queryValue(c, name)])) as Partial<Record<Name, string>>;
}

// Reads the addresses that an operator types into settings.

export const LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"];

export interface Site {
  hostname: string;
  /** Absent for a bare host name, which may be a request's Host but names no page that may call. */
  origin?: string;
}

/** Takes an origin, an app's own like `tauri://localhost` included, or a host name with or without a port. */
export function parseSite(text: string): Site | undefined {
  const hasScheme = text.includes("://");
  const url = URL.parse(hasScheme ? text : `http://${text}`);
  if (!url?.hostname || (!hasScheme && text.includes("*"))) return undefined;
  return { hostname: url.hostname, origin: hasScheme ? `${url.protocol}//${url.host}` : undefined };
}

/** Also takes the URL as it is copied from an MCP client's settings or from the browser. */
export function parsePublicOrigin(text: string): string | undefined {
  const url = URL.parse(text);
  return url && /^https?:$/.test(url.protocol) && /^(\/mcp|\/ui)?\/?$/.test(url.pathname) ? url.origin : undefined;
}

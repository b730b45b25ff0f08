// Runs the bundled Worker in workerd, with the bindings that wrangler.toml declares.
import { readdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { InvalidArgumentError } from "commander";
import type { Miniflare, MiniflareOptions, WorkerOptions } from "miniflare";
import { parse } from "smol-toml";
import { controlWorker, runSql } from "./control.ts";

export interface WranglerConfig {
  name: string;
  account_id?: string;
  compatibility_date: string;
  compatibility_flags: string[];
  observability: { redact_query_string: boolean };
  triggers: { crons: string[] };
  migrations: object[];
  vars: Record<string, string>;
  durable_objects: { bindings: { name: string; class_name: string }[] };
  ratelimits: { name: string; simple: { limit: number; period: 10 | 60 } }[];
}

type Declared =
  | "d1Databases"
  | "kvNamespaces"
  | "r2Buckets"
  | "compatibilityDate"
  | "compatibilityFlags"
  | "bindings"
  | "durableObjects"
  | "ratelimits";

/** Right both from src/cli and from the bundle in dist. */
const PACKAGE_ROOT = fileURLToPath(new URL(import.meta.url.endsWith(".ts") ? "../../.." : "..", import.meta.url));
export const WORKER_BUNDLE = join(PACKAGE_ROOT, "dist/worker.js");
export const MIGRATIONS_FOLDER = join(PACKAGE_ROOT, "drizzle");

const LOOPBACK = "127.0.0.1";
/** The rate limit in wrangler.toml spares D1, and a local server has only a file. */
const LOCAL_RATE_FACTOR = 10;

export interface RuntimeOptions {
  /** An IP address to listen on, in place of 127.0.0.1. */
  host?: string;
  port: number;
  data: string;
  settings: Record<string, string>;
}

/** An import would first scan the whole package for the names of its exports, which takes half a second. */
export function loadMiniflare(): typeof import("miniflare") {
  return createRequire(import.meta.url)("miniflare");
}

/** For --host. */
export function listenAddress(text: string): string {
  const address = text === "localhost" ? LOOPBACK : text.replace(/^\[(.*)\]$/, "$1");
  const own = Object.values(networkInterfaces()).flatMap((found = []) => found.map((each) => each.address));
  if (isIP(address) && (address.startsWith("127.") || ["0.0.0.0", "::", ...own].includes(address))) return address;
  throw new InvalidArgumentError("It must be an IP address of this machine, or 0.0.0.0 for all of them.");
}

/** Miniflare's own `host` would also expose its helper server, which has no login and writes files. */
function sockets(port: number, host?: string): Partial<MiniflareOptions> {
  return host ? { host: LOOPBACK, port: 0, unsafeDirectSockets: [{ host, port }] } : { host: LOOPBACK, port };
}

/** The address that the server listens on passes the Host check. */
function allowingHost(settings: Record<string, string>, host?: string): Record<string, string> {
  if (!host) return settings;
  const allowed = [settings.CAIRN_ALLOWED_ORIGINS, isIP(host) === 6 ? `[${host}]` : host];
  return { ...settings, CAIRN_ALLOWED_ORIGINS: allowed.filter(Boolean).join() };
}

/** Waits for the server, and gives the address at which this machine reaches it. */
export function localUrl(runtime: Miniflare, host?: string): Promise<URL> {
  return host ? runtime.unsafeGetDirectURL() : runtime.ready;
}

export async function declaredConfig(): Promise<WranglerConfig> {
  return parse(await readFile(join(PACKAGE_ROOT, "wrangler.toml"), "utf8")) as unknown as WranglerConfig;
}

export async function migrationNames(): Promise<string[]> {
  return (await readdir(MIGRATIONS_FOLDER)).filter((name) => name.endsWith(".sql")).sort();
}

/** What wrangler.toml asks of the runtime, in Miniflare's terms. */
export async function declaredOptions(): Promise<Pick<WorkerOptions, Declared>> {
  const config = await declaredConfig();
  const objects = config.durable_objects.bindings.map(({ name, class_name }) => [
    name,
    { className: class_name, useSQLite: true },
  ]);
  const limiters = config.ratelimits.map(({ name, simple }) => [
    name,
    { simple: { ...simple, limit: simple.limit * LOCAL_RATE_FACTOR } },
  ]);
  return {
    // Files in the data folder are named after these ids, so they don't follow a deployment's wrangler.toml.
    d1Databases: { DB: "cairn" },
    kvNamespaces: { OAUTH_KV: "cairn-oauth" },
    r2Buckets: { FILES: "cairn-files" },
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    bindings: config.vars,
    durableObjects: Object.fromEntries(objects),
    ratelimits: Object.fromEntries(limiters),
  };
}

export async function runtimeOptions({ host, port, data, settings }: RuntimeOptions): Promise<MiniflareOptions> {
  const declared = await declaredOptions();
  return {
    ...declared,
    // The objects' files in the data folder are named after this.
    name: "cairn",
    defaultPersistRoot: data,
    ...sockets(port, host),
    cf: false,
    modulesRoot: PACKAGE_ROOT,
    modules: [{ type: "ESModule", path: WORKER_BUNDLE }],
    bindings: allowingHost({ ...(declared.bindings as WranglerConfig["vars"]), ...settings }, host),
  };
}

/** Starts workerd with Cairn as `options` describe it, and with `others` beside it. */
export function launch(options: MiniflareOptions, ...others: WorkerOptions[]): Miniflare {
  const cairn = options as WorkerOptions;
  return new (loadMiniflare().Miniflare)({ ...options, workers: [cairn, controlWorker(cairn), ...others] });
}

/** Applies each new migration in one transaction, and notes it in the table that wrangler uses. */
export async function migrate(runtime: Miniflare): Promise<void> {
  const table = `CREATE TABLE IF NOT EXISTS d1_migrations
    (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL)`;
  const { results } = await runSql<{ name: string }>(
    runtime,
    { sql: table },
    { sql: "SELECT name FROM d1_migrations" },
  );
  const applied = results.map(({ name }) => name);
  const known = await migrationNames();
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown)
    throw new Error(`The data folder is from a newer Cairn (it has migration ${unknown}). Upgrade to open it.`);
  for (const name of known.slice(applied.length)) {
    const statements = (await readFile(join(MIGRATIONS_FOLDER, name), "utf8")).split("--> statement-breakpoint");
    const note = { sql: "INSERT INTO d1_migrations (name) VALUES (?)", values: [name] };
    await runSql(runtime, ...statements.map((sql) => ({ sql })), note).catch((error: Error) => {
      throw new Error(`Migration ${name} failed: ${error.message}`);
    });
  }
}

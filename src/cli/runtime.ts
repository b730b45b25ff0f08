// Runs the bundled Worker in workerd, with the bindings that wrangler.toml declares.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Miniflare, MiniflareOptions } from "miniflare";
import { parse } from "smol-toml";

interface WranglerConfig {
  compatibility_date: string;
  compatibility_flags: string[];
  vars: Record<string, string>;
  durable_objects: { bindings: { name: string; class_name: string }[] };
  ratelimits: { name: string; simple: { limit: number; period: 10 | 60 } }[];
}

/** Right both from src/cli and from the bundle in dist. */
const PACKAGE_ROOT = fileURLToPath(new URL(import.meta.url.endsWith(".ts") ? "../.." : "..", import.meta.url));

export interface RuntimeOptions {
  port: number;
  data: string;
  settings: Record<string, string>;
}

export async function runtimeOptions({ port, data, settings }: RuntimeOptions): Promise<MiniflareOptions> {
  const config = parse(await readFile(join(PACKAGE_ROOT, "wrangler.toml"), "utf8")) as unknown as WranglerConfig;
  const objects = config.durable_objects.bindings.map(({ name, class_name }) => [
    name,
    { className: class_name, useSQLite: true },
  ]);
  return {
    // Files in the data folder are named after these three ids, so they don't follow a deployment's wrangler.toml.
    name: "cairn",
    d1Databases: { DB: "cairn" },
    kvNamespaces: { OAUTH_KV: "cairn-oauth" },
    defaultPersistRoot: data,
    host: "127.0.0.1",
    port,
    cf: false,
    modulesRoot: PACKAGE_ROOT,
    modules: [{ type: "ESModule", path: join(PACKAGE_ROOT, "dist/worker.js") }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    bindings: { ...config.vars, ...settings },
    durableObjects: Object.fromEntries(objects),
    ratelimits: Object.fromEntries(config.ratelimits.map(({ name, simple }) => [name, { simple }])),
  };
}

/** Applies each new migration in one transaction, and notes it in the table that wrangler uses. */
export async function migrate(runtime: Miniflare): Promise<void> {
  const db = await runtime.getD1Database("DB");
  const table = `CREATE TABLE IF NOT EXISTS d1_migrations
    (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL)`;
  await db.prepare(table).run();
  const applied: string[] = (await db.prepare("SELECT name FROM d1_migrations").raw<string[]>()).flat();
  const folder = join(PACKAGE_ROOT, "drizzle");
  const known = (await readdir(folder)).filter((name) => name.endsWith(".sql")).sort();
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown)
    throw new Error(`The data folder is from a newer Cairn (it has migration ${unknown}). Upgrade to open it.`);
  for (const name of known.slice(applied.length)) {
    const statements = (await readFile(join(folder, name), "utf8")).split("--> statement-breakpoint");
    await db.batch([
      ...statements.map((text) => db.prepare(text)),
      db.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name),
    ]);
  }
}

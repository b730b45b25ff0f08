import { applyD1Migrations, listDurableObjectIds, reset, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { workspaceOf } from "../../src/core/platform/workspace.ts";

const NAMESPACES = env.OBJECT_BINDINGS.map((name) => env[name]);
/** Well under the 10 seconds after which an idle object leaves memory. */
const MAYBE_EVICTED_MS = 5000;
let migrated;
let lastWipe = 0;

/** The `env` that objects are given is not the one that tests import, so it has a workspace of its own. */
const objectEnv = await runInDurableObject(env.LOG.getByName("log"), (object) => object.env);

/** `reset` wipes only objects that are in memory, and D1 and KV are objects too. */
async function wakeAll() {
  for (const namespace of NAMESPACES) {
    const ids = await listDurableObjectIds(namespace);
    await Promise.all(ids.map((id) => runInDurableObject(namespace.get(id), () => {})));
  }
  if (Date.now() - lastWipe > MAYBE_EVICTED_MS) await Promise.all([env.DB.exec("SELECT 1"), env.OAUTH_KV.get("any")]);
}

/** Runs the migrations, and returns one script that makes the same database, with no ALTER TABLE. */
async function migrateAndDump() {
  await applyD1Migrations(env.DB, env.MIGRATIONS);
  const [dump] = await env.DB.prepare("PRAGMA miniflare_d1_export(?,?,?);").bind(0, 0).raw();
  return dump.join("\n");
}

/** Wipes D1, KV and every Durable Object, and leaves D1 as the migrations do. */
export async function emptyStorage() {
  await wakeAll();
  await reset();
  lastWipe = Date.now();
  if (migrated) await env.DB.prepare(migrated).run();
  else migrated = await migrateAndDump();
}

/** Forgets what the Worker and the objects remember between requests, but for the keys, which follow from the settings. */
export function emptyCaches() {
  for (const { caches } of [env, objectEnv].map(workspaceOf))
    Object.assign(caches, new caches.constructor(), { keys: caches.keys });
}

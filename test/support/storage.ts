import { applyD1Migrations, reset, runInDurableObject } from "cloudflare:test";
import { env, exports } from "cloudflare:workers";
import { started } from "./pool.ts";

/** Well under the 10 seconds after which an idle object leaves memory. */
const MAYBE_EVICTED_MS = 5000;
let migrated;
let lastWipe = 0;

/** `reset` wipes only objects that are in memory, and D1 and KV are objects too. */
async function wakeAll() {
  const stubs = [...started].map(([id, name]) => exports[name].get(exports[name].idFromString(id)));
  await Promise.all(stubs.map((stub) => runInDurableObject(stub, () => {})));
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
  started.clear();
  lastWipe = Date.now();
  if (migrated) await env.DB.prepare(migrated).run();
  else migrated = await migrateAndDump();
}

// What the tests of a team's day have in common.
import { env } from "cloudflare:workers";
import { expect } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { webhookClient } from "./webhooks.ts";
import {
  admin,
  BASE,
  dispatcher,
  fetchWorker,
  interceptD1,
  logObject,
  useSettings,
  useSettingsIn,
  verifyExport,
  writers,
} from "./workerd.ts";

export const [COMMIT, OTHER_COMMIT] = ["a".repeat(40), "b".repeat(40)];
export const ci = webhookClient(fetchWorker, BASE, env);
export const ids = ({ tasks }) => tasks.map(({ id }) => id);
export const readyIds = async () => ids(await admin.get("/next-actions?ready=true"));
export const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();

export async function finish(id, client = admin) {
  await client.think(id);
  return client.patch(`/tasks/${id}`, { status: "DONE" });
}

/** The task that a claim is handed, which is then given back. */
export async function nextUp(client = admin, filter = {}) {
  const { task, claim } = await client.post("/claims", filter);
  if (task) await client.remove(`/tasks/${task.id}/claim`, { claim_id: claim.claim_id });
  return task?.id;
}

export async function expectValid() {
  expect(await admin.verify()).toMatchObject({ valid: true, problems: [], broken_rules: [] });
  await verifyExport();
}

export async function useEverywhere(settings) {
  useSettings(settings);
  await Promise.all([...writers(), dispatcher()].map((stub) => useSettingsIn(stub, settings)));
}

/** Gives the whole service a new signing key of that name, and returns the key. */
export async function useNewKey(name) {
  const key = await generateKey(name);
  await useSigningKey(key.signingKey);
  return key;
}

export async function useSigningKey(CAIRN_SIGNING_KEY = env.CAIRN_SIGNING_KEY) {
  await useEverywhere({ CAIRN_SIGNING_KEY });
  await useSettingsIn(logObject(), { CAIRN_SIGNING_KEY });
}

/** The D1 calls of the Worker and the writers during `work`, and the rows that they read. */
export async function costOf(work) {
  const cost = { calls: 0, rows: 0 };
  await useEverywhere({
    DB: interceptD1(async (run, sql, statements) => {
      cost.calls++;
      // A raw result has no count, so the same read is made once more for it.
      const results = await run();
      const counted =
        results[0]?.meta || results.meta
          ? [results].flat()
          : /^(select|with)/i.test(sql)
            ? [await statements[0].real.all()]
            : [];
      for (const { meta } of counted) cost.rows += meta.rows_read;
      return results;
    }),
  });
  await work();
  await useEverywhere({});
  return cost;
}

// D1 stops a query after 30 seconds, so work on a whole table goes in steps.
import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import worker from "../../src/worker.ts";
import { nextUp, useEverywhere, useNewKey } from "../support/fleet.ts";
import { admin, interceptD1, query, tamper, useSettings } from "../support/workerd.ts";

/** A database that notes the most rows that one statement has read. */
function watchedD1() {
  const watched = { most: 0, rebuildSteps: 0 };
  watched.DB = interceptD1(async (run, sql) => {
    const results = await run();
    for (const { meta } of [results].flat().filter(Boolean))
      watched.most = Math.max(watched.most, meta?.rows_read ?? 0);
    if (sql.includes("readiness_rebuild")) watched.rebuildSteps++;
    return results;
  });
  return watched;
}

/** Rows as an earlier release or a restore leaves them. Only the last is open and needs no other. */
async function seedTasks(count) {
  await admin.task("seed", { status: "CANCELLED" });
  await query(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ${count})
    INSERT INTO tasks (log_index, id, title, status, depends_on, labels, gates, approvals, created_at, updated_at, task_seq, title_seq)
    SELECT 100 + i, 't' || i, '', 'INIT', iif(i = ${count}, '[]', '["t${count}"]'), '["l"]', '[]', '[]', '', '', 0, 0 FROM n`);
  await query("DELETE FROM derived_parts");
}

const countOf = async (table) => (await query(`SELECT count(*) AS n FROM ${table}`))[0].n;

it("rebuilds nothing at the first claim of a new store", async () => {
  await admin.task("t");
  const watched = watchedD1();
  await useEverywhere({ DB: watched.DB });
  expect([await nextUp(), watched.rebuildSteps]).toEqual(["t", 0]);
});

it("rebuilds readiness in steps that a later claim goes on with, and hands out nothing before the end", async () => {
  await seedTasks(45_000);
  const watched = watchedD1();
  await useEverywhere({ DB: watched.DB });
  expect(await admin.refused("POST", "/claims", { label: "l" })).toMatchObject({ status: 503, retryable: true });
  expect((await admin.post("/claims", { label: "l" })).task.id).toBe("t45000");
  expect(watched.most).toBeLessThan(40_000);
  expect([await countOf("dependents"), await countOf("labelled")]).toEqual([44_999, 45_000]);
});

it("drops derived rows that should not be there, however many, when the cron rebuilds", async () => {
  await seedTasks(3);
  await query(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000)
    INSERT INTO labelled SELECT 'stale', 'ready', 0, i FROM n`);
  await worker.scheduled(createScheduledController(), env);
  expect([await countOf("labelled"), await countOf("derived_parts"), await countOf("readiness_rebuild")]).toEqual([
    3, 1, 0,
  ]);
});

it.each([
  ["before index 110001", "DELETE FROM ledger WHERE idx = 110000"],
  ["among the entries of task t", "UPDATE ledger SET entry = json_set(entry, '$.task_seq', 200000) WHERE idx = 110000"],
])("looks for holes before a restart a page at a time, and finds one %s", async (hole, damage) => {
  await admin.task("t");
  await tamper(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 120000)
    INSERT INTO ledger (idx, entry, mac) SELECT i, json_object('kind', 'thought', 'task_id', 't', 'task_seq', i), '' FROM n; ${damage}`);
  const { signingKey } = await useNewKey("cairn.test/second");
  const watched = watchedD1();
  useSettings({ DB: watched.DB, CAIRN_SIGNING_KEY: signingKey });
  expect((await admin.refused("POST", "/log/restart")).message).toContain(`a hole ${hole}.`);
  expect(watched.most).toBeLessThan(160_000);
});

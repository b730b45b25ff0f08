import { expect, it } from "vitest";
import { admin, BASE, fetchWorker, tamper } from "../support/workerd.ts";

it("fails health when a task is short of an entry that left no gap in the ledger, until it is back", async () => {
  await admin.task("t");
  await admin.batch("t", ["one", "two", "three"]);
  const moveTo = (id) => tamper(`UPDATE ledger SET entry = json_set(entry, '$.task_id', '${id}') WHERE idx = 2`);
  const isHealthy = async () => (await fetchWorker(`${BASE}/health`)).ok;
  await moveTo("other");
  expect([(await admin.verify("t")).valid, await isHealthy()]).toEqual([false, false]);
  await moveTo("t");
  expect([(await admin.verify("t")).valid, await isHealthy()]).toEqual([true, true]);
});

// On a long page, verification compares MACs with those that the log kept. It must find all that working them out finds.
import { runInDurableObject } from "cloudflare:test";
import { beforeEach, expect, it } from "vitest";
import { times } from "../support/client.ts";
import { admin, logObject, query, tamper } from "../support/workerd.ts";

const inLog = (sql) => runInDurableObject(logObject(), (_log, { storage }) => storage.sql.exec(sql).toArray());

beforeEach(async () => {
  await admin.task("t");
  for (const count of [1, 70, 50]) {
    await admin.batch("t", times(count, String));
    await admin.get("/log/checkpoint");
  }
});

it("keeps the MAC of each entry that it signs, many to a row", async () => {
  const runs = await inLog("SELECT * FROM macs");
  expect(runs.map(({ first }) => first)).toEqual([0, 72]);
  const stored = await query("SELECT mac FROM ledger ORDER BY idx");
  expect(runs.map(({ macs }) => macs).join("")).toBe(stored.map(({ mac }) => mac).join(""));
});

it.each([
  ["the log kept", "SELECT 1"],
  ["the log kept only some of", "DELETE FROM macs WHERE first = 0"],
])("finds every edit of MACs that %s", async (_name, loss) => {
  await inLog(loss);
  expect(await admin.verify()).toMatchObject({ valid: true });
  const edits = {
    5: "''",
    6: "substr(mac, 1, 42)",
    71: "(SELECT mac FROM ledger WHERE idx = 72)",
    90: "CAST(mac AS BLOB)",
    120: "mac || 'x'",
  };
  await tamper(
    Object.entries(edits)
      .map(([index, value]) => `UPDATE ledger SET mac = ${value} WHERE idx = ${index}`)
      .join(";"),
  );
  const { valid, problems } = await admin.verify();
  expect([valid, problems.map(({ index }) => String(index))]).toEqual([false, Object.keys(edits)]);
});

// Verification compares whole runs of entries with digests that the log kept. It must find all that checking each finds.
import { runInDurableObject } from "cloudflare:test";
import { expect, it } from "vitest";
import { times } from "../support/client.ts";
import { admin, logObject, query, tamper } from "../support/workerd.ts";

const inLog = (sql) => runInDurableObject(logObject(), (_log, { storage }) => storage.sql.exec(sql).toArray());
const runStarts = async () => (await inLog("SELECT first FROM runs")).map(({ first }) => first);

async function grow(...counts) {
  for (const count of counts) {
    await admin.batch("t", times(count, String));
    await admin.get("/log/checkpoint");
  }
}

it.each([
  ["kept", "SELECT 1"],
  ["lacks, as one of release 1.0 does", "DELETE FROM runs"],
])("finds each edit in runs whose digests the log %s", async (_name, loss) => {
  await admin.task("t");
  await grow(1, 70, 130);
  expect(await runStarts()).toEqual([0, 64, 128]);
  await inLog(loss);
  expect(await admin.verify()).toMatchObject({ valid: true, record_count: 201 });

  const cell = (column, index) => `(SELECT ${column} FROM kept WHERE idx = ${index})`;
  await query("CREATE TABLE kept AS SELECT idx, entry, mac FROM ledger");
  for (const [index, change] of [
    [0, "mac = ''"],
    [63, `mac = ${cell("mac", 64)}`],
    [64, "mac = CAST(mac AS BLOB)"],
    [100, "entry = entry || char(10)"],
    [191, `entry = replace(entry, '"rules":2', '"rules":1')`],
    [200, "mac = mac || 'x'"],
  ]) {
    await tamper(`UPDATE ledger SET ${change} WHERE idx = ${index}`);
    expect(await admin.verify(), change).toMatchObject({ valid: false, first_bad_index: index });
    await tamper(`UPDATE ledger SET entry = ${cell("entry", index)}, mac = ${cell("mac", index)} WHERE idx = ${index}`);
  }
  await query("DROP TABLE kept");
  expect(await admin.verify()).toMatchObject({ valid: true });
});

it.each(["mac = 'x'", "entry = entry || ' '"])(
  "keeps no digest of a run that had %s before its end",
  async (change) => {
    await admin.task("t");
    await grow(10);
    await tamper(`UPDATE ledger SET ${change} WHERE idx = 5`);
    await grow(120);
    expect(await runStarts()).toEqual([64]);
    expect(await admin.verify()).toMatchObject({ valid: false, first_bad_index: 5 });
  },
);

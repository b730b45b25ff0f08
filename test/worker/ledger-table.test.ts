import { expect, it } from "vitest";
import { times } from "../support/client.ts";
import { admin, query, tamper } from "../support/workerd.ts";

async function grow(...counts) {
  for (const count of counts) {
    await admin.batch("t", times(count, String));
    await admin.get("/log/checkpoint");
  }
}

it("finds each edit of an entry or its MAC", async () => {
  await admin.task("t");
  await grow(1, 70, 130);
  expect(await admin.verify()).toMatchObject({ valid: true, record_count: 201 });

  const cell = (column, index) => `(SELECT ${column} FROM kept WHERE idx = ${index})`;
  await query("CREATE TABLE kept AS SELECT idx, entry, mac FROM ledger");
  for (const [index, change] of [
    [0, "mac = ''"],
    [63, `mac = ${cell("mac", 64)}`],
    [64, "mac = CAST(mac AS BLOB)"],
    [100, "entry = entry || char(10)"],
    [191, `entry = replace(entry, '"rules":3', '"rules":1')`],
    [200, "mac = mac || 'x'"],
  ]) {
    await tamper(`UPDATE ledger SET ${change} WHERE idx = ${index}`);
    expect(await admin.verify(), change).toMatchObject({ valid: false, first_bad_index: index });
    await tamper(`UPDATE ledger SET entry = ${cell("entry", index)}, mac = ${cell("mac", index)} WHERE idx = ${index}`);
  }
  await query("DROP TABLE kept");
  expect(await admin.verify()).toMatchObject({ valid: true });
});

it.each(["mac = 'x'", "entry = entry || ' '"])("finds %s after the log has signed much more", async (change) => {
  await admin.task("t");
  await grow(10);
  await tamper(`UPDATE ledger SET ${change} WHERE idx = 5`);
  await grow(120);
  expect(await admin.verify()).toMatchObject({ valid: false, first_bad_index: 5 });
});

/** Rebuilds the ledger without its keys, so that two rows can share an index. */
async function dropLedgerKeys() {
  const schema = await query("SELECT sql FROM sqlite_master WHERE tbl_name = 'ledger' AND type <> 'trigger'");
  await tamper(
    [
      "CREATE TABLE kept AS SELECT idx, entry, mac, detail FROM ledger; DROP TABLE ledger",
      ...schema.map(({ sql }) => sql.replace(/PRIMARY KEY|UNIQUE/, "")),
      "INSERT INTO ledger (idx, entry, mac, detail) SELECT * FROM kept; DROP TABLE kept",
    ].join(";"),
  );
}

it("finds a row that stands twice, in place of another", async () => {
  await admin.task("t");
  await grow(10);
  await dropLedgerKeys();
  await tamper(
    "UPDATE ledger SET (idx, entry, mac) = (SELECT idx, entry, mac FROM ledger WHERE idx = 4) WHERE idx = 5",
  );
  await grow(120);
  expect(await admin.verify()).toMatchObject({ valid: false, first_bad_index: 4 });
});

it.each([
  ["first", 1],
  ["second", 3],
])("finds a forged row that is the %s of two at the end of a page", async (_name, rowid) => {
  await admin.task("t");
  await admin.task("later");
  await dropLedgerKeys();
  await tamper(`INSERT INTO ledger (idx, entry, mac, detail) SELECT idx, entry, mac, detail FROM ledger WHERE idx = 0;
    UPDATE ledger SET entry = json_set(entry, '$.task_id', 'forged') WHERE rowid = ${rowid}`);
  expect(await admin.verify("t")).toMatchObject({ valid: false, first_bad_index: 0 });
});

it.each(["actor", "session_id"])("finds that %s was swapped for a column computed as JSON", async (column) => {
  await admin.task("t");
  await grow(1);
  await tamper(`ALTER TABLE thought_records RENAME ${column} TO former;
    ALTER TABLE thought_records ADD ${column} TEXT AS (json_quote(former))`);
  expect(await admin.verify()).toMatchObject({ valid: false, first_bad_index: 1 });
});

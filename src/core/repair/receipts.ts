// Deletes the receipts that verification calls damaged. No copy holds receipts, so none can be put back.

import { sql } from "drizzle-orm";
import { idempotencyKeys } from "../../schema/tables.ts";
import { isDamagedReceipt } from "../audit/verify/receipts.ts";
import { storedAt } from "../history/sql.ts";
import { asKeptText, INTO_REMOVALS } from "../ledger/mend.ts";
import type { StoredReceipt } from "../ledger/receipts.ts";
import { isReceiptIntact } from "../ledger/receipts.ts";
import { among, select } from "../platform/database.ts";
import type { Advance, Step } from "./step.ts";
import { commitStep } from "./step.ts";

const PAGE_RECEIPTS = 2000;

export async function removeDamagedReceipts(step: Step): Promise<Advance> {
  const { workspace, log, place } = step;
  const after = place.receipt ? sql`(actor, key) > (${place.receipt[0]}, ${place.receipt[1]})` : sql`TRUE`;
  const fromPage = sql`FROM ${idempotencyKeys} WHERE ${after} ORDER BY actor, key LIMIT ${PAGE_RECEIPTS}`;
  const page = await select<StoredReceipt>(workspace, sql`SELECT *, ${storedAt(sql`log_index`)} AS entry ${fromPage}`);
  const keys = await workspace.keys();
  const damaged: number[] = [];
  let { receipt } = place;
  for (const [position, stored] of page.entries()) {
    const { actor, key } = stored;
    const isNamed = typeof actor === "string" && typeof key === "string";
    if (isNamed && !isDamagedReceipt(stored, await isReceiptIntact(keys, stored), log.adoptedBelow))
      receipt = [actor, key];
    else damaged.push(position + 1);
  }
  if (damaged.length > 0) {
    // By their places in the page, since a damaged key need not be text.
    const from = sql`FROM ${idempotencyKeys} WHERE (actor, key) IN (SELECT actor, key FROM (
      SELECT actor, key, row_number() OVER (ORDER BY actor, key) AS position FROM (SELECT actor, key ${fromPage})
    ) WHERE ${among(sql`position`, damaged)})`;
    const name = sql`json_object('actor', ${asKeptText(sql`actor`)}, 'key', ${asKeptText(sql`key`)})`;
    const index = sql`iif(typeof(log_index) = 'integer', log_index, NULL)`;
    await commitStep(step, {
      rows: [sql`${INTO_REMOVALS} SELECT 'receipt', ${index}, ${name}, NULL, NULL ${from}`, sql`DELETE ${from}`],
    });
  }
  return page.length < PAGE_RECEIPTS ? {} : { next: place.index + page.length, receipt };
}

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { idempotencyKeys } from "../../../schema/tables.ts";
import { storedAt } from "../../history/sql.ts";
import type { StoredReceipt } from "../../ledger/receipts.ts";
import { isReceiptIntact } from "../../ledger/receipts.ts";
import type { ReceiptKey } from "../../log/audit-notes.ts";
import { quote } from "../../model/failure.ts";
import { select } from "../../platform/database.ts";
import type { Check } from "./check.ts";
import { readLosses } from "./leftovers.ts";

const { actor, key, log_index } = idempotencyKeys;

function indexOf(stored: StoredReceipt): number | undefined {
  return Number.isInteger(stored.log_index) ? (stored.log_index as number) : undefined;
}

/** One that is too old to check is not. `macsFrom` is the first index that was written under the current key. */
export function isDamagedReceipt(stored: StoredReceipt, isIntact: boolean | undefined, macsFrom: number): boolean {
  const isOfEarlierKey = macsFrom > 0 && (indexOf(stored) ?? -1) < macsFrom;
  return isIntact === undefined ? stored.mac !== null && !isOfEarlierKey : !isIntact;
}

async function checkWhere(check: Check, condition: SQL, limit: number): Promise<StoredReceipt[]> {
  const { workspace, report, pin } = check;
  const page = await select<StoredReceipt>(
    workspace,
    sql`SELECT ${idempotencyKeys}.*, ${storedAt(log_index)} AS entry FROM ${idempotencyKeys}
      WHERE ${condition} ORDER BY ${actor}, ${key} LIMIT ${limit}`,
  );
  const keys = await workspace.keys();
  for (const stored of page) {
    const index = indexOf(stored);
    const isIntact = await isReceiptIntact(keys, stored);
    if (!isDamagedReceipt(stored, isIntact, pin.macsFrom)) continue;
    // A receipt under the current signing key that has an entry was written after any restart, so only a cut since then explains it.
    const isRecent = isIntact === false && stored.mac !== null && stored.entry !== null;
    const mayBeLeftover = index !== undefined && (!isRecent || index >= (pin.takenFrom ?? pin.size));
    const loss = mayBeLeftover && (await readLosses(check))(index, stored.entry === null);
    const fault = loss ? `has lost its entry: ${loss}` : "was edited, so a retry could get the wrong answer";
    const message = `The receipt of key ${quote(String(stored.key))} of actor ${quote(String(stored.actor))} ${fault}.`;
    report.receipt([stored.actor, stored.key], { index: Math.min(index ?? pin.size, pin.size), message });
  }
  return page;
}

/** Checks the receipts after `after`, in the order of their keys. Returns the last one, if there may be more. */
export async function checkReceipts(
  check: Check,
  after: ReceiptKey | undefined,
  limit: number,
): Promise<ReceiptKey | undefined> {
  const page = await checkWhere(check, after ? sql`(${actor}, ${key}) > (${after[0]}, ${after[1]})` : sql`TRUE`, limit);
  const last = page.at(limit - 1);
  return last && [last.actor, last.key];
}

export async function checkNamedReceipts(check: Check, named: ReceiptKey[]): Promise<void> {
  const pairs = sql`SELECT value ->> 0, value ->> 1 FROM json_each(${JSON.stringify(named)})`;
  if (named.length > 0) await checkWhere(check, sql`(${actor}, ${key}) IN (${pairs})`, named.length);
}

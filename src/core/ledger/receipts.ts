// A receipt is committed with each write, so that a repeat, the caller's or our own, can find it.
import { and, eq, lt, type SQL, sql } from "drizzle-orm";
import { idempotencyKeys } from "../../schema/tables.ts";
import { database, select } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure, quote } from "../errors.ts";
import { keysOf, mac } from "../keys.ts";
import { canonicalJson } from "../proof/hash.ts";

/** Receipts that no caller asked for stand under this actor, which no token can have. */
const INTERNAL = "";
const INTERNAL_LIFETIME_MS = 60 * 60 * 1000;

export interface Receipt {
  actor: string;
  key: string;
  digest: string;
}

export type StoredReceipt = typeof idempotencyKeys.$inferSelect;

/** Its key starts with the time, so that old ones form a range. */
export function internalReceipt(): Receipt {
  return { actor: INTERNAL, key: `${Date.now()}-${crypto.randomUUID()}`, digest: "" };
}

export function isCallers(receipt: Receipt): boolean {
  return receipt.actor !== INTERNAL;
}

export async function receiptFor(
  env: Env,
  actor: string,
  operation: string,
  { idempotency_key: key, ...input }: Record<string, unknown>,
): Promise<Receipt> {
  if (typeof key !== "string") return internalReceipt();
  return { actor, key, digest: await mac(await keysOf(env), "idempotency", canonicalJson({ operation, input })) };
}

export function selectReceipts(receipts: Receipt[]): SQL {
  const wanted = JSON.stringify(receipts.map(({ actor, key }) => [actor, key]));
  return sql`SELECT stored.* FROM json_each(${wanted}) wanted
    CROSS JOIN ${idempotencyKeys} stored ON stored.actor = wanted.value ->> 0 AND stored.key = wanted.value ->> 1`;
}

/** Picks this write's own earlier receipt. Throws if its key was used for another write. */
export function matchReceipt(receipt: Receipt, stored: StoredReceipt[]): StoredReceipt | undefined {
  const earlier = stored.find(({ actor, key }) => actor === receipt.actor && key === receipt.key);
  if (!earlier || earlier.digest === receipt.digest) return earlier;
  throw new Failure(
    "ERR_IDEMPOTENCY_CONFLICT",
    `The idempotency_key ${quote(receipt.key)} was already used with other input. Use a new key for a new write.`,
  );
}

export async function findReceipt(env: Env, receipt: Receipt): Promise<StoredReceipt | undefined> {
  return matchReceipt(receipt, await select<StoredReceipt>(env, selectReceipts([receipt])));
}

/** Callers' keys are kept for good. Ours matter only while their request runs. */
export async function pruneInternalReceipts(env: Env): Promise<void> {
  const { actor, key } = idempotencyKeys;
  await database(env)
    .delete(idempotencyKeys)
    .where(and(eq(actor, INTERNAL), lt(key, String(Date.now() - INTERNAL_LIFETIME_MS))));
}

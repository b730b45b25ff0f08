// A receipt is committed with each write, so that a repeat, the caller's or our own, can find it.

import { hex } from "@scure/base";
import { and, eq, lt, sql } from "drizzle-orm";
import { idempotencyKeys } from "../../schema/tables.ts";
import { parseEntry } from "../history/lines.ts";
import { findRecords } from "../history/records.ts";
import { storedAt } from "../history/sql.ts";
import { ADVICE } from "../model/advice.ts";
import { Failure, quote } from "../model/failure.ts";
import { rulesOf } from "../model/kind.ts";
import { select } from "../platform/database.ts";
import type { Keys } from "../platform/keys.ts";
import { mac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { canonicalJson } from "../proof/hash.ts";

/** Receipts that no caller asked for stand under this actor, which no token can have. */
const INTERNAL = "";
const INTERNAL_LIFETIME_MS = 60 * 60 * 1000;

export interface Receipt {
  actor: string;
  key: string;
  digest: string;
}

/** A write is known by ids that are fixed before its first try, so that every try is the same write. */
export interface Write {
  receipt: Receipt;
  /** For an append: its first record, by which our own retries find it. So it needs a receipt only if the caller sent a key. */
  recordId?: string;
}

export interface SealedReceipt extends Receipt {
  mac: string;
}

/** A receipt's row, with the entry that it points at. */
export type StoredReceipt = typeof idempotencyKeys.$inferSelect & { entry: string | null };

/** Its key starts with the time, so that old ones form a range. */
export function internalReceipt(): Receipt {
  return { actor: INTERNAL, key: `${Date.now()}-${crypto.randomUUID()}`, digest: "" };
}

export function isCallers(receipt: Receipt): boolean {
  return receipt.actor !== INTERNAL;
}

export async function receiptFor(
  workspace: Workspace,
  actor: string,
  operation: string,
  sent: Record<string, unknown>,
): Promise<Receipt> {
  const key = sent.idempotency_key;
  if (typeof key !== "string") return internalReceipt();
  const { idempotency_key: _key, ...input } = sent;
  return { actor, key, digest: await mac(await workspace.keys(), "idempotency", canonicalJson({ operation, input })) };
}

/** It starts with the key's id, which tells a receipt from before a key change from an edited one. */
async function receiptMac(keys: Keys, { actor, key, digest }: Receipt, entry: string | null): Promise<string> {
  return `${hex.encode(keys.signer.id)}.${await mac(keys, "receipt", JSON.stringify([actor, key, digest, entry]))}`;
}

/** `entry` is the text of the write's first entry. */
export async function sealReceipt(
  keys: Keys,
  write: Write,
  entry: string | undefined,
): Promise<SealedReceipt | undefined> {
  const receipt = receiptToStore(write);
  return receipt && { ...receipt, mac: await receiptMac(keys, receipt, entry ?? null) };
}

/** Whether its MAC is right. Undefined where that cannot be told: the row is from release 1.0, or from under another key. */
export async function isReceiptIntact(keys: Keys, stored: StoredReceipt): Promise<boolean | undefined> {
  const { log_index, entry } = stored;
  if (log_index !== null && entry === null) return false;
  if (stored.mac === null) return entry === null || rulesOf(parseEntry(entry)) === 1 ? undefined : false;
  if (!String(stored.mac).startsWith(`${hex.encode(keys.signer.id)}.`)) return undefined;
  return stored.mac === (await receiptMac(keys, stored, entry));
}

function receiptToStore({ receipt, recordId }: Write): Receipt | undefined {
  return recordId === undefined || isCallers(receipt) ? receipt : undefined;
}

export function receiptId({ actor, key }: Pick<Receipt, "actor" | "key">): string {
  return `${actor} ${key}`;
}

function keyConflict({ key }: Receipt): Failure {
  return new Failure(
    "ERR_IDEMPOTENCY_CONFLICT",
    `The idempotency_key ${quote(key)} was already used with other input. Use a new key for a new write.`,
  );
}

function damagedReceipt({ key }: Receipt, { log_index, entry }: StoredReceipt): Failure {
  const fault = log_index !== null && entry === null ? "names an entry that the ledger does not have" : "was edited";
  const message = `The stored receipt of idempotency_key ${quote(key)} ${fault}, so Cairn cannot say what its write did. Look for the write, then use a new key. ${ADVICE.repair}`;
  return new Failure("ERR_HISTORY_DAMAGED", message);
}

/** For each write that is stored already: where its first entry is, or a refusal if its key served another write. */
export async function findEarlier(
  workspace: Workspace,
  writes: Write[],
): Promise<({ index: number | null } | Failure | undefined)[]> {
  const wanted = writes.flatMap((write) => receiptToStore(write) ?? []).map(({ actor, key }) => [actor, key]);
  const recordIds = writes.flatMap(({ recordId }) => recordId ?? []);
  const [receipts, records] = await Promise.all([
    select<StoredReceipt>(
      workspace,
      sql`SELECT stored.*, ${storedAt(sql`stored.log_index`)} AS entry FROM json_each(${JSON.stringify(wanted)}) wanted
      CROSS JOIN ${idempotencyKeys} stored ON stored.actor = wanted.value ->> 0 AND stored.key = wanted.value ->> 1`,
    ),
    findRecords(workspace, recordIds),
  ]);
  const receiptsById = new Map(receipts.map((stored) => [receiptId(stored), stored]));
  const recordsById = new Map<string | undefined, number>(records.map((record) => [record.id, record.index]));
  const keys = await workspace.keys();
  const earlier = writes.map(async ({ receipt, recordId }) => {
    const index = recordsById.get(recordId);
    if (index !== undefined) return { index };
    const stored = receiptsById.get(receiptId(receipt));
    if (!stored) return undefined;
    const isIntact = await isReceiptIntact(keys, stored);
    if (isIntact === false) return damagedReceipt(receipt, stored);
    if (stored.digest !== receipt.digest) return keyConflict(receipt);
    // The keyed digest matches, so a MAC that names another key was edited. So was an append's receipt with no entry.
    const isImpossible = (!isIntact && stored.mac !== null) || (recordId !== undefined && stored.log_index === null);
    return isImpossible ? damagedReceipt(receipt, stored) : { index: stored.log_index };
  });
  return Promise.all(earlier);
}

/** Callers' keys are kept for good. Ours matter only while their request runs. */
export async function pruneInternalReceipts(workspace: Workspace): Promise<void> {
  const { actor, key } = idempotencyKeys;
  await workspace.db
    .delete(idempotencyKeys)
    .where(and(eq(actor, INTERNAL), lt(key, String(Date.now() - INTERNAL_LIFETIME_MS))));
}

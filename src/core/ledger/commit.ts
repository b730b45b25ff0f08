// Every change reaches D1 through `commit`: its entries, rows and receipts in one transaction.
import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import type { Entry, Prose, Stamp } from "../../schema/entries.ts";
import { idempotencyKeys, ledger, staleReads } from "../../schema/tables.ts";
import { statement } from "../database.ts";
import type { Env } from "../env.ts";
import { keysOf, mac } from "../keys.ts";
import { wakeLog } from "../log/client.ts";
import { canonicalJson, randomHex, sha256Hex } from "../proof/hash.ts";
import { ENTRY_VERSION } from "../proof/line.ts";
import type { Receipt } from "./receipts.ts";

// D1 refuses a value over 2 MB. A UTF-16 unit is at most 3 bytes of UTF-8, so this keeps each under 1 MB.
const MAX_BOUND_UNITS = 333_000;

/** In a change's rows: the index that D1 gave to the change's last entry. */
export const LAST_INDEX = sql`(SELECT max(idx) FROM ledger)`;

export interface Draft<Drafted = Entry> {
  entry: Drafted;
  detail?: string;
  /** The entry's RFC 8785 form, where the writer has a quicker way to it. */
  canonical?: string;
}

export interface Change {
  drafts: Draft[];
  /** Runs after the entries are in. */
  rows?: SQLWrapper[];
  /** Conditions that abort the change if one holds when it commits. */
  staleIf?: SQL[];
  /** `position` is that of the write's first draft, or null for a write that changed nothing. */
  receipts: (Receipt & { position: number | null })[];
}

/** Stamps an entry. Its prose goes in a salted detail, which the entry binds by hash. */
export async function draftEntry<const Fields extends { kind: Entry["kind"] }>(
  actor: string,
  at: string,
  fields: Fields,
  prose: Prose = {},
): Promise<Draft<Stamp & Fields>> {
  const entry = { v: ENTRY_VERSION, at, actor, ...fields } as Stamp & Fields;
  if (Object.keys(prose).length === 0) return { entry };
  const detail = canonicalJson({ ...prose, salt: randomHex(16) });
  return { entry: { ...entry, detail_hash: await sha256Hex(detail) }, detail };
}

/** Packs values into JSON arrays for `json_each`, which inserts many rows twice as fast as a statement each. */
export function packValues(values: unknown[]): { json: string; first: number }[] {
  const packs: { items: string[]; units: number; first: number }[] = [];
  for (const [position, value] of values.entries()) {
    const item = JSON.stringify(value);
    const pack = packs.at(-1);
    if (pack && pack.units + item.length < MAX_BOUND_UNITS) {
      pack.items.push(item);
      pack.units += item.length + 1;
    } else {
      packs.push({ items: [item], units: item.length, first: position });
    }
  }
  return packs.map(({ items, first }) => ({ json: `[${items.join()}]`, first }));
}

async function insertEntries(env: Env, drafts: Draft[]): Promise<SQL[]> {
  const keys = await keysOf(env);
  const values: unknown[] = [];
  for (const { entry, detail, canonical = canonicalJson(entry) } of drafts) {
    values.push([canonical, await mac(keys, "ledger", canonical), detail ?? null]);
  }
  return packValues(values).map(
    ({ json }) => sql`INSERT INTO ${ledger} (idx, entry, mac, detail)
      SELECT coalesce(${LAST_INDEX} + 1, 0) + key, value ->> 0, value ->> 1, value ->> 2 FROM json_each(${json})`,
  );
}

function insertReceipts({ drafts, receipts }: Change): SQL[] {
  const values = receipts.map(({ actor, key, digest, position }) => [
    actor,
    key,
    digest,
    position === null ? null : drafts.length - 1 - position,
  ]);
  return packValues(values).map(
    ({ json }) => sql`INSERT INTO ${idempotencyKeys} (actor, key, digest, log_index)
      SELECT value ->> 0, value ->> 1, value ->> 2, ${LAST_INDEX} - (value ->> 3) FROM json_each(${json})`,
  );
}

/** Returns the index of the first entry, or null if there was none. */
export async function commit(env: Env, change: Change): Promise<number | null> {
  const guards = (change.staleIf ?? []).map((stale) => sql`INSERT INTO ${staleReads} SELECT 1 WHERE ${stale}`);
  const head = [...guards, ...(await insertEntries(env, change.drafts))];
  const queries = [...head, ...(change.rows ?? []), ...insertReceipts(change)];
  const results = await env.DB.batch(queries.map((query) => statement(env, query)));
  if (change.drafts.length === 0) return null;
  wakeLog(env);
  return (results[head.length - 1] as D1Result).meta.last_row_id - change.drafts.length + 1;
}

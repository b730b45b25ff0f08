// The statements that store entries, records and receipts. Every write sends them, so they skip the cost of Drizzle's builder.

import { RECORD_FIELDS } from "../model/kinds/thoughts.ts";
import { inPacks, packValues } from "../platform/database.ts";
import { borrowedUtf8 } from "../proof/hash.ts";
import type { Draft } from "./draft.ts";
import { ifPermitted } from "./permit.ts";
import type { Plan } from "./plan.ts";
import type { SealedReceipt } from "./receipts.ts";
import { LAST_INDEX_TEXT } from "./rows.ts";

/** Entries that follow each other in the ledger, with nothing between their statements. */
export interface Run extends Pick<Plan, "drafts" | "despite"> {
  d1: D1Database;
  /** The key that the entries' MACs were made under. It is ?1 in the statements that need the permit. */
  verifierKey: string;
}

const NEXT_INDEX = `coalesce(${LAST_INDEX_TEXT} + 1, 0)`;
const INTO_LEDGER = `INSERT INTO "ledger" (idx, entry, mac, detail)`;
const INTO_RECORDS = `INSERT INTO "thought_records" (log_index, ${RECORD_FIELDS.join(", ")}, content)`;

/** Each record is made from its own entry, so the two cannot differ. */
function recordFrom(entry: string): string {
  return RECORD_FIELDS.map((field) => `${entry} ->> '${field}'`).join(", ");
}

/** The index of the entry at `position` among the `count` that were just inserted. */
function indexAt(position: string, count: string): string {
  return `${LAST_INDEX_TEXT} + 1 - ${count} + (${position})`;
}

// A lone row has statements of its own, because SQLite passes the rows of a SELECT through a temporary table.
const ONE_RECORD = `${INTO_RECORDS} VALUES (${LAST_INDEX_TEXT}, ${recordFrom("?1")}, ?2)`;
const MANY_RECORDS = `${INTO_RECORDS} SELECT idx, ${recordFrom("entry")}, value ->> 1
  FROM json_each(?1) CROSS JOIN ledger ON idx = ${indexAt("value ->> 0", "?2")}`;

/**
 * The entries end to end, and a JSON array that says where each one's bytes lie, with its MAC and detail.
 * Inside that array every quote of an entry would be escaped twice on the way to D1, which is slower.
 */
function layOut(drafts: Draft[]): [entries: string, rows: string] {
  let end = 0;
  const rows = drafts.map(({ text, mac, detail }) => {
    const { length } = borrowedUtf8(text);
    end += length;
    // SQL counts from 1.
    return [end - length + 1, length, mac, detail ?? null];
  });
  return [drafts.map(({ text }) => text).join(""), JSON.stringify(rows)];
}

export function insertEntries({ d1, verifierKey, drafts, despite }: Run): D1PreparedStatement[] {
  const [first] = drafts;
  if (drafts.length === 1 && first) {
    const one = `${INTO_LEDGER} VALUES (${NEXT_INDEX}, ?2, ${ifPermitted("?3", despite)}, ?4)`;
    return [d1.prepare(one).bind(verifierKey, first.text, first.mac, first.detail ?? null)];
  }
  // Cut as a blob, because SQLite finds a place in text by counting the characters before it.
  const entry = "CAST(substr(CAST(?2 AS BLOB), value ->> 0, value ->> 1) AS TEXT)";
  const many = `${INTO_LEDGER} SELECT ${NEXT_INDEX} + key, ${entry}, ${ifPermitted("value ->> 2", despite)}, value ->> 3
    FROM json_each(?3)`;
  const packs = inPacks(drafts, ({ text, detail = "" }) => text.length + detail.length);
  return packs.map((pack) => d1.prepare(many).bind(verifierKey, ...layOut(pack)));
}

export function insertRecords({ d1, drafts }: Run): D1PreparedStatement[] {
  const [first] = drafts;
  if (drafts.length === 1 && first?.content !== undefined)
    return [d1.prepare(ONE_RECORD).bind(first.text, first.content)];
  const contents = drafts.flatMap(({ content }, position) => (content === undefined ? [] : [[position, content]]));
  return packValues(contents).map((pack) => d1.prepare(MANY_RECORDS).bind(pack, drafts.length));
}

/** `position` is that of the write's first entry in the run. */
export function insertReceipts(
  { d1, verifierKey, drafts, despite }: Run,
  receipts: (SealedReceipt & { position: number | null })[],
): D1PreparedStatement[] {
  const rows = receipts.map(({ actor, key, digest, position, mac }) => [actor, key, digest, position, mac]);
  const many = `INSERT INTO "idempotency_keys" (actor, key, digest, log_index, mac)
    SELECT value ->> 0, value ->> 1, ${ifPermitted("value ->> 2", despite)}, ${indexAt("value ->> 3", "?3")}, value ->> 4
    FROM json_each(?2)`;
  return packValues(rows).map((pack) => d1.prepare(many).bind(verifierKey, pack, drafts.length));
}

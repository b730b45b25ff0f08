// The statements that store entries, records and receipts. Every write sends them, so they skip the cost of Drizzle's builder.

import { LAST_INDEX_TEXT } from "../history/sql.ts";
import { RECORD_FIELDS } from "../model/kinds/thoughts.ts";
import { packValues } from "../platform/database.ts";
import { ifPermitted } from "./permit.ts";
import type { Plan } from "./plan.ts";
import type { SealedReceipt } from "./receipts.ts";

/** Entries that follow each other in the ledger, with nothing between their statements. */
export interface Span extends Pick<Plan, "drafts" | "despite"> {
  d1: D1Database;
  /** The key that the entries' MACs were made under. It is ?1 in the statements that need the permit. */
  verifierKey: string;
}

const NEXT_INDEX = `coalesce(${LAST_INDEX_TEXT} + 1, 0)`;
const INTO_LEDGER = `INSERT INTO "ledger" (idx, entry, mac, detail)`;
const INTO_RECORDS = `INSERT INTO "thought_records" (log_index, ${RECORD_FIELDS.join(", ")}, content)`;

/** Each record is made from its own entry, so the two cannot differ. */
export function recordFrom(entry: string): string {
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

export function insertEntries({ d1, verifierKey, drafts, despite }: Span): D1PreparedStatement[] {
  const [first] = drafts;
  if (drafts.length === 1 && first) {
    const one = `${INTO_LEDGER} VALUES (${NEXT_INDEX}, ?2, ${ifPermitted("?3", despite)}, ?4)`;
    return [d1.prepare(one).bind(verifierKey, first.text, first.mac, first.detail ?? null)];
  }
  const many = `${INTO_LEDGER} SELECT ${NEXT_INDEX} + key, value ->> 0, ${ifPermitted("value ->> 1", despite)}, value ->> 2 FROM json_each(?2)`;
  const rows = drafts.map(({ text, mac, detail }) => [text, mac, detail ?? null]);
  return packValues(rows).map((pack) => d1.prepare(many).bind(verifierKey, pack));
}

export function insertRecords({ d1, drafts }: Span): D1PreparedStatement[] {
  const [first] = drafts;
  if (drafts.length === 1 && first?.content !== undefined)
    return [d1.prepare(ONE_RECORD).bind(first.text, first.content)];
  const contents = drafts.flatMap(({ content }, position) => (content === undefined ? [] : [[position, content]]));
  return packValues(contents).map((pack) => d1.prepare(MANY_RECORDS).bind(pack, drafts.length));
}

/** `position` is that of the write's first entry in the span. */
export function insertReceipts(
  { d1, verifierKey, drafts, despite }: Span,
  receipts: (SealedReceipt & { position: number | null })[],
): D1PreparedStatement[] {
  const rows = receipts.map(({ actor, key, digest, position, mac }) => [actor, key, digest, position, mac]);
  const many = `INSERT INTO "idempotency_keys" (actor, key, digest, log_index, mac)
    SELECT value ->> 0, value ->> 1, ${ifPermitted("value ->> 2", despite)}, ${indexAt("value ->> 3", "?3")}, value ->> 4
    FROM json_each(?2)`;
  return packValues(rows).map((pack) => d1.prepare(many).bind(verifierKey, pack, drafts.length));
}

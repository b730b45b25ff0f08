// The statements with which a repair rewrites history. The triggers forbid them all, so they run only where those are lifted.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { madeCommits, repairRemovals } from "../../schema/tables.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import type { StoredEntry } from "../history/lines.ts";
import { RECORD_FIELDS } from "../model/kinds/thoughts.ts";
import { among, packValues } from "../platform/database.ts";
import { recordFrom } from "./inserts.ts";

/** The detail of an entry that was put back, until its text follows. Null would read as erased. */
export const NO_TEXT_YET = "{}";

export const INTO_REMOVALS = sql`INSERT INTO ${repairRemovals} (what, log_index, stored, text, mac)`;

/** Whatever Cairn wrote fits. What somebody else wrote may be of any size and type. */
export function asKeptText(value: SQL): SQL {
  return sql`substr(CAST(${value} AS TEXT), 1, ${sql.raw(String(4 * LIMITS.textBytes))})`;
}

function listEntries(isDisplaced: SQL): SQL[] {
  const detail = sql`nullif(detail, ${NO_TEXT_YET})`;
  return [
    sql`${INTO_REMOVALS} SELECT 'entry', idx, ${asKeptText(sql`entry`)}, ${asKeptText(detail)}, ${asKeptText(sql`mac`)}
      FROM ledger WHERE ${isDisplaced} ORDER BY idx`,
    sql`DELETE FROM ${madeCommits} WHERE log_index IN (SELECT idx FROM ledger WHERE ${isDisplaced})`,
  ];
}

/** Takes out the entries from the index `from` and below `below`. Their records stay, to be removed as strays. */
export function displaceEntries(from: number, below: number): SQL[] {
  const isDisplaced = sql`idx >= ${from} AND idx < ${below}`;
  return [...listEntries(isDisplaced), sql`DELETE FROM ledger WHERE ${isDisplaced}`];
}

/** Each displaces whatever else has its index, or its place in its task. The detail at its index stays, since it may be sound. */
export function putEntriesBack(entries: StoredEntry[]): SQL[] {
  return packValues(entries).flatMap((pack) => [
    ...listEntries(sql`idx IN (
      SELECT idx FROM json_each(${pack}) CROSS JOIN ledger ON idx = value ->> 'index' WHERE entry IS NOT value ->> 'entry'
      UNION SELECT idx FROM json_each(${pack}) CROSS JOIN ledger ON task_id = value ->> 'entry' ->> 'task_id'
        AND task_seq = value ->> 'entry' ->> 'task_seq' WHERE idx <> value ->> 'index')`),
    sql`REPLACE INTO ledger (idx, entry, mac, detail) SELECT value ->> 'index', value ->> 'entry', value ->> 'mac',
        iif(occupant.idx IS NULL AND value ->> 'entry' ->> 'detail_hash' IS NOT NULL, ${NO_TEXT_YET}, occupant.detail)
      FROM json_each(${pack}) LEFT JOIN ledger occupant ON occupant.idx = value ->> 'index'`,
  ]);
}

/** The right text of the entry at an index, or null if it must have none. */
export type Text = [index: number, text: string | null];

export function putDetailsBack(details: Text[]): SQL[] {
  return packValues(details).map(
    (pack) => sql`UPDATE ledger SET detail = value ->> 1 FROM json_each(${pack}) WHERE idx = value ->> 0`,
  );
}

/** Lists the texts that are about to be overwritten, as evidence. */
export function listTexts(column: "detail" | "content", indexes: number[]): SQL {
  const [table, index] = column === "detail" ? [sql`ledger`, sql`idx`] : [sql`thought_records`, sql`log_index`];
  return sql`${INTO_REMOVALS} SELECT 'text', ${index}, NULL, ${asKeptText(sql.raw(column))}, NULL FROM ${table} WHERE ${among(index, indexes)}`;
}

const RECORD_AS_JSON = sql.raw(
  `json_object(${RECORD_FIELDS.map((field) => `'${field}', substr(CAST(${field} AS TEXT), 1, 1000)`).join(", ")})`,
);

function removeRecords(isRemoved: SQL): SQL[] {
  // A record at a redacted entry's index, or with its id, is listed without text.
  const isRedacted = sql`EXISTS (SELECT 1 FROM ledger redaction JOIN ledger target ON target.idx = redaction.redacts
    WHERE redaction.redacts IS NOT NULL AND (target.idx = log_index OR target.entry ->> 'id' = thought_records.id))`;
  return [
    sql`${INTO_REMOVALS} SELECT 'record', log_index, ${RECORD_AS_JSON}, iif(${isRedacted}, NULL, ${asKeptText(sql`content`)}), NULL
      FROM thought_records WHERE ${isRemoved}`,
    sql`DELETE FROM thought_records WHERE ${isRemoved}`,
  ];
}

/** Removes the records in a range of indexes that stand where the ledger has no thought with their id. */
export function removeStrayRecords(from: number, below: number): SQL[] {
  return removeRecords(sql`log_index >= ${from} AND log_index < ${below}
    AND NOT EXISTS (SELECT 1 FROM ledger WHERE idx = log_index AND kind = 'thought' AND entry ->> 'id' = thought_records.id)`);
}

/** Makes each record afresh from its entry. One that has its id at another index is removed. */
export function putRecordsBack(contents: Text[]): SQL[] {
  const fields = sql.raw(recordFrom("entry"));
  return packValues(contents).flatMap((pack) => {
    const entries = sql`json_each(${pack}) CROSS JOIN ledger ON idx = value ->> 0`;
    return [
      ...removeRecords(sql`log_index IN (SELECT other.log_index FROM ${entries}
        CROSS JOIN thought_records other ON other.id = entry ->> 'id' WHERE other.log_index <> idx)`),
      sql`REPLACE INTO thought_records (log_index, ${sql.raw(RECORD_FIELDS.join(", "))}, content)
        SELECT idx, ${fields}, value ->> 1 FROM ${entries}`,
    ];
  });
}

// Reads the entries of transcripts' parts.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { PART_NUMBER, TRANSCRIPT_ID } from "../../schema/tables.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import type { PartEntry, PlacedPart } from "../model/transcript.ts";
import { among, select } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { StoredEntry } from "./lines.ts";
import { ENTRY_COLUMNS, parseEntry } from "./lines.ts";
import { shownTaskId } from "./sql.ts";

export interface StoredPart extends Omit<StoredEntry, "mac"> {
  /** Whether a redaction names it, by D1's own word. */
  is_redacted: 0 | 1;
}

const PARTS = sql`SELECT l.idx AS "index", l.entry, EXISTS (SELECT 1 FROM ledger WHERE redacts = l.idx) AS is_redacted
  FROM ledger l WHERE l.kind = 'transcript'`;

export function placePart({ index, entry }: Omit<StoredEntry, "mac">): PlacedPart {
  return { ...(parseEntry(entry) as PartEntry), log_index: index };
}

/** The parts of one transcript, by number. */
export function readParts(
  workspace: Workspace,
  taskId: string,
  transcriptId: string,
  { from = 0, limit = LIMITS.transcriptParts }: { from?: number; limit?: number } = {},
): Promise<StoredPart[]> {
  return select(
    workspace,
    sql`${PARTS} AND l.task_id = ${shownTaskId(taskId)} AND ${TRANSCRIPT_ID} = ${transcriptId} AND ${PART_NUMBER} >= ${from}
      ORDER BY ${PART_NUMBER} LIMIT ${limit}`,
  );
}

/** A task's parts by transcript and number, from those that follow `after`. */
export function readTaskParts(
  workspace: Workspace,
  taskId: string,
  [transcriptId, part]: [transcriptId: string, part: number],
  limit: number,
): Promise<StoredPart[]> {
  const ofTask = sql`${PARTS} AND l.task_id = ${shownTaskId(taskId)}`;
  const inOrder = sql`ORDER BY ${TRANSCRIPT_ID}, ${PART_NUMBER} LIMIT ${limit}`;
  return select(
    workspace,
    sql`SELECT * FROM (${ofTask} AND ${TRANSCRIPT_ID} = ${transcriptId} AND ${PART_NUMBER} > ${part} ORDER BY ${PART_NUMBER} LIMIT ${limit})
      UNION ALL SELECT * FROM (${ofTask} AND ${TRANSCRIPT_ID} > ${transcriptId} ${inOrder}) LIMIT ${limit}`,
  );
}

/** The parts of all tasks in ledger order, from the index `from` and below `to`. */
export function readPartsBetween(workspace: Workspace, from: number, to: number, limit: number): Promise<StoredPart[]> {
  return select(workspace, sql`${PARTS} AND l.idx >= ${from} AND l.idx < ${to} ORDER BY l.idx LIMIT ${limit}`);
}

/** The entry of one part, or of any part of its transcript, as JSON with its `log_index`. It is SQL so that a writer can read it with the task. */
export function storedPart(taskId: string, transcriptId: string, part?: number): SQL<string | null> {
  const isNumbered = part === undefined ? sql`TRUE` : sql`${PART_NUMBER} = ${part}`;
  return sql`(SELECT json_set(entry, '$.log_index', idx) FROM ledger WHERE kind = 'transcript' AND task_id = ${taskId}
    AND ${TRANSCRIPT_ID} = ${transcriptId} AND ${isNumbered} LIMIT 1)`;
}

export function readRestarts(workspace: Workspace): Promise<StoredEntry[]> {
  return select(workspace, sql`SELECT ${ENTRY_COLUMNS} FROM ledger WHERE kind = 'log.restarted'`);
}

/** Those of `indexes` that are parts. */
export function readPartsAt(workspace: Workspace, indexes: number[]): Promise<StoredPart[]> {
  return select(workspace, sql`${PARTS} AND ${among(sql`l.idx`, indexes)}`);
}

/** One row for each model in each part of the tasks that `taskIds` selects, as `part` and `used`. */
function usageOf(taskIds: SQL): SQL {
  return sql`ledger part INDEXED BY ledger_parts, json_each(part.entry, '$.usage') used WHERE part.kind = 'transcript' AND part.task_id IN (${taskIds})`;
}

/** Sums with and without a price stay apart, so that an unknown cost is never taken for none. */
export function selectUsageSums(taskIds: SQL): SQL {
  const sum = (name: string): SQL => sql.raw(`sum(used.value ->> '${name}') AS ${name}`);
  return sql`SELECT part.entry ->> 'actor' AS actor, used.value ->> 'model' AS model, max(used.value ->> 'cost_estimated') AS cost_estimated,
      ${sql.join(["input_tokens", "output_tokens", "cached_tokens", "cost_micros"].map(sum), sql`, `)}
    FROM main.${usageOf(taskIds)} GROUP BY 1, 2, used.value ->> 'cost_micros' IS NULL`;
}

/** Whether the row `tasks` has usage that this actor reported, or of this model. */
export function hasUsage({ actor, model }: { actor?: string; model?: string }): SQL {
  const isWanted =
    actor === undefined ? sql`used.value ->> 'model' = ${model}` : sql`part.entry ->> 'actor' = ${actor}`;
  return sql`EXISTS (SELECT 1 FROM main.${usageOf(sql`tasks.id`)} AND ${isWanted})`;
}

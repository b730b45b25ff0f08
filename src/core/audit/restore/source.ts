// Which export a step is about, and how far its restore has come.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { Source } from "../../../schema/restore.ts";
import { restoreMarker } from "../../../schema/tables.ts";
import { HISTORY_SIZE } from "../../history/sql.ts";
import type { OldCheckpoint } from "../../log/adoption.ts";
import { Failure, invalidField, quote } from "../../model/failure.ts";
import { selectOne } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { openCheckpoint } from "../../proof/checkpoint.ts";
import { parseVerifier } from "../../proof/note.ts";

export async function openSource({ checkpoint, key }: Source): Promise<OldCheckpoint> {
  const verifier = await parseVerifier(key).catch((error: Error) => {
    throw invalidField("key", `is no verifier key: ${error.message}`);
  });
  const opened = await openCheckpoint(checkpoint, verifier).catch((error: Error) => {
    throw invalidField("checkpoint", error.message);
  });
  return { ...opened, note: checkpoint };
}

export interface Stage {
  /** The checkpoint of the export that is being restored, if one is. */
  marked: string | null;
  stored: number;
}

export async function readStage(workspace: Workspace): Promise<Stage> {
  const query = sql`SELECT (SELECT checkpoint FROM ${restoreMarker}) AS marked, ${HISTORY_SIZE} AS stored`;
  return selectOne(workspace, query);
}

/** A guard: another request has moved the restore on. */
export function hasMovedFrom({ marked, stored }: Stage): SQL {
  return sql`(SELECT checkpoint FROM ${restoreMarker}) IS NOT ${marked} OR ${HISTORY_SIZE} <> ${stored}`;
}

export function requireUnderWay({ marked, stored }: Stage, old: OldCheckpoint): void {
  if (marked === old.note) return;
  if (marked === null)
    throw new Failure("ERR_INVALID_TRANSITION", "No restore is under way. POST /v1/restore starts one.");
  const [origin = "", size] = marked.split("\n");
  throw new Failure(
    "ERR_INVALID_TRANSITION",
    `Another export is being restored here: ${stored} of the ${size} entries of the log ${quote(origin)} are stored. Go on with that file, or give it up by replacing the database with a new, empty one.`,
  );
}

import type { SQL } from "drizzle-orm";
import { eq, sql } from "drizzle-orm";
import { tasks } from "../../schema/tables.ts";
import { LEDGER_WITH_RECORDS, type StoredLine, selectLines, supersededBy, textOf } from "../ledger/read.ts";
import type { Entry } from "../model/registry.ts";
import { taskNotFound } from "../model/task.ts";
import { withoutEmpty } from "../operation/brief.ts";
import type { PageLimits } from "../operation/paging.ts";
import { cutPage, pageKeys } from "../operation/paging.ts";
import { selectAll } from "../platform/database.ts";
import { shownTaskId } from "../platform/scoped-database.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { JsonObject } from "../proof/json.ts";

export const LINE_BYTES = sql`octet_length(l.entry) + coalesce(octet_length(l.detail), 0) + coalesce(octet_length(t.content), 0)`;

export type HistoryEntry = Entry & ReturnType<typeof textOf> & { log_index: number; superseded_by?: string };

export type ShownLine = StoredLine & { superseded_by: string | null };

export function selectShownLines(where: SQL): SQL {
  return selectLines(where, sql`, ${supersededBy(sql`t.id`)} AS superseded_by`);
}

export function toHistoryEntry(line: ShownLine): HistoryEntry {
  // As in the task itself, an agent must not find a claim_id here and take it for its own.
  const { claim_id: _claimId, ...entry } = JSON.parse(line.entry);
  const { superseded_by } = line;
  return { log_index: line.index, ...entry, ...textOf(line, entry), ...(superseded_by && { superseded_by }) };
}

/** A null in an entry can mean that a field was cleared, so only what serves verification is left out. */
export function briefEntry(entry: HistoryEntry): object {
  const { v, rules, task_seq, detail_hash, prev_hash, hash, timestamp, result_id, nonce, prose, ...kept }: JsonObject =
    { ...entry };
  const { salt, ...text } = entry.detail ?? {};
  const shown = entry.detail ? { ...kept, detail: text } : kept;
  return entry.kind === "task.updated"
    ? shown
    : {
        ...withoutEmpty(shown),
        ...(entry.content === null && { content: null }),
        ...(entry.detail === null && { detail: null }),
      };
}

export interface History {
  entries: HistoryEntry[];
  next_cursor: string | null;
  clamped_limit: number | null;
}

/** The indexes of the nearest `limit` CI results on each commit that a task has named. `isWanted` bounds `idx`. */
export function selectTaskResults(taskId: SQL | string, isWanted: SQL, direction: SQL, limit: number): SQL {
  return sql`SELECT result.idx FROM (SELECT DISTINCT task_commit FROM ledger WHERE task_id = ${taskId} AND task_commit IS NOT NULL) named
    CROSS JOIN ledger result ON result.idx IN (SELECT idx FROM ledger
      WHERE subject = named.task_commit AND kind = 'ci' AND ${isWanted} ORDER BY idx ${direction} LIMIT ${limit})`;
}

/**
 * The task's own entries, merged with the CI results of every commit that it has named.
 * The cursor is the next ledger index and the next `task_seq`, so that each source can seek to it.
 */
export async function readHistory(
  workspace: Workspace,
  taskId: string,
  limits: PageLimits,
  cursor = "c0-0",
): Promise<History> {
  const [fromIndex = 0, fromSeq = 0] = cursor.slice(1).split("-").map(Number);
  const candidates = sql`SELECT l.idx AS key, ${LINE_BYTES} AS bytes FROM ${LEDGER_WITH_RECORDS} WHERE l.idx IN (
      SELECT * FROM (SELECT idx FROM ledger WHERE task_id = ${shownTaskId(taskId)} AND task_seq >= ${fromSeq} ORDER BY task_seq LIMIT ${limits.items + 1})
      UNION ALL ${selectTaskResults(shownTaskId(taskId), sql`idx >= ${fromIndex}`, sql`ASC`, limits.items + 1)}
    ) ORDER BY l.idx`;
  const keys = pageKeys(candidates, limits);
  const [[task], lines] = await selectAll<[object, ShownLine]>(workspace, [
    workspace.db.select({ id: tasks.id }).from(tasks).where(eq(tasks.id, taskId)),
    selectShownLines(sql`l.idx IN ${keys}`),
  ]);
  if (!task) throw taskNotFound(taskId);

  const { items, more } = cutPage(lines.map(toHistoryEntry), limits);
  const nextSeq = fromSeq + items.filter((entry) => entry.task_seq !== undefined).length;
  const nextIndex = (items.at(-1)?.log_index ?? 0) + 1;
  return { entries: items, next_cursor: more ? `c${nextIndex}-${nextSeq}` : null, clamped_limit: limits.clamped_limit };
}

import { eq } from "drizzle-orm";
import { tasks } from "../../../schema/tables.ts";
import { type StoredLine, textOf } from "../../history/lines.ts";
import { formatBoundary, parseBoundary, readTimeline } from "../../history/timeline.ts";
import type { Entry } from "../../model/registry.ts";
import { taskNotFound } from "../../model/task.ts";
import { withoutEmpty } from "../../operation/brief.ts";
import type { PageLimits } from "../../platform/paging.ts";
import { cutPage } from "../../platform/paging.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { JsonObject } from "../../proof/json.ts";

export type HistoryEntry = Entry &
  ReturnType<typeof textOf> & { log_index: number; superseded_by?: string; actor_owner?: string };

export function toHistoryEntry(line: StoredLine): HistoryEntry {
  // As in the task itself, an agent must not find a claim_id here and take it for its own.
  const { claim_id: _claimId, ...entry } = JSON.parse(line.entry);
  const { superseded_by, actor_owner } = line;
  return { log_index: line.index, ...entry, ...textOf(line, entry), ...withoutEmpty({ superseded_by, actor_owner }) };
}

/** A null in an entry can mean that a field was cleared, so only what serves verification is left out. */
export function briefEntry(entry: HistoryEntry): object {
  const {
    v,
    rules,
    task_seq,
    detail_hash,
    prev_hash,
    hash,
    timestamp,
    result_id,
    event_id,
    nonce,
    prose,
    ...kept
  }: JsonObject = { ...entry };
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

export async function readHistory(
  workspace: Workspace,
  taskId: string,
  limits: PageLimits,
  cursor = "c0-0",
): Promise<History> {
  const from = parseBoundary(cursor);
  const [task, lines] = await Promise.all([
    workspace.db.select({ id: tasks.id }).from(tasks).where(eq(tasks.id, taskId)).get(),
    readTimeline(workspace, taskId, from, limits),
  ]);
  if (!task) throw taskNotFound(taskId);

  const { items, more } = cutPage(lines.map(toHistoryEntry), limits);
  const nextSeq = from[1] + items.filter((entry) => entry.task_seq !== undefined).length;
  const next_cursor = more ? formatBoundary((items.at(-1)?.log_index ?? 0) + 1, nextSeq) : null;
  return { entries: items, next_cursor, clamped_limit: limits.clamped_limit };
}

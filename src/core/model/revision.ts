// A task's revision grows when what a reviewer sees changes: a field, the state or the holder.

import type { TaskRow } from "../../schema/tables.ts";
import { TASK_FIELD_NAMES } from "../../schema/task-fields.ts";
import type { Stamp } from "./kind.ts";
import { rulesOf } from "./kind.ts";

/** Rules 1 kept no revision. For their rows the count of entries stands in, which can only be too high. */
export function revisionOf({ revision, task_seq }: Pick<TaskRow, "revision" | "task_seq">): number {
  return revision ?? task_seq + 1;
}

interface RevisingEntry extends Pick<Stamp, "rules"> {
  resumed?: true;
  target_seq?: number;
}

/** Prose is compared by the entry that wrote it, since a replay may not have the text. */
export function visibleChanges(before: TaskRow, after: TaskRow, { resumed, target_seq }: RevisingEntry): string[] {
  const changed: string[] = TASK_FIELD_NAMES.filter(
    (name) => before[name] !== after[name] && JSON.stringify(before[name]) !== JSON.stringify(after[name]),
  );
  for (const name of ["title", "description"] as const) {
    if (before[`${name}_seq`] !== after[`${name}_seq`] || after[`${name}_seq`] === target_seq) changed.push(name);
  }
  if (before.claim_id !== after.claim_id && !resumed) changed.push("claim");
  if (before.deleted_at !== after.deleted_at) changed.push("deleted_at");
  return changed;
}

export function revised(before: TaskRow, after: TaskRow, entry: RevisingEntry): TaskRow {
  if (rulesOf(entry) === 1) return after;
  return { ...after, revision: revisionOf(before) + Math.min(visibleChanges(before, after, entry).length, 1) };
}

import type { Entry, EntryOf } from "../core/model/registry.ts";
import { fieldsOf } from "../schema/task-fields.ts";

/** An entry as task_history and activity_list give it. Its text is null after a redaction. */
export type HistoryEntry = Entry & {
  log_index: number;
  content?: string | null;
  detail?: Record<string, unknown> | null;
  superseded_by?: string;
};

/** `describeProse` words the change of a title or description. */
export function describeUpdate(entry: EntryOf<"task.updated">, describeProse: (name: string) => string): string {
  const { status, ...others } = fieldsOf(entry);
  return [
    ...(status ? [`moved it from ${entry.from_status} to ${status}`] : []),
    ...Object.entries(others).map(([name, value]) =>
      String(value ?? "") ? `set ${name} to ${value}` : `cleared ${name}`,
    ),
    ...(entry.prose ?? []).map(describeProse),
    ...(entry.description === null ? ["cleared the description"] : []),
  ].join(", ");
}

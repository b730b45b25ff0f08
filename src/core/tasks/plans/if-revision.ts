import type { TaskRow } from "../../../schema/tables.ts";
import { readChanges } from "../../history/changes.ts";
import { Failure } from "../../model/failure.ts";
import type { Entry } from "../../model/registry.ts";
import { fold } from "../../model/registry.ts";
import { revisionOf, visibleChanges } from "../../model/revision.ts";
import type { Workspace } from "../../platform/workspace.ts";

/** Refolds the task to say what changed after `revision`. Only a refused write pays for that. */
async function changesSince(
  workspace: Workspace,
  { id }: TaskRow,
  revision: number,
): Promise<{ changed: string[]; by: string[] }> {
  const [changed, by] = [new Set<string>(), new Set<string>()];
  let task: TaskRow | undefined;
  for await (const { index, entry: text } of readChanges(workspace, "task", [id])) {
    const [before, entry] = [task, JSON.parse(text) as Entry];
    task = fold(before, entry, { index });
    if (!before || !task || revisionOf(task) <= revision) continue;
    for (const name of visibleChanges(before, task, entry)) {
      changed.add(name);
      by.add(entry.actor);
    }
  }
  return { changed: [...changed], by: [...by] };
}

export async function requireRevision(
  workspace: Workspace,
  task: TaskRow,
  expected: number | undefined,
): Promise<void> {
  const revision = revisionOf(task);
  if (expected === undefined || expected === revision) return;
  const { changed, by } = await changesSince(workspace, task, expected);
  const what = changed.length > 0 ? ` Since then ${by.slice(0, 5).join(", ")} changed its ${changed.join(", ")}.` : "";
  const message = `Task ${task.id} is at revision ${revision}, not ${expected}, so nothing was done.${what} Read it again, and decide afresh.`;
  throw new Failure("ERR_CONFLICT", message, { task_id: task.id, revision, changed });
}

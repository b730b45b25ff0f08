// Plans the redaction of a task's entries.

import { placePart, readParts } from "../../history/parts.ts";
import type { Draft } from "../../ledger/draft.ts";
import { planErasure } from "../../ledger/erase.ts";
import type { Folded, Planned } from "../../ledger/plan.ts";
import { planEntry } from "../../ledger/plan.ts";
import { saveRow } from "../../ledger/rows.ts";
import type { TaskContext, TaskPlan } from "./context.ts";

export async function planRedaction(
  context: TaskContext,
  { index, target_seq, reason }: { index: number; target_seq: number; reason: string },
): Promise<TaskPlan> {
  const erasure = await planErasure(context.workspace, index);
  const fields = { kind: "redaction" as const, ...context.entryKey, index, target_seq };
  return erasure && planEntry(context, context.task, { ...erasure, fields, prose: { reason } });
}

/** One redaction for each part that has none, all in one commit. The reason is kept once, with the first. */
export async function planTranscriptRedaction(
  context: TaskContext,
  { transcript_id, reason }: { transcript_id: string; reason: string },
): Promise<TaskPlan> {
  const { workspace, task, entryKey } = context;
  const parts = (await readParts(workspace, task.id, transcript_id)).filter(({ is_redacted }) => !is_redacted);
  const drafts: Draft[] = [];
  let result: Folded<"redaction"> | undefined;
  for (const { log_index: index, task_seq: target_seq } of parts.map(placePart)) {
    const plan: Planned<Folded<"redaction">> = await planEntry(context, result?.after ?? task, {
      fields: { kind: "redaction", task_id: task.id, task_seq: entryKey.task_seq + drafts.length, index, target_seq },
      prose: result ? {} : { reason },
    });
    drafts.push(...plan.drafts);
    result = plan.result;
  }
  return result && { drafts, rows: saveRow(workspace, "task", task, result.after), usesReserve: true, result };
}

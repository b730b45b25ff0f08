// What a new holder of a task should know: its CI verdict and pull requests, its last thoughts, its comments, and the decisions that bear on it.

import type { Task, TaskComment } from "../../../schema/tasks.ts";
import type { ClaimResult } from "../../../schema/trail.ts";
import { readContextLines } from "../../history/context.ts";
import { parseDetail } from "../../history/lines.ts";
import type { Prose } from "../../model/kind.ts";
import type { Entry } from "../../model/registry.ts";
import { excerpt, excerptOfBytes, jsonBytes, withoutEmpty } from "../../operation/brief.ts";
import type { Call } from "../../operation/operation.ts";
import { pageLimits } from "../../platform/paging.ts";
import { commitViewer, fitToCaller } from "./view.ts";

const CONTEXT_BYTES = { full: 12_000, brief: 5000 };

type Briefing = Pick<ClaimResult, "task" | "recent_thoughts" | "recent_thoughts_omitted" | "context">;

export function toComment(log_index: number, entry: Entry, prose: Prose | null | undefined): TaskComment {
  const { kind, actor, at, task_id = "" } = entry;
  const { question, sha256 } = entry.kind === "task.commented" ? entry : ({} as Partial<TaskComment>);
  const text = prose?.text ?? prose?.comment ?? prose?.reason ?? null;
  return { task_id, log_index, kind, actor, at, text, ...withoutEmpty({ question, sha256, url: prose?.url }) };
}

/** Takes items in order while they fit. One that is too long is passed over, and does not push out the rest. */
function takeFitting<Item>(items: Item[], budget: { bytes: number }): Item[] {
  return items.filter((item) => {
    const bytes = jsonBytes(item);
    if (bytes > budget.bytes) return false;
    budget.bytes -= bytes;
    return true;
  });
}

export async function readBriefing(call: Call, task: Task): Promise<Briefing> {
  const { thoughts, remarks, total, ofCommit, requiredChecks, ...lines } = await readContextLines(call.workspace, task);
  const required = requiredChecks ?? call.workspace.settings.requiredChecks();
  const recent = call.isBrief
    ? thoughts.map(({ content, ...record }) => ({
        ...record,
        content: content && excerpt(content, "thought_record_list"),
      }))
    : takeFitting(thoughts, { bytes: pageLimits(call).bytes });

  // Even in the full view, one long text must not take the whole budget.
  const limit = call.isBrief ? undefined : CONTEXT_BYTES.full / 4;
  const shorten = (text: string | null, wholeText: string): string | null =>
    text && excerptOfBytes(text, wholeText, limit);
  const budget = { bytes: CONTEXT_BYTES[call.isBrief ? "brief" : "full"] / 2 };
  const allComments = remarks.map(({ index, entry, detail }) =>
    toComment(index, JSON.parse(entry), parseDetail(detail)),
  );
  const comments = takeFitting(
    allComments.map((comment) => ({ ...comment, text: shorten(comment.text, "task_history") })),
    budget,
  );
  budget.bytes += CONTEXT_BYTES[call.isBrief ? "brief" : "full"] / 2;
  const decisions = takeFitting(
    lines.decisions.map((record) => ({ ...record, content: shorten(record.content, "thought_record_list") })),
    budget,
  );

  return {
    task: fitToCaller(call, { ...task, ...commitViewer(ofCommit)(task, required) }),
    recent_thoughts: recent.reverse(),
    ...(recent.length < thoughts.length && { recent_thoughts_omitted: thoughts.length - recent.length }),
    context: {
      comments: comments.reverse(),
      decisions: decisions.sort((left, right) => left.log_index - right.log_index),
      omitted: total - comments.length - decisions.length,
    },
  };
}

import type * as z from "zod";
import * as shape from "../../schema/reading.ts";
import { excerpt, withoutEmpty } from "../operation/brief.ts";
import { defineOperation, READS } from "../operation/operation.ts";
import type { HistoryEntry } from "../tasks/reading/history.ts";
import { briefEntry } from "../tasks/reading/history.ts";
import type { Activity } from "./feed.ts";
import { listActivity } from "./feed.ts";

function withShortText(entry: HistoryEntry): HistoryEntry {
  if (entry.task_id === undefined) return entry;
  const cut = <Value>(value: Value): Value | string =>
    typeof value === "string" ? excerpt(value, "task_history") : value;
  const { content, detail } = entry;
  return {
    ...entry,
    ...(content && { content: cut(content) }),
    ...(detail && { detail: Object.fromEntries(Object.entries(detail).map(([name, value]) => [name, cut(value)])) }),
  };
}

export const activityList = defineOperation({
  name: "activity_list",
  title: "List activity",
  description:
    "Lists what happened across tasks, oldest first. To follow it, pass next_cursor as cursor, with wait_seconds.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/activity" },
  input: shape.listActivity,
  output: shape.activityPage as z.ZodType as z.ZodType<Activity>,
  brief: ({ entries, ...rest }) => ({ entries: entries.map(withShortText).map(briefEntry), ...withoutEmpty(rest) }),
  handler: listActivity,
});

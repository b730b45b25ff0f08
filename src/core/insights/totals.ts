// Adds up the tasks of a period.

import type { Insights } from "../../schema/insights.ts";
import type { TaskRow } from "../../schema/tables.ts";
import type { ModelUsage, Usage } from "../../schema/transcripts.ts";
import { sumUsage, tokensOf } from "../model/usage.ts";

export interface FinishedTask extends Pick<TaskRow, "status" | "project_id" | "started_at" | "usage" | "rework_seq"> {
  finished_at: string;
  actor: string;
}

export type UsageSum = ModelUsage & { actor: string };

type Totals = Omit<Insights, "since" | "until" | "open_usage">;

export function totalUsage(all: (Usage | UsageSum | null)[]): Usage {
  return sumUsage(all.filter((each) => each !== null)) ?? { input_tokens: 0, output_tokens: 0, cached_tokens: 0 };
}

function countsOf(tasks: FinishedTask[]): Pick<Insights, "done" | "cancelled" | "usage"> {
  const done = tasks.filter(({ status }) => status === "DONE").length;
  return { done, cancelled: tasks.length - done, usage: totalUsage(tasks.map(({ usage }) => usage)) };
}

function cycleOf(tasks: FinishedTask[]): Insights["cycle_seconds"] {
  const times = tasks
    .flatMap(({ status, started_at, finished_at }) =>
      status === "DONE" && started_at !== null ? Date.parse(finished_at) - Date.parse(started_at) : [],
    )
    .sort((left, right) => left - right);
  if (times.length === 0) return { median: null, p90: null };
  const at = (position: number): number => times[position] as number;
  const middle = (times.length - 1) / 2;
  return {
    median: (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2000,
    p90: at(Math.ceil((times.length * 9) / 10) - 1) / 1000,
  };
}

function costliestFirst<Row extends { usage: Usage; done?: number }>(rows: Row[]): Row[] {
  return rows.sort(
    (left, right) =>
      (right.usage.cost_micros ?? 0) - (left.usage.cost_micros ?? 0) ||
      tokensOf(right.usage) - tokensOf(left.usage) ||
      (right.done ?? 0) - (left.done ?? 0),
  );
}

export function totalsOf(tasks: FinishedTask[], sums: UsageSum[]): Totals {
  const [held, reported] = [Map.groupBy(tasks, ({ actor }) => actor), Map.groupBy(sums, ({ actor }) => actor)];
  return {
    ...countsOf(tasks),
    reworked: tasks.filter(({ rework_seq }) => rework_seq !== null).length,
    unmeasured: tasks.filter(({ usage }) => usage === null).length,
    cycle_seconds: cycleOf(tasks),
    by_day: [...Map.groupBy(tasks, ({ finished_at }) => finished_at.slice(0, 10))]
      .map(([date, own]) => ({ date, ...countsOf(own) }))
      .sort((left, right) => left.date.localeCompare(right.date)),
    by_project: costliestFirst(
      [...Map.groupBy(tasks, ({ project_id }) => project_id)].map(([project_id, own]) => ({
        project_id,
        ...countsOf(own),
      })),
    ),
    by_actor: costliestFirst(
      [...new Set([...held.keys(), ...reported.keys()])].map((actor) => ({
        actor,
        ...countsOf(held.get(actor) ?? []),
        usage: totalUsage(reported.get(actor) ?? []),
      })),
    ),
    by_model: costliestFirst(
      [...Map.groupBy(sums, ({ model }) => model)].map(([model, own]) => ({ model, usage: totalUsage(own) })),
    ),
  };
}

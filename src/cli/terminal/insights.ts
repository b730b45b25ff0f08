import { describeDuration } from "../../core/model/duration.ts";
import { describeCost, describeUsage, tokensOf } from "../../core/model/usage.ts";
import type { Insights } from "../../schema/insights.ts";
import type { Usage } from "../../schema/transcripts.ts";
import type { ServerOptions } from "../common/api.ts";
import { read } from "../common/client.ts";
import { shortTime } from "../common/history.ts";
import { type JsonOption, printResult } from "../common/output.ts";

interface InsightsOptions extends ServerOptions, JsonOption {
  project?: string;
  since?: string;
  until?: string;
}

function describeSpent(usage: Usage): string {
  if (tokensOf(usage) === 0 && usage.cost_micros === undefined) return "usage unknown";
  return `${describeUsage(usage)}${describeCost(usage) ? "" : ", cost unknown"}`;
}

function section(title: string, rows: { name: string; done?: number; cancelled?: number; usage: Usage }[]): string[] {
  const lines = rows.map(
    ({ name, done, cancelled, usage }) =>
      `  ${name}: ${done === undefined ? "" : `${done} done, ${cancelled} cancelled, `}${describeSpent(usage)}`,
  );
  return lines.length > 0 ? ["", title, ...lines] : [];
}

export async function showInsights(options: InsightsOptions): Promise<void> {
  const { project: project_id, since, until } = options;
  const found = await read<Insights>(options, "/insights", { project_id, since, until });
  const { done, cancelled, reworked, unmeasured, cycle_seconds: cycle, usage, open_usage } = found;
  printResult(options, found, [
    `From ${shortTime(found.since)} until ${shortTime(found.until)}: ${done} done, ${cancelled} cancelled, ${reworked} sent back or reopened.`,
    cycle.median === null || cycle.p90 === null
      ? "From claim to DONE: unknown."
      : `From claim to DONE: median ${describeDuration(cycle.median)}, and nine in ten within ${describeDuration(cycle.p90)}.`,
    `These tasks: ${describeSpent(usage)}.${unmeasured > 0 ? ` ${unmeasured} of them reported none.` : ""}`,
    `Open tasks so far: ${describeSpent(open_usage)}.`,
    ...section(
      "By day",
      found.by_day.map((row) => ({ ...row, name: row.date })),
    ),
    ...section(
      "By project",
      found.by_project.map((row) => ({ ...row, name: row.project_id ?? "(none)" })),
    ),
    ...section(
      "By agent",
      found.by_actor.map((row) => ({ ...row, name: row.actor })),
    ),
    ...section(
      "By model",
      found.by_model.map((row) => ({ ...row, name: row.model })),
    ),
  ]);
}

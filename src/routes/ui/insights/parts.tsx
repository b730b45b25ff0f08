// The charts and tables of the Insights page. Every number links to the tasks behind it.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { describeCost, tokensOf } from "../../../core/model/usage.ts";
import type { Insights, InsightTasks } from "../../../schema/insights.ts";
import type { Usage } from "../../../schema/transcripts.ts";
import { withQuery } from "../links.ts";

export const DAY_MS = 24 * 60 * 60 * 1000;
const MAX_DAYS_DRAWN = 400;
const MAX_ROWS = 50;

export type Subset = Omit<InsightTasks, "limit">;

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const tasksHref = (subset: Subset): string =>
  withQuery("/ui/insights/tasks", { ...subset, unfiled: subset.unfiled ? "true" : undefined });
export const dateOf = (time: string | number): string => new Date(time).toISOString().slice(0, 10);
export const costOf = (usage: Usage): string => describeCost(usage) ?? "unknown";
export const tokenCount = (usage: Usage): string => (tokensOf(usage) > 0 ? COMPACT.format(tokensOf(usage)) : "unknown");

export interface Row {
  name: Child;
  subset: Subset;
  done?: number;
  cancelled?: number;
  usage: Usage;
  /** What the same had cost in the period before. */
  before?: Usage;
}

function Count({ subset, only, value }: { subset: Subset; only: Subset["only"]; value: Child }): JSX.Element {
  const isEmpty = value === 0 || value === "unknown";
  return <td>{isEmpty ? <span class="muted">{value}</span> : <a href={tasksHref({ only, ...subset })}>{value}</a>}</td>;
}

/** A row's share of the largest, by cost where every row's is known, and otherwise by tokens. */
function sharesOf(rows: Row[]): { measure: string; shares: number[] } {
  const isPriced = rows.every(({ usage }) => usage.cost_micros !== undefined || tokensOf(usage) === 0);
  const sizes = rows.map(({ usage }) => (isPriced ? (usage.cost_micros ?? 0) : tokensOf(usage)));
  const largest = Math.max(...sizes, 1);
  return { measure: isPriced ? "cost" : "tokens", shares: sizes.map((size) => (100 * size) / largest) };
}

export function Table({
  heading,
  rows: all,
  earlier,
}: {
  heading: string;
  rows: Row[];
  /** The period to compare with. */
  earlier?: Subset;
}): JSX.Element {
  const compares = earlier !== undefined;
  const rows = compares ? all.slice(0, MAX_ROWS) : all;
  const [hasCounts, { measure, shares }] = [rows.some(({ done }) => done !== undefined), sharesOf(rows)];
  return (
    <div class="scrolls">
      <table class="numbers">
        <thead>
          <tr>
            <th scope="col">
              {heading} {compares && <span class="muted">(bars show {measure})</span>}
            </th>
            {[...(hasCounts ? ["Done", "Cancelled"] : []), "Tokens", "Cost", ...(compares ? ["Cost before"] : [])].map(
              (name) => (
                <th scope="col">{name}</th>
              ),
            )}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ name, subset, done, cancelled, usage, before }, position) => (
            <tr>
              <th scope="row">
                <bdi>{name}</bdi>
                {compares && (
                  <svg class="share" aria-hidden="true">
                    <rect width={`${shares[position]}%`} height="100%" rx="2" />
                  </svg>
                )}
              </th>
              {hasCounts && <Count subset={subset} only="done" value={done} />}
              {hasCounts && <Count subset={subset} only="cancelled" value={cancelled} />}
              <Count subset={subset} only="measured" value={tokenCount(usage)} />
              <Count subset={subset} only="measured" value={costOf(usage)} />
              {compares &&
                (before ? (
                  <Count
                    subset={{ ...subset, since: earlier.since, until: earlier.until }}
                    only="measured"
                    value={costOf(before)}
                  />
                ) : (
                  <td class="muted">no tasks</td>
                ))}
            </tr>
          ))}
        </tbody>
      </table>
      {all.length > rows.length && (
        <p class="muted small">
          These are the costliest {MAX_ROWS} of {all.length}.
        </p>
      )}
    </div>
  );
}

export function daySubset(period: Subset, { since, until }: Insights, date: string): Subset {
  const [start, end] = [`${date}T00:00:00.000Z`, new Date(Date.parse(date) + DAY_MS).toISOString()];
  return { ...period, since: since > start ? since : start, until: until < end ? until : end };
}

/** A bar for each day, with the cancelled tasks on top of those that are done. */
export function DayChart({ now, period }: { now: Insights; period: Subset }): JSX.Element {
  const { by_day } = now;
  const [first, last] = [dateOf(now.since), dateOf(Date.parse(now.until) - 1)];
  const dayOf = (date: string): number => (Date.parse(date) - Date.parse(first)) / DAY_MS;
  const width = 100 / (dayOf(last) + 1);
  const most = Math.max(...by_day.map(({ done, cancelled }) => done + cancelled));
  const percent = (count: number): string => `${(100 * count) / most}%`;
  return (
    <figure class="chart">
      <figcaption class="muted small">
        <span class="key done" /> done <span class="key cancelled" /> cancelled. The tallest bar is {most}.
      </figcaption>
      <svg role="img" aria-label="Tasks finished by day. The table below has the same numbers.">
        {by_day.slice(-MAX_DAYS_DRAWN).map(({ date, done, cancelled }) => {
          const place = { x: `${(dayOf(date) + 0.1) * width}%`, width: `${0.8 * width}%` };
          return (
            <a href={tasksHref(daySubset(period, now, date))} tabindex={-1}>
              <title>{`${date}: ${done} done, ${cancelled} cancelled`}</title>
              <rect class="done" {...place} y={percent(most - done)} height={percent(done)} />
              <rect class="cancelled" {...place} y={percent(most - done - cancelled)} height={percent(cancelled)} />
            </a>
          );
        })}
      </svg>
      <div class="axis muted small">
        <span>{first}</span> <span>{last}</span>
      </div>
    </figure>
  );
}

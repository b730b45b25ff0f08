import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { insightsGet, pageInsightTasks } from "../../../core/insights/operations.ts";
import { counted } from "../../../core/model/counted.ts";
import { describeDuration } from "../../../core/model/duration.ts";
import { toUtc } from "../../../core/model/time.ts";
import { describeUsage, tokensOf } from "../../../core/model/usage.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { pageCards } from "../../../core/pages/operations.ts";
import type { Insights } from "../../../schema/insights.ts";
import { type AppContext, type AppEnv, callerOf } from "../../context.ts";
import { DamageBadge } from "../advice.tsx";
import { Origin, StateBadge } from "../cards.tsx";
import { Field } from "../forms.tsx";
import { page } from "../layout.tsx";
import { queryValue, queryValues, taskHref, withQuery } from "../links.ts";
import { Ago, Badge, Empty, Heading, Pager } from "../parts.tsx";
import { ProjectChoice } from "../projects.tsx";
import { costOf, DAY_MS, DayChart, dateOf, daySubset, type Subset, Table, tasksHref, tokenCount } from "./parts.tsx";

const PAGE_TASKS = 50;
const SPANS = [7, 30, 90];

interface Compared {
  now: Insights;
  before: Insights;
  period: Subset;
  earlier: Subset;
}

const duration = (seconds: number | null): string => (seconds === null ? "unknown" : describeDuration(seconds));

const TILES: [title: string, only: Subset["only"], show: (numbers: Insights) => string | number][] = [
  ["Done", "done", ({ done }) => done],
  ["Cancelled", "cancelled", ({ cancelled }) => cancelled],
  ["Sent back or reopened", "reworked", ({ reworked }) => reworked],
  ["Median time, from claim to DONE", "timed", ({ cycle_seconds }) => duration(cycle_seconds.median)],
  ["Nine in ten took at most", "timed", ({ cycle_seconds }) => duration(cycle_seconds.p90)],
  ["Tokens", "measured", ({ usage }) => tokenCount(usage)],
  ["Cost", "measured", ({ usage }) => costOf(usage)],
];

function Tiles({ now, before, period, earlier }: Compared): JSX.Element {
  return (
    <ul class="figures">
      {TILES.map(([title, only, show]) => (
        <li class="panel">
          <span class="muted small">{title}</span>
          <a class="figure" href={tasksHref({ ...period, only })}>
            {show(now)}
          </a>
          <span class="muted small">
            Before: <a href={tasksHref({ ...earlier, only })}>{show(before)}</a>
          </span>
        </li>
      ))}
    </ul>
  );
}

function Breakdowns({ now, before, period, earlier }: Compared): JSX.Element {
  const days = now.by_day.map((day) => ({ ...day, name: day.date, subset: daySubset(period, now, day.date) }));
  const projects = now.by_project.map(({ project_id, ...row }) => ({
    ...row,
    name: project_id ?? "No project",
    subset: project_id === null ? { ...period, unfiled: true } : { ...period, project_id },
    before: before.by_project.find((each) => each.project_id === project_id)?.usage,
  }));
  const actors = now.by_actor.map(({ actor, ...row }) => ({
    ...{ ...row, name: actor, subset: { ...period, actor } },
    before: before.by_actor.find((each) => each.actor === actor)?.usage,
  }));
  const models = now.by_model.map(({ model, usage }) => ({
    ...{ usage, name: model, subset: { ...period, model } },
    before: before.by_model.find((each) => each.model === model)?.usage,
  }));
  return (
    <>
      <section class="panel stack">
        <h2>Finished by day</h2>
        <DayChart now={now} period={period} />
        <details>
          <summary>As a table</summary>
          <Table heading="Day" rows={days} />
        </details>
      </section>
      {Object.entries({ Project: projects, Agent: actors, Model: models }).map(
        ([heading, rows]) =>
          rows.length > 0 && (
            <section class="panel">
              <h2>By {heading.toLowerCase()}</h2>
              <Table heading={heading} rows={rows} earlier={earlier} />
            </section>
          ),
      )}
    </>
  );
}

async function compare(c: AppContext): Promise<Compared> {
  const { project_id, since, last_day } = queryValues(c, ["project_id", "since", "last_day"]);
  // People think of a period's last day, where the API takes the day after it.
  const until = last_day && (Date.parse(last_day) ? toUtc(Date.parse(last_day) + DAY_MS) : last_day);
  const now = await invoke(insightsGet, callerOf(c), { project_id, since, until });
  const period = { project_id, since: now.since, until: now.until };
  const earlier = { project_id, since: toUtc(2 * Date.parse(now.since) - Date.parse(now.until)), until: now.since };
  return { now, before: await invoke(insightsGet, callerOf(c), earlier), period, earlier };
}

async function insightsPage(c: AppContext): Promise<Response> {
  const compared = await compare(c);
  const { now, period } = compared;
  const { project_id } = period;
  const [since, lastDay] = [dateOf(now.since), dateOf(Date.parse(now.until) - 1)];
  return page(
    c,
    <div class="reading stack">
      <Heading title="Insights">
        <nav class="tabs" aria-label="Period">
          {SPANS.map((days) => {
            const from = dateOf(Date.now() - (days - 1) * DAY_MS);
            const isShown = from === since && lastDay === dateOf(Date.now());
            return (
              <a href={withQuery(c.req.path, { project_id, since: from })} aria-current={isShown ? "page" : undefined}>
                {days} days
              </a>
            );
          })}
        </nav>
      </Heading>
      <form action="/ui/insights" class="filters">
        {await ProjectChoice({ c, value: project_id })}
        <Field label="First day" type="date" name="since" value={since} />
        <Field label="Last day" type="date" name="last_day" value={lastDay} />
        <button type="submit">Show</button>
      </form>
      <Tiles {...compared} />
      <p class="muted small">
        These are the tasks that finished on those days, in UTC, against a period as long just before.{" "}
        {now.unmeasured > 0 && (
          <>
            Tokens and cost leave out{" "}
            <a href={tasksHref({ ...period, only: "unmeasured" })}>{counted(now.unmeasured, "task")}</a> that reported
            none.{" "}
          </>
        )}
        {tokensOf(now.open_usage) > 0 && (
          <>
            Beside them, <a href={tasksHref({ project_id, only: "open" })}>open tasks</a> have used{" "}
            {tokenCount(now.open_usage)} tokens so far, at a cost of {costOf(now.open_usage)}.
          </>
        )}
      </p>
      {now.by_day.length > 0 ? (
        <Breakdowns {...compared} />
      ) : (
        <Empty title="No task finished">Try a longer period.</Empty>
      )}
    </div>,
    { title: "Insights", section: "Insights" },
  );
}

async function tasksPage(c: AppContext): Promise<Response> {
  const subset = queryValues(c, ["project_id", "unfiled", "since", "until", "only", "actor", "model"]);
  const asked = { ...subset, offset: queryValue(c, "offset"), limit: PAGE_TASKS };
  const { ids, total } = await invoke(pageInsightTasks, callerOf(c), asked);
  const [cards, offset] = [await invoke(pageCards, callerOf(c), { ids }), Number(asked.offset ?? 0)];
  const { project_id, unfiled, since, until, only, actor, model } = subset;
  const days = since && until && `${dateOf(since)} to ${dateOf(Date.parse(until) - 1)}`;
  return page(
    c,
    <div class="reading stack">
      <a href={withQuery("/ui/insights", { project_id })}>← Insights</a>
      <h1>{counted(total, "task")}</h1>
      <p class="row tight">
        {[only, days, unfiled ? "no project" : project_id, actor, model].map((text) => text && <Badge>{text}</Badge>)}
      </p>
      <ul class="rows">
        {cards.map(({ task, ...card }) => (
          <li class="card">
            <div>
              <Origin card={{ ...card, task }} />
              <a href={taskHref(card.id)}>{card.title}</a>
              <div class="muted small">
                {task?.finished_at && ["Finished ", <Ago at={task.finished_at} />, ". "]}
                {task?.usage ? describeUsage(task.usage) : "No usage was reported."}
              </div>
            </div>
            <span class="row tight">{task ? <StateBadge {...task} /> : <DamageBadge>damaged</DamageBadge>}</span>
          </li>
        ))}
      </ul>
      <Pager
        links={{
          Previous:
            offset > 0 &&
            withQuery(c.req.path, { ...subset, offset: Math.max(Math.min(offset, total) - PAGE_TASKS, 0) }),
          Next: offset + PAGE_TASKS < total && withQuery(c.req.path, { ...subset, offset: offset + PAGE_TASKS }),
        }}
      />
    </div>,
    { title: "Tasks behind a number", section: "Insights" },
  );
}

export const insights = new Hono<AppEnv>().get("/", insightsPage).get("/tasks", tasksPage);

import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { activityList } from "../../core/activity/operations.ts";
import type { KindName } from "../../core/model/registry.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageActors, pageCards, pageEntries, type ShownEntry } from "../../core/pages/operations.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { Choice, Field } from "./forms.tsx";
import { page } from "./layout.tsx";
import { queryValue, queryValues, withQuery } from "./links.ts";
import { Empty, Pager } from "./parts.tsx";
import { ProjectChoice } from "./projects.tsx";
import { Timeline } from "./timeline.tsx";

const PAGE_ENTRIES = 40;
/** One call looks through a bounded stretch of the ledger, which a busy fleet fills in minutes. */
const MAX_STRETCHES = 10;

const FILTERS = ["project_id", "task_id", "actor", "kind", "since", "until"] as const;
type Filter = Partial<Record<(typeof FILTERS)[number], string>>;

const DAY_NAME = new Intl.DateTimeFormat("en-GB", { dateStyle: "full", timeZone: "UTC" });

const KIND_NAMES: Partial<Record<KindName, string>> = {
  thought: "Thoughts",
  "task.commented": "Comments and questions",
  "task.created": "New tasks",
  "task.updated": "Moves and edits",
  "task.claimed": "Claims",
  "task.released": "Releases",
  "task.approved": "Approvals",
  "task.reworked": "Sent back",
  "task.reopened": "Reopened",
  ci: "CI results",
  pull_request: "Pull requests",
  transcript: "Transcripts",
  "project.policy": "Policies",
  redaction: "Redactions",
};

async function findPage(c: AppContext, filter: Filter, start?: string): Promise<{ indexes: number[]; older?: string }> {
  const input = { ...filter, order: "newest", limit: PAGE_ENTRIES };
  for (let stretch = 1, cursor = start; ; stretch++) {
    const { entries, next_cursor } = await invoke(activityList, callerOf(c), { ...input, cursor });
    cursor = next_cursor ?? undefined;
    if (entries.length > 0 || !cursor || stretch === MAX_STRETCHES)
      return { indexes: entries.map(({ log_index }) => log_index), older: cursor };
  }
}

async function readTitles(c: AppContext, shown: ShownEntry[]): Promise<Map<string, string | undefined>> {
  const ids = new Set(shown.flatMap(({ entry }) => (typeof entry?.task_id === "string" ? entry.task_id : [])));
  const cards = await invoke(pageCards, callerOf(c), { ids: [...ids] });
  return new Map(cards.map(({ id, task }) => [id, task?.title]));
}

/** Runs of entries of one day, in the order given. One whose time cannot be read stays with its neighbour. */
function byDay(items: ShownEntry[]): { day?: string; items: ShownEntry[] }[] {
  const runs: ReturnType<typeof byDay> = [];
  for (const item of items) {
    const [time, last] = [Date.parse(String(item.entry?.at)), runs.at(-1)];
    const day = Number.isNaN(time) ? last?.day : DAY_NAME.format(time);
    if (last && last.day === day) last.items.push(item);
    else runs.push({ day, items: [item] });
  }
  return runs;
}

/** A date input would drop a time that a link gave. */
function DayField({ label, name, value = "" }: { label: string; name: string; value?: string }): JSX.Element {
  return <Field label={label} name={name} value={value} type={value.includes("T") ? "text" : "date"} />;
}

async function Filters({ c, filter }: { c: AppContext; filter: Filter }): Promise<JSX.Element> {
  const actors = await invoke(pageActors, callerOf(c), {});
  return (
    <form action="/ui/activity" class="filters">
      {await ProjectChoice({ c, value: filter.project_id })}
      <Field label="Task" name="task_id" value={filter.task_id} />
      <div class="field">
        <label for="actor">Done by</label>
        <input id="actor" name="actor" value={filter.actor ?? ""} list="actors" autocomplete="off" />
        <datalist id="actors">
          {actors.map((actor) => (
            <option value={actor} />
          ))}
        </datalist>
      </div>
      <Choice label="Kind" name="kind" options={KIND_NAMES} value={filter.kind} none="All" />
      <DayField label="From (UTC)" name="since" value={filter.since} />
      <DayField label="Before (UTC)" name="until" value={filter.until} />
      <button type="submit">Filter</button>
    </form>
  );
}

function Nothing({ filter, cursor, older }: { filter: Filter; cursor?: string; older?: string }): JSX.Element {
  if (older) return <Empty title="Still looking">Nothing in this stretch matches. Older goes on from here.</Empty>;
  if (cursor) return <Empty title="Nothing older">Whatever matches is on the newer pages.</Empty>;
  if (!Object.values(filter).some(Boolean))
    return <Empty title="No activity">Whatever people, agents and CI do shows here.</Empty>;
  return (
    <Empty title="Nothing matches">
      {filter.actor && "Done by takes a token's exact name, not the label that an agent gave itself. "}
      <a href="/ui/activity">Clear the filters</a> to see everything.
    </Empty>
  );
}

export const activity = new Hono<AppEnv>().get("/", async (c) => {
  const filter = queryValues(c, FILTERS);
  const cursor = queryValue(c, "cursor");
  const { indexes, older } = await findPage(c, filter, cursor);
  const shown = await invoke(pageEntries, callerOf(c), { indexes });
  const titles = await readTitles(c, shown);
  return page(
    c,
    <div class="reading stack">
      <h1>Activity</h1>
      {await Filters({ c, filter })}
      {shown.length === 0 && <Nothing filter={filter} cursor={cursor} older={older} />}
      {byDay(shown.toReversed()).map(({ day, items }) => (
        <section>
          {day && <h2>{day}</h2>}
          <Timeline items={items} titles={titles} namesTasks />
        </section>
      ))}
      <Pager
        links={{
          Newest: cursor && withQuery(c.req.path, filter),
          Older: older && withQuery(c.req.path, { ...filter, cursor: older }),
        }}
      />
    </div>,
    { title: "Activity", section: "Activity" },
  );
});

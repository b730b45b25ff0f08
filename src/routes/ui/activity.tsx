import { Hono } from "hono";
import { activityList } from "../../core/activity/operations.ts";
import type { KindName } from "../../core/model/registry.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageEntries } from "../../core/pages/operations.ts";
import { type AppEnv, callerOf } from "../context.ts";
import { Choice, Field } from "./forms.tsx";
import { page } from "./layout.tsx";
import { queryValue, queryValues, withQuery } from "./links.ts";
import { Empty, Pager } from "./parts.tsx";
import { ProjectChoice } from "./projects.tsx";
import { Timeline } from "./timeline.tsx";

const PAGE_ENTRIES = 40;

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
  "project.policy": "Policies",
  redaction: "Redactions",
};

export const activity = new Hono<AppEnv>().get("/", async (c) => {
  const filter = queryValues(c, ["project_id", "task_id", "actor", "kind"]);
  const cursor = queryValue(c, "cursor");
  const { entries, next_cursor } = await invoke(activityList, callerOf(c), {
    ...filter,
    cursor,
    order: "newest",
    limit: PAGE_ENTRIES,
  });
  const shown = await invoke(pageEntries, callerOf(c), { indexes: entries.map(({ log_index }) => log_index) });
  return page(
    c,
    <div class="reading stack">
      <h1>Activity</h1>
      <form action="/ui/activity" class="filters">
        {await ProjectChoice({ c, value: filter.project_id })}
        <Field label="Task" name="task_id" value={filter.task_id} />
        <Field label="Done by" name="actor" value={filter.actor} />
        <Choice label="Kind" name="kind" options={KIND_NAMES} value={filter.kind} none="All" />
        <button type="submit">Filter</button>
      </form>
      {shown.length === 0 && (
        <Empty title="No activity">
          {next_cursor
            ? "None in this stretch. There may be some in an older one."
            : "Whatever people, agents and CI do shows here."}
        </Empty>
      )}
      <Timeline items={shown.toReversed()} namesTasks />
      <Pager
        links={{
          Newest: cursor && withQuery(c.req.path, filter),
          Older: next_cursor && withQuery(c.req.path, { ...filter, cursor: next_cursor }),
        }}
      />
    </div>,
    { title: "Activity", section: "Activity" },
  );
});

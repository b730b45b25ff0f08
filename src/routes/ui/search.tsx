import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { invoke } from "../../core/operation/operation.ts";
import { pageCards, pageEntries, type ShownEntry } from "../../core/pages/operations.ts";
import { historySearch } from "../../core/search/operations.ts";
import type { SearchResult } from "../../schema/reading.ts";
import { THOUGHT_TYPES } from "../../schema/vocabulary.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { Causes, Marks } from "./findings.tsx";
import { asOptions, Choice, Field } from "./forms.tsx";
import { page } from "./layout.tsx";
import { entryHref, queryValue, queryValues, withQuery } from "./links.ts";
import { Badge, Empty, Notice, Pager, Time, Who } from "./parts.tsx";
import { ProjectChoice } from "./projects.tsx";

const PAGE_RESULTS = 25;

interface Found {
  result: SearchResult;
  title?: string;
  shown?: ShownEntry;
}

function Result({ result, title, shown }: Found): JSX.Element {
  const { task_id, log_index, kind, type, actor, at, snippet, superseded_by } = result;
  const problems = shown?.problems ?? [];
  return (
    <li>
      <a href={entryHref(task_id, log_index)}>
        <span class="id">{task_id}</span> <strong>{title}</strong>
      </a>{" "}
      <Badge tone={type ? "info" : "plain"}>
        {type ?? (kind === "task.created" || kind === "task.updated" ? "task" : "comment")}
      </Badge>{" "}
      {superseded_by && <Badge tone="warn">replaced</Badge>}
      <Marks problems={problems} />
      <Causes problems={problems} />
      {snippet !== title && <p class="exact">{snippet}</p>}
      <p class="muted small">
        <Who actor={actor} /> · <Time at={at} />
      </p>
    </li>
  );
}

async function withChecks(c: AppContext, results: SearchResult[]): Promise<Found[]> {
  const [cards, entries] = await Promise.all([
    invoke(pageCards, callerOf(c), { ids: [...new Set(results.map(({ task_id }) => task_id))] }),
    invoke(pageEntries, callerOf(c), { indexes: results.map(({ log_index }) => log_index) }),
  ]);
  return results.map((result) => ({
    result,
    title: cards.find(({ id }) => id === result.task_id)?.task?.title,
    shown: entries.find(({ index }) => index === result.log_index),
  }));
}

export const search = new Hono<AppEnv>().get("/", async (c) => {
  const filter = queryValues(c, ["query", "project_id", "type", "actor"]);
  const cursor = queryValue(c, "cursor");
  const found = filter.query
    ? await invoke(historySearch, callerOf(c), { ...filter, cursor, limit: PAGE_RESULTS })
    : undefined;
  const results = await withChecks(c, found?.results ?? []);
  return page(
    c,
    <div class="reading stack">
      <h1>Search</h1>
      <form action="/ui/search" class="filters">
        <Field label="Words or a question" type="search" name="query" value={filter.query} required />
        {await ProjectChoice({ c, value: filter.project_id })}
        <Choice label="Kind of thought" name="type" options={asOptions(THOUGHT_TYPES)} value={filter.type} none="All" />
        <Field label="Written by" name="actor" value={filter.actor} />
        <button type="submit" class="primary">
          Search
        </button>
      </form>
      {found?.building && (
        <Notice tone="warn">The index is still being built, so newer entries may be missing. Try again shortly.</Notice>
      )}
      {!found && <Empty title="Find out why">Search every thought, comment, title and description.</Empty>}
      {found && results.length === 0 && <Empty title="Nothing found">Try other words, or fewer filters.</Empty>}
      <ul class="panel listing">
        {results.map((each) => (
          <Result {...each} />
        ))}
      </ul>
      <Pager
        links={{
          "Best matches": cursor && withQuery(c.req.path, filter),
          More: found?.next_cursor && withQuery(c.req.path, { ...filter, cursor: found.next_cursor }),
        }}
      />
    </div>,
    { title: "Search", section: "Search" },
  );
});

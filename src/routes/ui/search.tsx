import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { Failure } from "../../core/model/failure.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageCards, pageEntries, type ShownEntry } from "../../core/pages/operations.ts";
import { commitFind } from "../../core/pulls/operations.ts";
import { historySearch } from "../../core/search/operations.ts";
import { COMMIT_PREFIX } from "../../schema/pulls.ts";
import type { SearchResult } from "../../schema/reading.ts";
import { THOUGHT_TYPES } from "../../schema/vocabulary.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { TaskLine } from "./cards.tsx";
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
      {(superseded_by || shown?.isReplaced) && <Badge tone="warn">replaced</Badge>}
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

const LINK_WORDS = { task: "names it, or once did", transcript: "made it", merge: "was merged as it" };

/** The tasks behind a commit, for a query that could be a hash. */
async function CommitTasks({ c, query = "" }: { c: AppContext; query?: string }): Promise<JSX.Element | undefined> {
  if (!COMMIT_PREFIX.test(query.toLowerCase())) return undefined;
  const found = await invoke(commitFind, callerOf(c), { hash: query }).catch((error: unknown) => {
    if (error instanceof Failure && error.code === "INVALID_PARAMS") return undefined;
    throw error;
  });
  if (!found) return <Notice tone="warn">Several commits begin with those digits. Type more of the hash.</Notice>;
  if (found.commit === null) return undefined;
  const cards = await invoke(pageCards, callerOf(c), { ids: found.tasks.slice(0, PAGE_RESULTS).map(({ id }) => id) });
  return (
    <section class="panel">
      <h2>
        Tasks behind commit <code>{found.commit}</code>
      </h2>
      <ul class="findings">
        {cards.map((card) => (
          <li>
            <TaskLine card={card} />{" "}
            <span class="muted">{found.tasks.flatMap(({ id, via }) => (id === card.id ? LINK_WORDS[via] : []))}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}

export const search = new Hono<AppEnv>().get("/", async (c) => {
  const filter = queryValues(c, ["query", "project_id", "type", "actor"]);
  const cursor = queryValue(c, "cursor");
  const found = filter.query
    ? await invoke(historySearch, callerOf(c), { ...filter, cursor, limit: PAGE_RESULTS })
    : undefined;
  if (cursor && found?.results.length === 0 && !found.next_cursor) return c.redirect(withQuery(c.req.path, filter));
  const results = await withChecks(c, found?.results ?? []);
  const ofCommit = await CommitTasks({ c, query: filter.query });
  return page(
    c,
    <div class="reading stack">
      <h1>Search</h1>
      <form action="/ui/search" class="filters">
        <Field label="Words, a question or a commit" type="search" name="query" value={filter.query} required />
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
      {ofCommit}
      {found && !ofCommit && results.length === 0 && (
        <Empty title="Nothing found">Try other words, or fewer filters.</Empty>
      )}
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

import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { ADVICE } from "../../core/model/advice.ts";
import { counted } from "../../core/model/counted.ts";
import { invoke } from "../../core/operation/operation.ts";
import { type CardList, pageCardLists } from "../../core/pages/operations.ts";
import { OPEN_STATES, STATES } from "../../schema/vocabulary.ts";
import { type AppContext, type AppEnv, callerOf, originOf } from "../context.ts";
import { Advised } from "./advice.tsx";
import { Card, WAIT_NAMES } from "./cards.tsx";
import { Choice, Field } from "./forms.tsx";
import { page } from "./layout.tsx";
import { boardHref, queryValue, queryValues } from "./links.ts";
import { Copyable, Empty, Heading, Notice, Pager } from "./parts.tsx";
import { powersOf } from "./powers.ts";
import { ProjectChoice } from "./projects.tsx";

const COLUMN_CARDS = 12;
const PAGE_CARDS = 48;

const CLAIM_NAMES = { running: "held", lapsed: "lapsed", none: "not held" };

const FILTERS = ["query", "project_id", "claim", "claimed_by", "assignee", "label", "waiting", "parent_id"] as const;
export const BOARD_QUERY = [...FILTERS, "status"];

type Filter = Partial<Record<(typeof FILTERS)[number] | "status", string>>;

export function NewTask({ c }: { c: AppContext }): JSX.Element | null {
  if (!powersOf(c).leads) return null;
  return (
    <a class="button" href="/ui/new-task">
      New task
    </a>
  );
}

export function FirstSteps({ c }: { c: AppContext }): JSX.Element {
  return (
    <div class="empty">
      <h2>No tasks yet</h2>
      <p>Connect an agent to this address, and ask it to add a task.</p>
      <Copyable>{originOf(c)}/mcp?view=brief</Copyable>
    </div>
  );
}

function Column({ filter, list, isAlone }: { filter: Filter; list: CardList; isAlone: boolean }): JSX.Element {
  const { cards, total, earlier, later } = list;
  const links = isAlone
    ? {
        Previous: earlier !== undefined && boardHref({ ...filter, before: earlier }),
        Next: later !== undefined && boardHref({ ...filter, after: later }),
      }
    : { [`See all ${total}`]: later !== undefined && boardHref(filter) };
  return (
    <section class={`column ${isAlone ? "alone" : ""} ${total === 0 ? "vacant" : ""}`}>
      <h2>
        {filter.status} <span class="muted">{total}</span>
      </h2>
      <ul>
        {cards.map((card) => (
          <Card card={card} />
        ))}
      </ul>
      <Pager links={links} />
    </section>
  );
}

async function Filters({ c, filter }: { c: AppContext; filter: Filter }): Promise<JSX.Element> {
  const { query, project_id, claim, claimed_by, assignee, label, waiting, status, parent_id } = filter;
  return (
    <form action="/ui/board" class="filters">
      <Field label="Search" type="search" name="query" value={query} placeholder="Words, #label, @assignee or holder" />
      {await ProjectChoice({ c, value: project_id })}
      <Choice label="Claim" name="claim" options={CLAIM_NAMES} value={claim} none="All" />
      <Field label="Holder" name="claimed_by" value={claimed_by} />
      <Field label="Assignee" name="assignee" value={assignee} />
      <Field label="Label" name="label" value={label} />
      <Choice
        label="Waiting for"
        name="waiting"
        options={{ anything: "anything", ...WAIT_NAMES }}
        value={waiting}
        none="All"
      />
      {parent_id && <Field label="Subtasks of" name="parent_id" value={parent_id} />}
      {status && <input type="hidden" name="status" value={status} />}
      <button type="submit">Filter</button>
    </form>
  );
}

export async function boardPage(c: AppContext): Promise<Response> {
  const filter = queryValues(c, FILTERS);
  const status = queryValue(c, "status")?.toUpperCase();
  const shown = status ? [status] : OPEN_STATES;
  const hidden = STATES.filter((state) => !shown.includes(state as never));
  const inStates = (states: readonly string[]): Filter[] => states.map((state) => ({ ...filter, status: state }));
  const paging = status
    ? { limit: PAGE_CARDS, ...queryValues(c, ["after", "before", "offset"]) }
    : { limit: COLUMN_CARDS };
  const [columns, [damaged, ...others]] = await Promise.all([
    invoke(pageCardLists, callerOf(c), { filters: inStates(shown), ...paging }),
    invoke(pageCardLists, callerOf(c), { filters: [{ need: "repair" }, ...inStates(hidden)], limit: 0 }),
  ]);
  const totals = new Map(
    [...shown, ...hidden].map((state, position) => [state, [...columns, ...others][position]?.total ?? 0]),
  );
  const totalOf = (states: readonly string[]): number =>
    states.reduce((sum, state) => sum + (totals.get(state) ?? 0), 0);
  const isFiltered = Object.values(filter).some(Boolean);
  const isEmpty = totalOf(STATES) === 0;
  const tabs = [undefined, ...(status && OPEN_STATES.includes(status as never) ? [status] : []), "DONE", "CANCELLED"];
  return page(
    c,
    <div class="stack">
      <Heading title="Board">
        <nav class="tabs" aria-label="States">
          {tabs.map((tab) => (
            <a href={boardHref({ ...filter, status: tab })} aria-current={tab === status ? "page" : undefined}>
              {tab?.replace(/\B.+/, (rest) => rest.toLowerCase()) ?? "Open"}{" "}
              <span class="muted">{totalOf(tab ? [tab] : OPEN_STATES)}</span>
            </a>
          ))}
        </nav>
        <NewTask c={c} />
      </Heading>
      {await Filters({ c, filter: { ...filter, status } })}
      {!!damaged?.total && (
        <Notice tone="bad">
          Cairn cannot read <a href="/ui/inbox/repair">{counted(damaged.total, "damaged task")}</a>. Filters and columns
          may miss them. <Advised text={ADVICE.repair} />
        </Notice>
      )}
      {isEmpty && isFiltered && (
        <Empty title="No task matches">
          <a href="/ui/board">Clear the filters</a> to see every task.
        </Empty>
      )}
      {isEmpty && !isFiltered && <FirstSteps c={c} />}
      {!isEmpty && (
        <div class="board">
          {columns.map((list, position) => (
            <Column filter={{ ...filter, status: shown[position] }} list={list} isAlone={status !== undefined} />
          ))}
        </div>
      )}
    </div>,
    { title: "Board", section: "Board" },
  );
}

export const board = new Hono<AppEnv>().get("/", boardPage);

import { Hono } from "hono";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { invoke } from "../../core/operation/operation.ts";
import type { CardList, ShownEntry, TaskCard } from "../../core/pages/operations.ts";
import { pageCardLists, pageQuestions } from "../../core/pages/operations.ts";
import { NEEDS, type Need } from "../../schema/pages.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { BOARD_QUERY, boardPage, FirstSteps, NewTask } from "./board.tsx";
import { Origin, Signals, UnreviewedChange } from "./cards.tsx";
import { Causes, Marks } from "./findings.tsx";
import { KnownDamage } from "./known-damage.tsx";
import { page } from "./layout.tsx";
import { queryValues, taskHref, withQuery } from "./links.ts";
import { Ago, Empty, Heading, Pager, type Tone, Who } from "./parts.tsx";

const SECTION_ROWS = 12;
const PAGE_ROWS = 50;
const QUESTION_CHARACTERS = 240;

const SECTIONS: Record<Need, { title: string; tone: Tone }> = {
  repair: { title: "Damaged tasks", tone: "bad" },
  approval: { title: "Needs approval", tone: "warn" },
  answer: { title: "Open questions", tone: "warn" },
  lapsed: { title: "Lapsed leases", tone: "warn" },
  ci: { title: "Red CI", tone: "bad" },
  stalled: { title: "Waiting for over an hour", tone: "warn" },
  changed: { title: "Cancelled or rewritten by an agent", tone: "warn" },
  merged: { title: "Merged at another commit", tone: "warn" },
};

/** The rarer needs get no tile. */
const ALWAYS_COUNTED: Need[] = ["approval", "answer", "lapsed", "ci"];

/** Why the task is in this section. */
function reasonFor(need: Need, { id, task, problems }: TaskCard, questions: ShownEntry[]): Child {
  if (!task) return <Causes problems={problems} />;
  const { waiting, updated_at, claim, ci } = task;
  if (need === "approval")
    return (
      <>
        Last changed <Ago at={updated_at} />
        {waiting && waiting.since !== updated_at && (
          <>
            , and began to wait <Ago at={waiting.since} />
          </>
        )}
      </>
    );
  if (need === "lapsed" && claim)
    return (
      <>
        The lease ran out <Ago at={claim.expires_at} />
      </>
    );
  if (need === "stalled" && waiting)
    return (
      <>
        Its agent finished <Ago at={waiting.since} />, and a gate is still not met
      </>
    );
  if (need === "changed") return task.unreviewed_change && <UnreviewedChange {...task.unreviewed_change} />;
  if (need === "merged")
    return "What landed is not the commit that the task names. A lead's comment on the task takes it off this list.";
  if (need === "ci")
    return `Failed: ${ci?.checks.flatMap(({ name, status }) => (status === "failure" ? name : [])).join(", ")}`;
  const question = questions.findLast(({ entry }) => entry?.task_id === id);
  if (!question?.entry) return undefined;
  const { text } = question.text;
  return (
    <>
      <Who actor={question.entry.actor} /> asked <Ago at={question.entry.at} />
      <Marks problems={question.problems} />
      {typeof text === "string" && (
        <q>{text.length > QUESTION_CHARACTERS ? `${text.slice(0, QUESTION_CHARACTERS)}…` : text}</q>
      )}
    </>
  );
}

function Rows({ need, list, questions }: { need: Need; list: CardList; questions: ShownEntry[] }): JSX.Element {
  return (
    <ul class="rows">
      {list.cards.map((card) => (
        <li class="card">
          <div>
            <Origin card={card} />
            <a href={taskHref(card.id)}>{card.title}</a>
            <div class="muted small">{reasonFor(need, card, questions)}</div>
          </div>
          <span class="row tight">
            <Signals card={card} />
          </span>
        </li>
      ))}
    </ul>
  );
}

function readQuestions(c: AppContext, list: CardList | undefined): Promise<ShownEntry[]> {
  return invoke(pageQuestions, callerOf(c), { ids: list?.cards.map(({ id }) => id) ?? [] });
}

async function inboxPage(c: AppContext): Promise<Response> {
  const filters = NEEDS.map((need) => ({ need }));
  const lists = await invoke(pageCardLists, callerOf(c), { filters, limit: SECTION_ROWS });
  const sections = NEEDS.map((need, position) => ({ need, list: lists[position] as CardList, ...SECTIONS[need] }));
  const filled = sections.filter(({ list }) => list.total > 0);
  const questions = await readQuestions(c, lists[NEEDS.indexOf("answer")]);
  const [everything] = filled.length > 0 ? [] : await invoke(pageCardLists, callerOf(c), { filters: [{}], limit: 0 });
  return page(
    c,
    <div class="reading stack">
      <Heading title="Inbox">
        <NewTask c={c} />
      </Heading>
      {await KnownDamage({ c })}
      <nav class="tiles" aria-label="Counts">
        {sections
          .filter(({ need }) => ALWAYS_COUNTED.includes(need))
          .map(({ need, list, title, tone }) => (
            <a class={`panel ${list.total > 0 ? tone : "plain"}`} href={`/ui/inbox/${need}`}>
              <strong>{list.total}</strong> {title}
            </a>
          ))}
      </nav>
      {everything?.total === 0 && <FirstSteps c={c} />}
      {!!everything?.total && (
        <Empty title="Nothing needs you">
          The <a href="/ui/board">board</a> shows what the agents are doing.
        </Empty>
      )}
      {filled.map(({ need, list, title }) => (
        <section id={need}>
          <h2>
            {title} <span class="muted">{list.total}</span>
          </h2>
          <Rows need={need} list={list} questions={questions} />
          <Pager links={{ [`See all ${list.total}`]: list.later !== undefined && `/ui/inbox/${need}` }} />
        </section>
      ))}
    </div>,
    { title: "Inbox", section: "Inbox" },
  );
}

export const inbox = new Hono<AppEnv>()
  // The board was once at this address, and links to it carry its filters.
  .get("/", (c) => (BOARD_QUERY.some((name) => c.req.query(name) !== undefined) ? boardPage(c) : inboxPage(c)))
  .get("/inbox/:need", async (c, next) => {
    const need = NEEDS.find((each) => each === c.req.param("need"));
    if (!need) return next();
    const paging = { limit: PAGE_ROWS, ...queryValues(c, ["after", "before"]) };
    const [list] = (await invoke(pageCardLists, callerOf(c), { filters: [{ need }], ...paging })) as [CardList];
    const { title } = SECTIONS[need];
    const { earlier, later, total } = list;
    return page(
      c,
      <div class="reading stack">
        <a href="/ui">← Inbox</a>
        <h1>
          {title} <span class="muted">{total}</span>
        </h1>
        {list.cards.length === 0 && <Empty title="Nothing here">No more tasks need you for this.</Empty>}
        <Rows need={need} list={list} questions={await readQuestions(c, need === "answer" ? list : undefined)} />
        <Pager
          links={{
            Previous: earlier !== undefined && withQuery(c.req.path, { before: earlier }),
            Next: later !== undefined && withQuery(c.req.path, { after: later }),
          }}
        />
      </div>,
      { title, section: "Inbox" },
    );
  });

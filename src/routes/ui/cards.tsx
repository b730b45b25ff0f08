// A task at a glance, for the board, the inbox and the lists on a task's page.

import type { JSX } from "hono/jsx/jsx-runtime";
import { asksForApproval } from "../../core/model/independence.ts";
import type { TaskCard } from "../../core/pages/operations.ts";
import type { PullRequest } from "../../schema/pulls.ts";
import type { Task } from "../../schema/tasks.ts";
import { DamageBadge } from "./advice.tsx";
import { taskHref } from "./links.ts";
import { Ago, Badge, type Tone, Who } from "./parts.tsx";

export const WAIT_NAMES = {
  approval: "approval",
  answer: "an answer",
  ci: "CI",
  time: "a set time",
  gates: "its gates",
};

const CI_BADGES: Record<string, [Tone, string]> = {
  success: ["good", "CI passed"],
  failure: ["bad", "CI failed"],
  pending: ["plain", "CI pending"],
};

export const PULL_TONES: Record<PullRequest["state"], Tone> = { open: "info", merged: "good", closed: "plain" };

export function UnreviewedChange({ actor, at, action }: NonNullable<Task["unreviewed_change"]>): JSX.Element {
  return (
    <>
      <Who actor={actor} /> {action === "cancel" ? "cancelled it" : "rewrote its title or description"} <Ago at={at} />,
      and did not make it.
    </>
  );
}

export function StateBadge({ status }: Pick<Task, "status">): JSX.Element {
  return <Badge tone={status === "DONE" ? "good" : "plain"}>{status}</Badge>;
}

export function ClaimBadge({ claim }: Pick<Task, "claim">): JSX.Element | null {
  if (!claim) return null;
  return (
    <Badge tone={claim.lapsed ? "warn" : "info"}>
      {claim.lapsed ? "lease lapsed:" : "claimed by"} <Who {...claim} />
    </Badge>
  );
}

/** A commit alone does not mean that CI will ever run on it. */
export function hasCi({ ci, gates, waiting }: Task): boolean {
  return ci !== null && (ci.checks.length > 0 || gates.includes("ci") || waiting?.for === "ci");
}

function ApprovalBadge({ task, card }: { task: Task; card: TaskCard }): JSX.Element | null {
  const { status, gates } = task;
  if (status === "DONE" || status === "CANCELLED") return null;
  if (card.needsApproval) return <Badge tone="warn">needs approval</Badge>;
  if (card.approvals.some(({ isVoid }) => !isVoid)) return <Badge tone="good">approved</Badge>;
  return asksForApproval(gates) ? <Badge>approval to come</Badge> : null;
}

/** Where the task stands, most urgent first. */
export function Signals({ card }: { card: TaskCard }): JSX.Element {
  const { task } = card;
  if (!task) return <DamageBadge>damaged</DamageBadge>;
  const { ci, waiting, question, subtasks, claim } = task;
  const [ciTone, ciText] = (ci && hasCi(task) && CI_BADGES[ci.status]) || [];
  return (
    <>
      <ApprovalBadge task={task} card={card} />
      {question && <Badge tone="warn">question</Badge>}
      {card.isBlocked && <Badge>blocked</Badge>}
      {(waiting?.for === "ci" || waiting?.for === "time") && <Badge>waits for {WAIT_NAMES[waiting.for]}</Badge>}
      {waiting?.for === "gates" && <Badge tone="info">finishes by itself</Badge>}
      {task.attempts > 1 && task.status !== "DONE" && <Badge>{task.attempts} attempts</Badge>}
      {ciText && <Badge tone={ciTone}>{ciText}</Badge>}
      {task.pull_requests.slice(-1).map(({ number, state }) => (
        <Badge tone={PULL_TONES[state]}>
          PR {number} {state}
        </Badge>
      ))}
      {task.commit_shared_with && <Badge tone="warn">shared commit</Badge>}
      <ClaimBadge claim={claim} />
      {subtasks.total > 0 && (
        <Badge>
          {subtasks.total - subtasks.open}/{subtasks.total} subtasks
        </Badge>
      )}
    </>
  );
}

export function Origin({ card: { id, task } }: { card: TaskCard }): JSX.Element {
  return (
    <span class="origin">
      <span class="id">{id}</span> {task?.project_id && <bdi class="project">{task.project_id}</bdi>}
    </span>
  );
}

export function Card({ card }: { card: TaskCard }): JSX.Element {
  const { priority, assignee, labels = [], depends_on = [] } = card.task ?? {};
  const notes = [
    priority,
    assignee && `@${assignee}`,
    ...labels.map((label) => `#${label}`),
    depends_on.length > 0 && `depends on ${depends_on.length}`,
  ].filter(Boolean);
  return (
    <li class={card.task ? "card" : "card damaged"}>
      <Origin card={card} />
      <a href={taskHref(card.id)}>{card.title}</a>
      <span class="row tight">
        <Signals card={card} />
      </span>
      {notes.length > 0 && <span class="notes">{notes.join(" · ")}</span>}
    </li>
  );
}

export function TaskLine({ card }: { card: TaskCard }): JSX.Element {
  const { id, title, task } = card;
  return (
    <>
      <a href={taskHref(id)}>
        <span class="id">{id}</span> {title}
      </a>{" "}
      {task ? <StateBadge {...task} /> : <DamageBadge>damaged</DamageBadge>}{" "}
      {task?.deleted_at && <Badge tone="warn">deleted</Badge>}
    </>
  );
}

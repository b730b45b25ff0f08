// The panels beside a task's timeline.

import type { JSX } from "hono/jsx/jsx-runtime";
import type { Unmet } from "../../../core/model/breach.ts";
import { counted } from "../../../core/model/counted.ts";
import { describeUsage } from "../../../core/model/usage.ts";
import type { SoundTask } from "../../../core/pages/operations.ts";
import { hasCi, TaskLine, WAIT_NAMES } from "../cards.tsx";
import { boardHref, entryHref, taskHref } from "../links.ts";
import { Badge, CHECK_TONES, Facts, Time, WebLink, Who } from "../parts.tsx";
import { CommitLink } from "./code.tsx";

export function Details({ task, outlook, approvals }: SoundTask): JSX.Element {
  const { id, project_id, claim, waiting, labels, commit } = task;
  const approvers = approvals.map(({ index, actor, isVoid }) => (
    <div>
      <a href={entryHref(id, index)}>{actor}</a>{" "}
      {isVoid && (
        <>
          <Badge tone="warn">void</Badge> <span class="muted small">since they later wrote a thought</span>
        </>
      )}
    </div>
  ));
  const facts = {
    Project: project_id && <a href={boardHref({ project_id })}>{project_id}</a>,
    Parent: outlook.parent && <TaskLine card={outlook.parent} />,
    Priority: task.priority,
    Assignee: task.assignee,
    Labels: labels.length > 0 && (
      <span class="row tight">
        {labels.map((label) => (
          <a href={boardHref({ label })}>#{label}</a>
        ))}
      </span>
    ),
    Holder: claim && (
      <>
        <Who {...claim} />, {claim.lapsed ? "lapsed at" : "until"} <Time at={claim.expires_at} />
      </>
    ),
    "Waits for": waiting && (
      <>
        {WAIT_NAMES[waiting.for]}, {waiting.until ? "until" : "since"} <Time at={waiting.until ?? waiting.since} />
      </>
    ),
    Attempts: task.attempts > 0 && task.attempts,
    Gates: task.gates.join(", "),
    Commit: commit && <CommitLink task={task} />,
    [approvals.some(({ isVoid }) => !isVoid) ? "Approved by" : "Approval"]: approvals.length > 0 && approvers,
    Used: task.usage && describeUsage(task.usage),
    Created: <Time at={task.created_at} />,
  };
  return (
    <section class="panel">
      <Facts facts={facts} />
    </section>
  );
}

function describeUnmet({ field, cause }: Unmet): string {
  if (field === "thought_record") return "No agent has recorded a thought on it.";
  return field === "approval" ? "It has no valid approval from a lead who wrote no thought on it." : cause;
}

export function BeforeDone({ outlook: { unmet, isOpen } }: SoundTask): JSX.Element | null {
  if (!isOpen) return null;
  return (
    <section class="panel">
      <h2>Before DONE</h2>
      {unmet.length === 0 && <p>Nothing is missing.</p>}
      <ul class="findings">
        {unmet.map((each) => (
          <li>
            <Badge tone="warn">{each.field.replace("_record", "")}</Badge> {describeUnmet(each)}
          </li>
        ))}
      </ul>
    </section>
  );
}

export function Checks({ task }: SoundTask): JSX.Element | null {
  if (!task.ci || !hasCi(task)) return null;
  const { checks, missing_checks } = task.ci;
  return (
    <section class="panel">
      <h2>CI</h2>
      {checks.length === 0 && <p class="muted">No check has reported on this commit yet.</p>}
      <ul class="findings">
        {checks.map(({ name, status, conclusion, url }) => (
          <li>
            <Badge tone={CHECK_TONES[status]}>{conclusion}</Badge> <WebLink url={url}>{name}</WebLink>
          </li>
        ))}
        {missing_checks
          .filter((required) => !checks.some(({ name }) => name === required))
          .map((name) => (
            <li>
              <Badge tone="warn">required, not passed</Badge> {name}
            </li>
          ))}
      </ul>
    </section>
  );
}

export function Dependencies({
  task,
  outlook: { dependencies, blockers, hiddenTasks },
}: SoundTask): JSX.Element | null {
  const unlisted = blockers.filter(({ id }) => !dependencies.some((card) => card.id === id));
  if (dependencies.length + unlisted.length === 0) return null;
  const link = (id: string): JSX.Element =>
    hiddenTasks.includes(id) ? <span>{id} (outside your projects)</span> : <a href={taskHref(id)}>{id}</a>;
  return (
    <section class="panel">
      <h2>Depends on</h2>
      <ul class="findings">
        {dependencies.map((card) => (
          <li>
            <TaskLine card={card} /> {blockers.some(({ id }) => id === card.id) && <Badge tone="warn">blocks</Badge>}
          </li>
        ))}
        {unlisted.map(({ id, needed_by }) => (
          <li>
            {link(id)} <Badge tone="warn">blocks</Badge>{" "}
            {needed_by !== task.id && <span class="muted">through {link(needed_by)}</span>}
          </li>
        ))}
      </ul>
    </section>
  );
}

export function Subtasks({ task, outlook: { subtasks, hiddenSubtasks } }: SoundTask): JSX.Element | null {
  const [open, total] = [task.subtasks.open + hiddenSubtasks, task.subtasks.total + hiddenSubtasks];
  if (total === 0) return null;
  return (
    <section class="panel">
      <h2>
        Subtasks{" "}
        <span class="muted">
          {total - open} of {total} finished
        </span>
      </h2>
      <progress value={total - open} max={total} aria-label="Finished subtasks" />
      <ul class="findings">
        {subtasks.map((card) => (
          <li>
            <TaskLine card={card} />
          </li>
        ))}
      </ul>
      {task.subtasks.total > subtasks.length && (
        <a href={boardHref({ parent_id: task.id })}>See all {counted(task.subtasks.total, "subtask")}</a>
      )}
      {hiddenSubtasks > 0 && (
        <p class="muted">It has {counted(hiddenSubtasks, "open subtask")} outside your projects.</p>
      )}
    </section>
  );
}

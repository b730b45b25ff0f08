// What the brief view keeps of tasks, records and claims.

import type { PullRequest } from "../../../schema/pulls.ts";
import type { Task, TaskPage } from "../../../schema/tasks.ts";
import type { ClaimResult, ThoughtRecord } from "../../../schema/trail.ts";
import { LIMITS } from "../../../schema/vocabulary.ts";
import { withoutEmpty } from "../../operation/brief.ts";
import { utf8 } from "../../proof/hash.ts";

/** Titles are cut at the first of these lengths that keeps a page's rows to about 200 bytes each. */
const TITLE_LENGTHS = [80, 60, 45, 30];
const ROW_BYTES = 195;
const BRIEF_REVIEWS = 5;

function someSubtasks({ subtasks }: Task): Task["subtasks"] | undefined {
  return subtasks.total > 0 ? subtasks : undefined;
}

/** One line of a list. */
export function briefRow(task: Task, titleLength = Math.max(...TITLE_LENGTHS)): object {
  const { id, status, priority, project_id, parent_id, assignee, claim, waiting, deleted_at } = task;
  const characters = [...task.title];
  const title = characters.length > titleLength ? `${characters.slice(0, titleLength).join("")}…` : task.title;
  return withoutEmpty({
    ...{ id, title, status, priority, project_id, parent_id, assignee, deleted_at },
    claim: claim && { actor: claim.actor, ...(claim.lapsed && { lapsed: true }) },
    waiting: waiting && { for: waiting.for },
    subtasks: someSubtasks(task),
  });
}

export function briefPage({ tasks, ...rest }: TaskPage): object {
  const budget = Math.max(tasks.length, LIMITS.defaultPageItems) * ROW_BYTES;
  const rows = (titleLength: number): object[] => tasks.map((task) => briefRow(task, titleLength));
  const fitting = TITLE_LENGTHS.find((length) => utf8(JSON.stringify(rows(length))).length <= budget);
  return { tasks: rows(fitting ?? Math.min(...TITLE_LENGTHS)), ...withoutEmpty(rest) };
}

/** Of the reviews, only the latest that a member gave with a verdict. */
function briefPull({ repository, number, state, url, head, merge_commit, reviews }: PullRequest): object {
  const verdicts = reviews
    .filter(({ member, state }) => member && (state === "approved" || state === "changes_requested"))
    .slice(-BRIEF_REVIEWS)
    .map(({ state, reviewer, url }) => withoutEmpty({ state, reviewer, url }));
  return withoutEmpty({ repository, number, state, url, head, merge_commit, reviews: verdicts });
}

/** The whole task, with all its text. */
export function briefTask(task: Task): object {
  const { ci } = task;
  const checks = ci?.checks.map(({ name, status, conclusion, url }) => withoutEmpty({ name, status, conclusion, url }));
  const pull_requests = task.pull_requests.map(briefPull);
  return withoutEmpty({
    ...task,
    ci: ci && withoutEmpty({ ...ci, checks }),
    pull_requests,
    subtasks: someSubtasks(task),
  });
}

/** The answer to a write: where the task now stands, and nothing that the caller just sent. */
export function briefOutcome(task: Task): object {
  const { id, status, revision, gates, commit, claim, waiting, question, deleted_at, ci, commit_shared_with } = task;
  return withoutEmpty({
    ...{ id, status, revision, gates, commit, commit_shared_with, waiting, deleted_at },
    claim: claim && { expires_at: claim.expires_at, ...(claim.lapsed && { lapsed: true }) },
    question: question && { since: question.since },
    ci: ci && { status: ci.status },
    subtasks: someSubtasks(task),
  });
}

export function briefReceipt({ id, task_id, type, hash, log_index, timestamp }: ThoughtRecord): object {
  return { id, task_id, type, hash, log_index, timestamp };
}

/** Redacted content stays null, since leaving it out would hide the redaction. */
export function briefRecord({ prev_hash: _link, hash: _hash, agent_id, content, ...record }: ThoughtRecord): object {
  return { ...withoutEmpty({ ...record, agent_id: agent_id === record.actor ? null : agent_id }), content };
}

export function briefClaim({ task, claim, recent_thoughts = [], context, renewed, ...rest }: ClaimResult): object {
  if (!task) return { task, ...rest };
  if (renewed) return { task: briefOutcome(task), claim, renewed };
  const shortContext =
    context &&
    withoutEmpty({ ...context, decisions: context.decisions.map(briefRecord), omitted: context.omitted || null });
  return withoutEmpty({
    task: briefTask(task),
    claim,
    recent_thoughts: recent_thoughts.map(briefRecord),
    context: Object.keys(shortContext ?? {}).length > 0 ? shortContext : null,
    ...rest,
  });
}

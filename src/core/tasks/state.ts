import type { Prose, TaskEntry, TaskFields } from "../../schema/entries.ts";
import type { TaskRow } from "../../schema/tables.ts";
import { REDACTED, STATES, type State } from "../../schema/vocabulary.ts";

export const TASK_FIELDS = [
  "project_id",
  "status",
  "priority",
  "assignee",
  "depends_on",
  "gates",
  "commit",
] as const satisfies (keyof TaskFields)[];

const UNCLAIMED = { claim_id: null, claim_actor: null, claim_agent_id: null, claim_expires_at: null };

export function isFinal(status: State): boolean {
  return status === "DONE" || status === "CANCELLED";
}

export function isRework(from: State, to: State): boolean {
  return from === "VERIFY" && STATES.indexOf(to) < STATES.indexOf(from);
}

type Written = Extract<TaskEntry, { kind: "task.created" | "task.updated" }>;

function writeFields(task: TaskRow, entry: Written, prose: Prose): TaskRow {
  const next = { ...task };
  for (const field of TASK_FIELDS) if (entry[field] !== undefined) Object.assign(next, { [field]: entry[field] });
  for (const field of entry.prose ?? []) {
    next[field] = prose[field] ?? REDACTED;
    next[`${field}_seq`] = entry.task_seq;
  }
  return next;
}

function update(task: TaskRow, entry: Extract<Written, { kind: "task.updated" }>, prose: Prose): TaskRow {
  const next = writeFields(task, entry, prose);
  if (entry.description === null) Object.assign(next, { description: null, description_seq: null });
  const reworked = isRework(task.status, next.status);
  if (reworked) next.rework_seq = entry.task_seq;
  if (reworked || entry.commit !== undefined || entry.prose || entry.description === null) next.approvals = [];
  return isFinal(next.status) ? { ...next, ...UNCLAIMED } : next;
}

/** The row before its first entry. */
export function blankTask(id: string): TaskRow {
  return {
    id,
    project_id: null,
    title: "",
    description: null,
    status: "INIT",
    priority: null,
    assignee: null,
    depends_on: [],
    gates: [],
    commit: null,
    approvals: [],
    ...UNCLAIMED,
    created_at: "",
    updated_at: "",
    deleted_at: null,
    task_seq: -1,
    title_seq: -1,
    description_seq: null,
    rework_seq: null,
  };
}

/**
 * What an entry does to a task's row. Writers compute each row with this and verification replays it,
 * so for stored entries its results must never change.
 */
export function applyEntry(before: TaskRow, entry: TaskEntry, prose: Prose = {}): TaskRow {
  const { at, actor, task_seq } = entry;
  const task = { ...before, task_seq, updated_at: at };
  switch (entry.kind) {
    case "task.created":
      return writeFields({ ...task, created_at: at }, entry, prose);
    case "task.updated":
      return update(task, entry, prose);
    case "task.deleted":
      return { ...task, ...UNCLAIMED, deleted_at: at };
    case "task.claimed": {
      const { claim_id, agent_id, expires_at } = entry;
      return { ...task, claim_id, claim_actor: actor, claim_agent_id: agent_id, claim_expires_at: expires_at };
    }
    case "task.released":
      return { ...task, ...UNCLAIMED };
    case "task.approved": {
      const others = task.approvals.filter((approval) => approval.actor !== actor);
      return { ...task, approvals: [...others, { actor, commit: entry.commit, at, task_seq }] };
    }
    case "redaction":
      if (task.title_seq === entry.target_seq) task.title = REDACTED;
      if (task.description_seq === entry.target_seq) task.description = REDACTED;
      return task;
    default:
      return task;
  }
}

// How tasks and entries read in a terminal. printLines escapes whatever could control it.

import stringWidth from "string-width";
import type { Task } from "../../schema/tasks.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { describeUpdate, type HistoryEntry } from "../history.ts";
import { printable } from "../output.ts";

/** Every line of prose is set in, so that it cannot pass for a line of the command's own. */
export function quoted(text: string): string[] {
  return text.split(/\r?\n/).map((line) => `    ${line.replaceAll("\t", "    ")}`.trimEnd());
}

const widthOf = (cell: string): number => stringWidth(printable(cell));
const padded = (cell: string, width: number): string => cell + " ".repeat(width - widthOf(cell));

/** The last column is not padded, so it may hold any text. A column with nothing in it is left out. */
export function table(header: string[], rows: string[][]): string[] {
  const columns = [...header.keys()].filter((column) => rows.some((row) => row[column]));
  const all = [header, ...rows].map((row) => columns.map((column) => row[column] ?? ""));
  const widths = columns.map((_, column) => all.reduce((most, row) => Math.max(most, widthOf(row[column] ?? "")), 0));
  return all.map((row) =>
    row.map((cell, column) => (column === row.length - 1 ? cell : padded(cell, widths[column] ?? 0))).join("  "),
  );
}

export const shortTime = (at: string): string => `${at.slice(0, 19)}Z`;

export function describeTask(task: Task): string[] {
  const { claim, waiting, question, ci, subtasks } = task;
  const unpassed = ci?.checks.filter(({ status }) => status === "failure" || status === "pending") ?? [];
  const checks = [
    ...unpassed.map(({ name, status }) => `${name}: ${status}`),
    ...(ci?.missing_checks ?? []).map((name) => `${name}: required`),
  ];
  const facts = Object.entries({
    Status: `${task.status}, revision ${task.revision}`,
    Project: task.project_id,
    Priority: task.priority,
    Assignee: task.assignee,
    Labels: task.labels.join(", "),
    Parent: task.parent_id,
    Subtasks: subtasks.total > 0 && `${subtasks.open} open of ${subtasks.total}`,
    "Depends on": task.depends_on.join(", "),
    Claim: claim && `${claim.actor}, ${claim.lapsed ? "lapsed at" : "until"} ${shortTime(claim.expires_at)}`,
    Waiting: waiting && `for ${waiting.for}${waiting.until ? `, until ${shortTime(waiting.until)}` : ""}`,
    Question: question && `from ${question.actor}, open since ${shortTime(question.since)}`,
    Gates: task.gates.join(", "),
    Commit: task.commit,
    CI: ci && `${ci.status}${checks.length > 0 ? ` (${checks.join(", ")})` : ""}`,
    Approvals: task.approvals.map(({ actor }) => actor).join(", "),
  }).flatMap(([name, value]) => (value ? [`${`${name}:`.padEnd(12)}${value}`] : []));
  return [`${task.id}  ${task.title}`, ...facts, ...(task.description ? ["", ...quoted(task.description)] : [])];
}

/** The record's id is shown only where another entry names it, or it names another. */
function describeThought({ id, type, supersedes, superseded_by }: Extract<HistoryEntry, { kind: "thought" }>): string {
  return [
    `recorded ${type === "analysis" ? "an" : "a"} ${type}`,
    ...(supersedes || superseded_by ? [`as ${id}`] : []),
    ...(supersedes ? [`(replaces ${supersedes})`] : []),
    ...(superseded_by ? [`(superseded by ${superseded_by})`] : []),
  ].join(" ");
}

function summarise(entry: HistoryEntry): string {
  switch (entry.kind) {
    case "thought":
      return describeThought(entry);
    case "task.created":
      return `created it at ${entry.status}`;
    case "task.updated":
      return describeUpdate(entry, (name) => `changed the ${name}`);
    case "task.claimed":
      return `${entry.renewed ? "renewed the claim" : "claimed it"} until ${shortTime(entry.expires_at)}`;
    case "task.commented":
      return entry.question ? "asked" : entry.answers ? "answered" : "commented";
    case "task.approved":
      return `approved ${entry.commit ? `commit ${entry.commit.slice(0, 12)}` : "it"}`;
    case "task.reworked":
      return `sent it back to ${entry.status}`;
    case "task.released":
    case "task.reopened":
    case "task.deleted":
      return `${entry.kind.slice("task.".length)} it`;
    case "redaction":
      return `redacted the text of #${entry.index}`;
    case "ci":
      return `reported ${entry.name} as ${entry.status} on ${entry.commit.slice(0, 12)}`;
    default:
      return [entry.kind, Reflect.get(entry, "name") ?? Reflect.get(entry, "session_id")].join(" ").trim();
  }
}

function proseOf({ kind, content, detail }: HistoryEntry): string[] {
  if (content === null || detail === null) return [REDACTED];
  // A new task's description is shown with the task.
  const texts = kind === "task.created" ? [detail?.title] : Object.values({ ...detail, salt: undefined });
  return [content, ...texts].filter((text) => typeof text === "string");
}

export function describeEntry(entry: HistoryEntry, { withTask = false } = {}): string[] {
  const { log_index, at, task_id, actor } = entry;
  const remark = "forced" in entry ? " (forced)" : "";
  const head = [`#${log_index}`, shortTime(at), withTask && task_id, `${actor} ${summarise(entry)}${remark}`];
  return [head.filter(Boolean).join("  "), ...proseOf(entry).flatMap(quoted)];
}

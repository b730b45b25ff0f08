// How tasks and entries read in a terminal. printLines escapes whatever could control it.

import stringWidth from "string-width";
import { counted } from "../../core/model/counted.ts";
import { commitUrl } from "../../core/model/pulls/commit-url.ts";
import { describeTranscript, summariseEach } from "../../core/model/transcript.ts";
import { describeUsage } from "../../core/model/usage.ts";
import type { Task } from "../../schema/tasks.ts";
import { type HistoryEntry, plainText, proseOf, sentenceOf, shortTime } from "../common/history.ts";
import { printable } from "../common/output.ts";
import { describePull, describeSharing } from "../common/pulls.ts";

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

/** A line for each fact that has a value. A list takes a line for each item. */
export function factLines(facts: Record<string, string | string[] | number | false | null | undefined>): string[] {
  return Object.entries(facts).flatMap(([name, value]) =>
    [value || []].flat().map((line, position) => `${(position === 0 ? `${name}:` : "").padEnd(12)}${line}`),
  );
}

export function describeTask(task: Task): string[] {
  const { claim, waiting, question, ci, subtasks, commit, pull_requests = [], commit_shared_with } = task;
  const unpassed = ci?.checks.filter(({ status }) => status === "failure" || status === "pending") ?? [];
  const checks = [
    ...unpassed.map(({ name, status }) => `${name}: ${status}`),
    ...(ci?.missing_checks ?? []).map((name) => `${name}: required`),
  ];
  const facts = factLines({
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
    Attempts: task.attempts,
    Gates: task.gates.join(", "),
    Commit: commit && [commit, commitUrl({ commit, pull_requests, ci }) ?? []].flat(),
    Warning: commit_shared_with && describeSharing(commit_shared_with),
    Pull: pull_requests.flatMap((pull) => describePull(pull, commit)),
    CI: ci && `${ci.status}${checks.length > 0 ? ` (${checks.join(", ")})` : ""}`,
    Used: task.usage && describeUsage(task.usage),
    Approvals: task.approvals.map(({ actor }) => actor).join(", "),
  });
  return [`${task.id}  ${task.title}`, ...facts, ...(task.description ? ["", ...quoted(task.description)] : [])];
}

/** A record's id is shown only where another entry names it, or it names another. */
function replacements({ superseded_by, ...entry }: HistoryEntry): string[] {
  if (entry.kind !== "thought" || !(entry.supersedes || superseded_by)) return [];
  return [
    `as ${entry.id}`,
    ...(entry.supersedes ? [`(replaces ${entry.supersedes})`] : []),
    ...(superseded_by ? [`(superseded by ${superseded_by})`] : []),
  ];
}

export function entryLines(entry: HistoryEntry, { withTask = false } = {}): string[] {
  const { log_index, at, task_id, actor, actor_owner } = entry;
  const head = [
    `#${log_index}`,
    shortTime(at),
    withTask && task_id,
    [actor_owner ? `${actor} (for ${actor_owner})` : actor, sentenceOf(entry), ...replacements(entry)].join(" "),
  ];
  return [head.filter(Boolean).join("  "), ...proseOf(entry).flatMap(quoted)];
}

/** A task's entries, with each transcript as one item in the place of its first part. */
export function historyItems(history: HistoryEntry[]): { entry: HistoryEntry; lines: string[] }[] {
  const transcripts = summariseEach(history.filter((entry) => entry.kind === "transcript"));
  return history.flatMap((entry) => {
    if (entry.kind !== "transcript") return { entry, lines: entryLines(entry) };
    const begun = transcripts.find(({ log_index }) => log_index === entry.log_index);
    if (!begun) return [];
    const missing = begun.missing_parts ? `; ${counted(begun.missing_parts.length, "part")} missing` : "";
    const sentence = `${entry.actor} ${plainText(describeTranscript(begun))}${missing}`;
    return { entry, lines: [`#${entry.log_index}  ${shortTime(entry.at)}  ${sentence}`] };
  });
}

// What an auditor should look at first.

import { groupBy } from "../../core/model/group-by.ts";
import { fold } from "../../core/model/registry.ts";
import { isWellFormed } from "../../core/model/replay.ts";
import type { TaskRow } from "../../schema/tables.ts";
import type { Gate } from "../../schema/vocabulary.ts";
import { entriesOf } from "../audit/proven-lines.ts";
import type { ExaminedProof, TaskSummary } from "../audit/task-summary.ts";

/** In the order of the page. */
export const EXCEPTIONS = {
  gate_removed: "DONE with a gate removed",
  forced_claim: "A forced claim",
  owner_approval: "An approval by the agent's owner",
  shared_commit: "A shared commit",
  no_transcript: "No transcript",
  redaction: "A redaction",
  too_large: "Too large to prove",
  rules: "A rule broken, or not judged",
} as const;

export interface Exception {
  task_id: string;
  kind: keyof typeof EXCEPTIONS;
  detail: string;
}

function removedGates({ lines, task }: ExaminedProof): string[] {
  if (task.status !== "DONE") return [];
  const removals = new Map<Gate, string>();
  let before: TaskRow | undefined;
  for (const { entry, location } of lines) {
    if (entry.task_id === undefined || !isWellFormed(entry)) continue;
    const after: TaskRow | undefined = fold(before, entry, location);
    for (const gate of before?.gates ?? []) {
      if (!after?.gates.includes(gate))
        removals.set(gate, `${entry.actor} removed the gate ${gate} (#${location.index}).`);
    }
    before = after;
  }
  return [...removals].flatMap(([gate, removal]) => (task.gates.includes(gate) ? [] : removal));
}

function overriddenClaims({ lines }: ExaminedProof): string[] {
  return lines
    .filter(({ entry }) => entry.forced === true)
    .map(({ entry, location }) => `${entry.actor} overrode a claim, with ${entry.kind} (#${location.index}).`);
}

function approvalsByOwners({ approvals, contributors }: TaskSummary): string[] {
  return approvals.flatMap(({ actor, log_index }) => {
    const owned = contributors.filter(({ owner }) => owner === actor).map((agent) => agent.actor);
    return owned.length > 0 ? `${actor} approved (#${log_index}), and owns ${owned.join(", ")}.` : [];
  });
}

/** All but a shared commit, which takes the other tasks to see. */
export function exceptionsOf(examined: ExaminedProof): Exception[] {
  const { summary, lines, task } = examined;
  const { broken_rules = [], not_judged_count } = summary.proof;
  const wasWorkedOn = task.status === "DONE" || task.started_at !== null;
  const found: [Exception["kind"], string[]][] = [
    ["gate_removed", removedGates(examined)],
    ["forced_claim", overriddenClaims(examined)],
    ["owner_approval", approvalsByOwners(summary)],
    [
      "no_transcript",
      wasWorkedOn && entriesOf(lines, "transcript").length === 0 ? ["Nothing records how the work was done."] : [],
    ],
    [
      "redaction",
      lines
        .filter(({ entry }) => entry.kind === "redaction")
        .map(({ entry, location }) => `${entry.actor} redacted entry #${entry.index} (#${location.index}).`),
    ],
    ["rules", broken_rules.map(({ index, message }) => `Entry #${index} broke a rule. ${message}`)],
    ["rules", not_judged_count ? [`It takes a newer cairn to judge ${not_judged_count} of its entries.`] : []],
  ];
  return found.flatMap(([kind, details]) => details.map((detail) => ({ task_id: task.id, kind, detail })));
}

/** An entry marks only the later task to name a commit, so the report's tasks are compared too. */
export function sharedCommits(tasks: Pick<TaskSummary, "id" | "commit" | "shared_commit">[]): Exception[] {
  const naming = tasks.filter(({ commit }) => commit !== null);
  return groupBy(naming, ({ commit }) => String(commit)).flatMap((group) =>
    group.flatMap(({ id, commit, shared_commit }): Exception[] => {
      if (group.length === 1 && !shared_commit) return [];
      const others = group.length > 1 ? `${group.length} tasks of this report name` : "Another task had already named";
      return [{ task_id: id, kind: "shared_commit", detail: `${others} the commit ${commit}.` }];
    }),
  );
}

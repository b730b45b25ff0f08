// What a report says, from proofs that were checked. Making a report and verifying one both come through here.

import { counted } from "../../core/model/counted.ts";
import type { Trust } from "../../core/proof/checkpoint.ts";
import type { TaskRow } from "../../schema/tables.ts";
import { adviseOnRules, verdictOf } from "../audit/inspection.ts";
import { type Step, tellStory } from "../audit/task-story.ts";
import { examineProof, type TaskSummary } from "../audit/task-summary.ts";
import { type JsonOption, printResult } from "../common/output.ts";
import { EXCEPTIONS, type Exception, exceptionsOf, sharedCommits } from "./exceptions.ts";
import { describeCompleteness, describePeriod, type Manifest } from "./folder.ts";

export interface ReportedTask
  extends TaskSummary,
    Pick<TaskRow, "gates" | "created_at" | "started_at" | "finished_at" | "usage"> {
  story: Step[];
  exceptions: Exception[];
}

export interface Contents {
  manifest: Manifest;
  /** In the order in which they finished. */
  tasks: ReportedTask[];
  exceptions: Exception[];
}

/** Throws unless `proof` is a sound proof of the task `id`. */
export async function reportTask(id: string, proof: unknown, trust: Trust): Promise<ReportedTask> {
  const examined = await examineProof(id, proof, trust);
  const { summary, lines, replay, task } = examined;
  const { gates, created_at, started_at, finished_at, usage } = task;
  const story = tellStory(lines, replay, new Set(summary.proof.broken_rules?.map(({ index }) => index)));
  return { ...summary, gates, created_at, started_at, finished_at, usage, story, exceptions: exceptionsOf(examined) };
}

export function contentsOf(manifest: Manifest, unsorted: ReportedTask[]): Contents {
  // Not localeCompare: the order must be the same on the auditor's machine.
  const keyOf = ({ finished_at, id }: ReportedTask): string => `${finished_at} ${id}`;
  const tasks = unsorted.toSorted((left, right) => (keyOf(left) < keyOf(right) ? -1 : 1));
  const detail = "It has no proof, so this report says nothing else of it. Verify an export to check its history.";
  const exceptions = [
    ...tasks.flatMap((task) => task.exceptions),
    ...sharedCommits(tasks),
    ...manifest.too_large.map((task_id): Exception => ({ task_id, kind: "too_large", detail })),
  ];
  return { manifest, tasks, exceptions };
}

export function countTasks(exceptions: Exception[]): number {
  return new Set(exceptions.map(({ task_id }) => task_id)).size;
}

/** Prints the verdict, with `more` after it, and sets the exit code. */
export function printOutcome(options: JsonOption, folder: string, contents: Contents, more: string[]): void {
  const { manifest, tasks, exceptions } = contents;
  const { valid, headline, exitCode } = verdictOf({
    broken_rule_count: tasks.filter(({ proof }) => proof.broken_rule_count).length,
    later_rules_count: tasks.filter(({ proof }) => proof.later_rules_count).length,
  });
  const { project_id, since, until } = manifest;
  const limits = describeCompleteness(manifest);
  const counts = Object.entries(EXCEPTIONS).flatMap(([kind, name]) => {
    const count = countTasks(exceptions.filter((exception) => exception.kind === kind));
    return count > 0 ? `  ${name}: ${counted(count, "task")}` : [];
  });
  const result = { valid, kind: "report", folder, project_id, since, until, task_count: tasks.length, exceptions };
  printResult(options, { ...result, limits, notes: more }, [
    `${headline}: ${counted(tasks.length, "proven task")} of project ${project_id}, finished ${describePeriod(manifest)}.`,
    counts.length > 0 ? "Exceptions:" : "No exceptions.",
    ...counts,
    limits,
    ...more,
    ...adviseOnRules(tasks.map(({ proof }) => proof)),
  ]);
  process.exitCode = exitCode;
}

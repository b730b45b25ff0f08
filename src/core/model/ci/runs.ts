// Reduces the many results that a provider sends about one run to the one that stands.

import type { CheckStatus } from "../../../schema/vocabulary.ts";
import { groupBy } from "../group-by.ts";
import type { PlacedResult } from "./result.ts";

/** How conclusive a result is. A result never replaces one of greater weight. */
export const WEIGHT = { skipped: 0, cancelled: 1, full: 2 } as const;

export function weightOf({ status, conclusion }: PlacedResult): number {
  // A neutral check did run, and found nothing to fail on.
  if (status === "skipped" && conclusion !== "neutral") return WEIGHT.skipped;
  // GitHub's spelling, and GitLab's.
  return conclusion === "cancelled" || conclusion === "canceled" ? WEIGHT.cancelled : WEIGHT.full;
}

export function compareText(left: string, right: string): number {
  return left === right ? 0 : left < right ? -1 : 1;
}

/** Whether the result says what started its run. Those that release 1.0 stored do not. */
export function hasOrigin({ trigger, suite_id }: PlacedResult): boolean {
  return trigger !== undefined || suite_id !== undefined;
}

/** Workflow runs and pipelines can change their name as they go, and have jobs or children. */
function isWholeRun({ event }: PlacedResult): boolean {
  return event === "workflow_run" || event === "pipeline";
}

/** Each commit status has an id of its own, so all those of one context are taken as one run. */
function runIdOf({ event, run_id }: PlacedResult): number {
  return event === "status" ? 0 : run_id;
}

/** What runs must share to have any bearing on each other. */
export function familyOf(result: PlacedResult): string {
  const { source, repository, event, workflow, name } = result;
  return JSON.stringify([source, repository, event, workflow, isWholeRun(result) ? null : name]);
}

/** What the results of one run share. */
function runKeyOf(result: PlacedResult): string {
  return `${familyOf(result)}${runIdOf(result)}`;
}

/** Above zero if `left` is the later. Among results of one name it refines the order of rules 1, which the fold needs. */
function compareResults(left: PlacedResult, right: PlacedResult): number {
  const by = (status: CheckStatus): number => Number(left.status === status) - Number(right.status === status);
  return (
    left.run_id - right.run_id ||
    left.attempt - right.attempt ||
    -by("pending") ||
    compareText(left.provider_time ?? "", right.provider_time ?? "") ||
    by("failure") ||
    -by("success") ||
    compareText(left.name, right.name) ||
    left.index - right.index
  );
}

/** The results of one run that the verdict reads. `ordered` has the latest last. */
function pickResults<Result extends PlacedResult>(
  ordered: Result[],
): { latest: Result; best?: Result; origin?: Result } {
  const finished = ordered.filter(({ status }) => status !== "pending");
  return {
    latest: ordered.at(-1) as Result,
    best: finished.sort((left, right) => weightOf(left) - weightOf(right)).at(-1),
    origin: ordered.findLast(hasOrigin),
  };
}

/** One result for each run. A redelivery can tell what started a run without turning its progress back. */
export function resultPerRun<Result extends PlacedResult>(results: readonly Result[]): Result[] {
  const runs = groupBy(results.toSorted(compareResults), runKeyOf);
  return runs.map((ordered) => {
    const { latest, best = latest, origin } = pickResults(ordered);
    const standing = latest.status === "pending" ? latest : best;
    if (!origin) return standing;
    const { trigger, ref, workflow_name, suite_id } = origin;
    return { ...standing, trigger, ref, workflow_name, suite_id };
  });
}

/** The position of the first result whose run id is at least `runId`. */
function firstFrom(results: readonly PlacedResult[], runId: number): number {
  let [low, high] = [0, results.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (runIdOf(results[middle] as PlacedResult) < runId) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Adds a result, and drops those of its run that no verdict can read again. Rules 1 read the latest of each name.
 * A replaced run stays, since a job or child that arrives later is judged by it.
 * The list is sorted by run id, because scheduled runs can pile up by the thousand on one commit.
 */
export function withResult(results: readonly PlacedResult[], added: PlacedResult): PlacedResult[] {
  const [start, end] = [firstFrom(results, runIdOf(added)), firstFrom(results, runIdOf(added) + 1)];
  const sameId = [...results.slice(start, end), added];
  const family = familyOf(added);
  const run = sameId.filter((result) => familyOf(result) === family).sort(compareResults);
  const { best, origin } = pickResults(run);
  const needed = [best, origin, ...new Map(run.map((result) => [result.name, result])).values()];
  const kept = sameId.filter((result) => needed.includes(result) || !run.includes(result));
  return results.slice(0, start).concat(kept, results.slice(end));
}

// Turns the CI results on one commit into a verdict. The order in which they arrived plays no part.
// docs/reference/formats.md states these rules for other verifiers.
import type { CheckStatus } from "../../../schema/vocabulary.ts";
import { groupBy } from "../group-by.ts";
import type { PlacedResult } from "./result.ts";
import { compareText, familyOf, hasOrigin, resultPerRun, WEIGHT, weightOf } from "./runs.ts";

export interface Verdict<Result = PlacedResult> {
  status: "pending" | "success" | "failure";
  /** The result that counts for each check, under the check's name and sorted by it. */
  counted: Result[];
  missing_checks: string[];
}

interface Run<Result extends PlacedResult = PlacedResult> {
  result: Result;
  weight: number;
  /** What started it, if that is known. Runs with different origins are different checks. */
  origin?: string;
  /** The workflow run of a job, or the pipeline that started a child. */
  parent?: Run;
  /** Every run of its family, newest first. */
  family: Run[];
}

/** Whether the name only describes this run. Elsewhere it tells apart the things that one workflow or project runs. */
function hasFreeName({ event, workflow, trigger }: PlacedResult): boolean {
  if (event === "pipeline") return trigger === "push" || trigger === "merge_request_event";
  return event === "workflow_run" && workflow !== null && trigger !== undefined && trigger !== "dynamic";
}

/** A check run whose suite may be that of a workflow run. */
function isJob({ event, suite_id }: PlacedResult): boolean {
  return event === "check_run" && suite_id !== undefined;
}

function isSameWork({ result: left }: Run, { result: right }: Run): boolean {
  if (left.name === right.name || (hasFreeName(left) && hasFreeName(right))) return true;
  // One run shows that a workflow is not dynamic, which then holds for its runs of unknown trigger too.
  const vouchesFor = (known: PlacedResult, other: PlacedResult): boolean => hasFreeName(known) && !hasOrigin(other);
  return left.event === "workflow_run" && (vouchesFor(left, right) || vouchesFor(right, left));
}

/** An unknown origin matches any. Otherwise no new run could ever replace an old red one. */
function isSameCheck(left: Run, right: Run): boolean {
  const isSameOrigin = left.origin === undefined || right.origin === undefined || left.origin === right.origin;
  return isSameOrigin && isSameWork(left, right);
}

function originOf(result: PlacedResult): string | undefined {
  if (!hasOrigin(result)) return undefined;
  const { workflow, trigger, ref, name, suite_id } = result;
  return JSON.stringify(trigger === undefined ? [suite_id] : [workflow, trigger, ref, hasFreeName(result) || name]);
}

function toRuns<Result extends PlacedResult>(results: readonly Result[]): Run<Result>[] {
  const newestFirst = resultPerRun(results).sort(
    (left, right) => right.run_id - left.run_id || compareText(right.workflow ?? "", left.workflow ?? ""),
  );
  const runs = newestFirst.map(
    (result): Run<Result> => ({ result, weight: weightOf(result), origin: originOf(result), family: [] }),
  );
  for (const family of groupBy(runs, ({ result }) => familyOf(result))) for (const run of family) run.family = family;

  const keyOf = ({ repository }: PlacedResult, event: string, id?: number): string =>
    JSON.stringify([repository, event, id]);
  const parents = new Map(
    runs.map((run) => {
      const { event, run_id, suite_id } = run.result;
      return [keyOf(run.result, event, event === "workflow_run" ? suite_id : run_id), run];
    }),
  );
  for (const run of runs) {
    const { run_id, suite_id, parent_run_id } = run.result;
    if (isJob(run.result)) {
      run.parent = parents.get(keyOf(run.result, "workflow_run", suite_id));
      // A check run's payload names no trigger, so it takes that of its workflow run.
      run.origin = run.parent?.origin ?? run.origin;
    } else if (parent_run_id !== undefined && parent_run_id < run_id) {
      run.parent = parents.get(keyOf(run.result, "pipeline", parent_run_id));
    }
  }
  return runs;
}

function isReplaced(run: Run): boolean {
  return run.family.some(
    (other) => other.result.run_id > run.result.run_id && other.weight >= run.weight && isSameCheck(run, other),
  );
}

/** A cancelled or skipped run gives way to any run of the same work that has more weight, whatever started that one. */
function isOutweighed(run: Run): boolean {
  return run.weight < WEIGHT.full && run.family.some((other) => other.weight > run.weight && isSameWork(run, other));
}

/** A child pipeline stops counting once a newer pipeline has run in its parent's place, since nothing would rerun it. */
function isOrphan({ result, parent }: Run, runs: Run[]): boolean {
  if (result.parent_run_id === undefined) return false;
  if (parent) return isReplaced({ ...parent, weight: WEIGHT.full }) || isOrphan(parent, runs);
  return runs.some(
    ({ result: other, weight }) =>
      other.run_id > result.run_id &&
      weight === WEIGHT.full &&
      other.event === "pipeline" &&
      other.workflow === null &&
      other.repository === result.repository &&
      (other.ref === undefined || result.ref === undefined || other.ref === result.ref),
  );
}

function counts(run: Run, runs: Run[]): boolean {
  if (isReplaced(run) || isOutweighed(run) || isOrphan(run, runs)) return false;
  // A job or child that was cancelled along with its parent goes when the parent does.
  return run.weight === WEIGHT.full || run.parent === undefined || counts(run.parent, runs);
}

function checkName(result: PlacedResult): string {
  return (hasFreeName(result) && result.workflow_name) || result.name;
}

export function judgeResults<Result extends PlacedResult>(
  results: readonly Result[],
  required: string[],
): Verdict<Result> {
  const runs = toRuns(results);
  const standing = runs.filter((run) => counts(run, runs)).map(({ result }) => result);
  const passed = standing
    .filter(({ status }) => status === "success")
    .flatMap(({ name, workflow_name }) => [name, workflow_name ?? name]);
  const counted = standing
    .map((result) => ({ ...result, name: checkName(result) }))
    .sort((left, right) => compareText(left.name, right.name) || left.index - right.index);
  const missing_checks = required.filter((name) => !passed.includes(name));
  const any = (wanted: CheckStatus): boolean => counted.some(({ status }) => status === wanted);
  const isWaiting = any("pending") || passed.length === 0 || missing_checks.length > 0;
  return { status: any("failure") ? "failure" : isWaiting ? "pending" : "success", counted, missing_checks };
}

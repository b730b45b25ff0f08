// The CI verdict by which release 1.0 let a DONE through. Verifiers replay those with it, so it must never change.
// It shares no code with verdict.ts for that reason.
import type { CheckStatus } from "../../../schema/vocabulary.ts";
import type { PlacedResult } from "./result.ts";
import type { Verdict } from "./verdict.ts";

function checkOf({ source, repository, event, workflow, name }: PlacedResult): string {
  return JSON.stringify([source, repository, event, workflow, name]);
}

function compareText(left: string, right: string): number {
  return left === right ? 0 : left < right ? -1 : 1;
}

/** Above zero if `left` is the later. Arrival decides only between results that count the same. */
function compareResults(left: PlacedResult, right: PlacedResult): number {
  const by = (status: CheckStatus): number => Number(left.status === status) - Number(right.status === status);
  return (
    left.run_id - right.run_id ||
    left.attempt - right.attempt ||
    -by("pending") ||
    compareText(left.provider_time ?? "", right.provider_time ?? "") ||
    by("failure") ||
    -by("success") ||
    left.index - right.index
  );
}

/** A child pipeline stops counting once a newer run has replaced its parent, since nothing would ever rerun it. */
function withoutOrphans<Result extends PlacedResult>(latest: Result[]): Result[] {
  const isOrphan = ({ source, repository, run_id, parent_run_id }: PlacedResult): boolean => {
    if (parent_run_id === undefined) return false;
    const kin = latest.filter((other) => other.source === source && other.repository === repository);
    const parent = kin.find((other) => other.run_id === parent_run_id && other.run_id < run_id);
    return parent ? isOrphan(parent) : kin.some((other) => other.workflow === null && other.run_id > run_id);
  };
  return latest.filter((result) => !isOrphan(result));
}

export function judgeResultsByRules1<Result extends PlacedResult>(
  results: readonly Result[],
  required: string[],
): Verdict<Result> {
  const latest = new Map(results.toSorted(compareResults).map((result) => [checkOf(result), result]));
  const counted = withoutOrphans(
    [...latest.values()].sort((left, right) => compareText(left.name, right.name) || left.index - right.index),
  );
  const passed = counted.filter(({ status }) => status === "success").map(({ name }) => name);
  const missing_checks = required.filter((name) => !passed.includes(name));
  const any = (wanted: CheckStatus): boolean => counted.some(({ status }) => status === wanted);
  const isWaiting = any("pending") || passed.length === 0 || missing_checks.length > 0;
  return { status: any("failure") ? "failure" : isWaiting ? "pending" : "success", counted, missing_checks };
}

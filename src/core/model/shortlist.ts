// Reruns pile up on a commit, and few of them still bear on its verdict. A shortlist is those few, with what must stay
// true for the others not to matter. The verdict on a shortlist that holds is the verdict on every result.
//
// Say runs 1 to 9 of one workflow have finished. Run 9 is kept, and the rest are left out on the ground that "this check
// has a full run after 8". Run 10 leaves that true. A late result for run 3, or for a job of run 3, may not. The
// shortlist then no longer holds, and its reader goes back to every result. When in doubt, it does not hold.
import { familyOf, groupBy, hasOrigin, runKeyOf, WEIGHT, withResult } from "./ci-runs.ts";
import type { PlacedResult } from "./kinds/ci.ts";
import type { Run } from "./verdict.ts";
import { hasFreeName, isJob, toRuns } from "./verdict.ts";

/** Runs were left out because a run of this check came after `runId`, with at least this weight. */
interface Ground {
  family: string;
  check: string;
  weight: number;
  runId: number;
}

/** What is remembered of the runs that were left out. */
export interface LeftOut {
  grounds: Ground[];
  /** By source: the highest id by which one of them could be a parent, and the highest that one named as its parent. */
  parentIds: Record<string, number>;
  namedIds: Record<string, number>;
}

export const NOTHING_LEFT_OUT: LeftOut = { grounds: [], parentIds: {}, namedIds: {} };

function idAsParent({ event, suite_id, run_id }: PlacedResult): number | undefined {
  if (event === "pipeline") return run_id;
  return event === "workflow_run" ? suite_id : undefined;
}

function idOfParent(result: PlacedResult): number | undefined {
  return isJob(result) ? result.suite_id : result.parent_run_id;
}

/**
 * Each run, newest first, with a key for its check. The key is stricter than the verdict's "same check": it holds all
 * that the verdict compares, so a later run with that key and no less weight does to other runs all that this one did.
 */
function toChecks(results: readonly PlacedResult[]): Map<Run, string> {
  const runs = toRuns(results);
  const withFixedNames = new Set(runs.filter(({ result }) => !hasFreeName(result)).map(({ family }) => family));
  return new Map(
    runs.map((run) => {
      const { result, origin, family } = run;
      const name = withFixedNames.has(family) ? result.name : null;
      return [
        run,
        JSON.stringify([familyOf(result), origin, name, hasFreeName(result), hasOrigin(result), result.ref]),
      ];
    }),
  );
}

function isMet({ check, weight, runId }: Ground, [run, own]: [Run, string]): boolean {
  return own === check && run.weight >= weight && run.result.run_id > runId;
}

/** The runs that will not count whatever becomes of the pending ones, each with its ground. */
function findSpare(checks: Map<Run, string>): Map<Run, Ground> {
  const finished = [...checks].filter(([run]) => run.result.status !== "pending");
  const replaced = (run: Run, weight: number): Ground | undefined => {
    const ground = { family: familyOf(run.result), check: checks.get(run) as string, weight, runId: run.result.run_id };
    return finished.some((other) => isMet(ground, other)) ? ground : undefined;
  };
  // A child pipeline is a family of its own, so it goes only with its parent.
  const orphaned = ({ result, parent }: Run): Ground | undefined =>
    parent && result.event === "pipeline" && result.workflow === String(result.run_id)
      ? (replaced(parent, WEIGHT.full) ?? orphaned(parent))
      : undefined;
  const spare = new Map<Run, Ground>();
  for (const run of checks.keys()) {
    const ground = replaced(run, run.weight) ?? orphaned(run);
    if (ground) spare.set(run, ground);
  }
  return spare;
}

function raised(ids: Record<string, number>, runs: Run[], idOf: typeof idAsParent): Record<string, number> {
  const highest = { ...ids };
  for (const { result } of runs) highest[result.source] = Math.max(highest[result.source] ?? -1, idOf(result) ?? -1);
  return highest;
}

/** `results` are in ledger order, and so are those that are kept. The last one always is, to mark how far they go. */
export function shortlist<Result extends PlacedResult>(
  results: readonly Result[],
  earlier: LeftOut,
): { kept: Result[]; leftOut: LeftOut } {
  const last = results.at(-1) as Result;
  const needed = new Set([...results.reduce<PlacedResult[]>(withResult, []), last]);
  const checks = toChecks([...needed]);
  const runs = [...checks.keys()];
  const spare = findSpare(checks);

  const possibleParents = runs.filter(({ result }) => idAsParent(result) !== undefined);
  const sharingAnId = groupBy(possibleParents, ({ result }) => `${result.source} ${idAsParent(result)}`)
    .filter((group) => group.length > 1)
    .flat();
  // A job or child is judged by its parent, so ancestors stay too. So do rivals for one id, since any could be that parent.
  const staying = runs.filter((run) => !spare.has(run) || runKeyOf(run.result) === runKeyOf(last));
  for (const run of [...staying, ...sharingAnId]) {
    for (let ancestor: Run | undefined = run; ancestor; ancestor = ancestor.parent) spare.delete(ancestor);
  }

  const dropped = [...spare.keys()];
  const droppedKeys = new Set(dropped.map(({ result }) => runKeyOf(result)));
  // For each check and weight, the ground with the highest id implies the others.
  const grounds = [...earlier.grounds, ...spare.values()].sort((left, right) => left.runId - right.runId);
  return {
    kept: results.filter((result) => needed.has(result) && !droppedKeys.has(runKeyOf(result))),
    leftOut: {
      grounds: [...new Map(grounds.map((ground) => [`${ground.weight}${ground.check}`, ground])).values()],
      parentIds: raised(earlier.parentIds, dropped, idAsParent),
      namedIds: raised(earlier.namedIds, dropped, idOfParent),
    },
  };
}

/** Whether a run that was left out may be a job or child of this run, or share its id as a parent. */
function mayHaveKinLeftOut(result: PlacedResult, { parentIds, namedIds }: LeftOut): boolean {
  return [parentIds, namedIds].some((ids) => isAtMost(ids, result, idAsParent(result)));
}

function isAtMost(highest: Record<string, number>, { source }: PlacedResult, id: number | undefined): boolean {
  return id !== undefined && id <= (highest[source] ?? -1);
}

function mayBeLeftOut(result: PlacedResult, { grounds }: LeftOut): boolean {
  const family = familyOf(result);
  return grounds.some((ground) => ground.family === family && result.run_id <= ground.runId);
}

/** False if `added` may bear on a run that was left out: by belonging to it, being its kin, or undoing its ground. */
export function stillHolds(kept: readonly PlacedResult[], added: readonly PlacedResult[], leftOut: LeftOut): boolean {
  const before = new Map([...toChecks(kept)].map(([{ result }, check]) => [runKeyOf(result), { result, check }]));
  const now = [...toChecks([...kept, ...added])];
  // A kept run's parent is kept too, so a job beside a kept one has no parent among those left out. An app that is no
  // workflow reports in one such suite for ever.
  const suiteOf = ({ repository, event, suite_id }: PlacedResult): string => `${event} ${suite_id} ${repository}`;
  const keptSuites = new Set([...before.values()].map(({ result }) => suiteOf(result)));
  const mayMissItsParent = ({ result, parent }: Run): boolean =>
    !parent &&
    !(isJob(result) && keptSuites.has(suiteOf(result))) &&
    isAtMost(leftOut.parentIds, result, idOfParent(result));

  const mayBear = ([run, check]: [Run, string]): boolean => {
    const { result } = run;
    const known = before.get(runKeyOf(result));
    if (!known) return mayBeLeftOut(result, leftOut) || mayMissItsParent(run) || mayHaveKinLeftOut(result, leftOut);
    const hasNewParent = idOfParent(known.result) !== idOfParent(result);
    if (hasNewParent && mayMissItsParent(run)) return true;
    const hasChanged = hasNewParent || known.check !== check || idAsParent(known.result) !== idAsParent(result);
    return hasChanged && [result, known.result].some((each) => mayHaveKinLeftOut(each, leftOut));
  };
  return !now.some(mayBear) && leftOut.grounds.every((ground) => now.some((run) => isMet(ground, run)));
}

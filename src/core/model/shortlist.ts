// Reruns pile up on a commit, and few of them still bear on its verdict. A shortlist is those few, with what must stay
// true for the others not to matter. The verdict on a shortlist that holds is the verdict on every result.
import { familyOf, groupBy, hasOrigin, runKeyOf, WEIGHT, withResult } from "./ci-runs.ts";
import type { PlacedResult } from "./kinds/ci.ts";
import type { Run } from "./verdict.ts";
import { hasFreeName, toRuns } from "./verdict.ts";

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

function idOfParent({ event, suite_id, parent_run_id }: PlacedResult): number | undefined {
  return event === "check_run" && suite_id !== undefined ? suite_id : parent_run_id;
}

/** Each run, newest first, with its check. The verdict cannot tell runs of one check apart but by id and weight. */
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
  const staying = runs.filter((run) => !spare.has(run) || runKeyOf(run.result) === runKeyOf(last));
  for (const run of [...staying, ...sharingAnId]) {
    for (let ancestor: Run | undefined = run; ancestor; ancestor = ancestor.parent) spare.delete(ancestor);
  }

  const dropped = [...spare.keys()];
  const droppedKeys = new Set(dropped.map(({ result }) => runKeyOf(result)));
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

/** False if `added` may bear on a run that was left out: by belonging to it, being its kin, or undoing its ground. */
export function stillHolds(
  kept: readonly PlacedResult[],
  added: readonly PlacedResult[],
  { grounds, parentIds, namedIds }: LeftOut,
): boolean {
  const before = new Map([...toChecks(kept)].map(([{ result }, check]) => [runKeyOf(result), { result, check }]));
  const now = [...toChecks([...kept, ...added])];
  const isAmong = (ids: Record<string, number>, { source }: PlacedResult, id?: number): boolean =>
    id !== undefined && id <= (ids[source] ?? -1);
  const mayHaveKin = (result: PlacedResult): boolean =>
    [parentIds, namedIds].some((ids) => isAmong(ids, result, idAsParent(result)));

  const isHarmless = ([{ result, parent }, check]: [Run, string]): boolean => {
    const known = before.get(runKeyOf(result));
    const namesNewParent = !known || idOfParent(known.result) !== idOfParent(result);
    if (namesNewParent && !parent && isAmong(parentIds, result, idOfParent(result))) return false;
    if (known) {
      const isUnchanged = known.check === check && !namesNewParent && idAsParent(known.result) === idAsParent(result);
      return isUnchanged || !(mayHaveKin(result) || mayHaveKin(known.result));
    }
    const family = familyOf(result);
    return !mayHaveKin(result) && !grounds.some((ground) => ground.family === family && result.run_id <= ground.runId);
  };
  return now.every(isHarmless) && grounds.every((ground) => now.some((run) => isMet(ground, run)));
}

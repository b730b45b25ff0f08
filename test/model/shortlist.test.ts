import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { NOTHING_LEFT_OUT, shortlist, stillHolds } from "../../src/core/model/shortlist.ts";
import { judgeResults } from "../../src/core/model/verdict.ts";

const STATUSES = {
  queued: "pending",
  success: "success",
  failure: "failure",
  cancelled: "failure",
  skipped: "skipped",
};
const pick = fc.constantFrom;

function toResult({ event, run_id, related, conclusion = "success", trigger = "push", ref = "main", ...said }, index) {
  const isChild = event === "pipeline" && related !== undefined && related < run_id;
  const origin = {
    workflow_run: { trigger, ref, workflow_name: "CI", suite_id: related ?? run_id },
    check_run: { suite_id: related ?? run_id },
    pipeline: { trigger: isChild ? "parent_pipeline" : trigger, ref },
  }[event];
  const { isOldFormat, name = "a", attempt = 1 } = said;
  return {
    ...{
      commit: "c",
      source: event === "pipeline" ? "gitlab" : "github",
      repository: "r",
      event,
      run_id,
      name,
      attempt,
    },
    ...{
      workflow: event === "pipeline" ? null : "7",
      conclusion,
      status: STATUSES[conclusion],
      provider_time: null,
      index,
    },
    ...(isChild && { workflow: String(run_id), parent_run_id: related }),
    ...(!isOldFormat && origin),
  };
}

/** Does as the store does, with a new shortlist after every `step` results. Gives what a read would then judge. */
function* readings(results, step) {
  let [kept, leftOut, covered] = [[], NOTHING_LEFT_OUT, 0];
  for (let size = 1; size <= results.length; size++) {
    const later = results.slice(covered, size);
    const holds = stillHolds(kept, later, leftOut);
    const read = holds ? [...kept, ...later] : results.slice(0, size);
    yield { read, size, holds };
    if (holds && later.length < step) continue;
    ({ kept, leftOut } = shortlist(read, holds ? leftOut : NOTHING_LEFT_OUT));
    covered = size;
    yield { read: kept, size, holds: true };
  }
}

it("gives the verdict of all results, whatever arrives and in whatever order", () => {
  // Few values, and ids that mostly rise, so that runs are often left out and often come back.
  const resultOf = (events) =>
    fc.record({
      event: pick(...events),
      back: pick(0, 0, 0, 1, 2, 4),
      up: pick(undefined, undefined, 0, 1, 1, 2, 3),
      name: pick("a", "a", "a", "b"),
      attempt: pick(1, 1, 2),
      conclusion: pick("success", "success", "failure", ...Object.keys(STATUSES)),
      trigger: pick("push", "push", "push", "push", "merge_request_event", "dynamic"),
      ref: pick("main", "main", "main", "fix"),
      isOldFormat: pick(false, false, false, false, true),
    });
  const place = ({ back, up, ...said }, index) => {
    const run_id = Math.max((index >> 1) - back, 0) + 4;
    return toResult({ ...said, run_id, related: up === undefined ? undefined : run_id - up }, index);
  };
  const history = pick(["workflow_run", "check_run"], ["workflow_run"], ["pipeline"], ["status", "check_run"])
    .chain((events) => fc.array(resultOf(events), { minLength: 6, maxLength: 18, size: "max" }))
    .map((results) => results.map(place));
  const seen = { shortened: 0, undone: 0 };
  const property = fc.property(history, pick(1, 1, 3), (results, step) => {
    for (const { read, size, holds } of readings(results, step)) {
      const verdicts = [read, results.slice(0, size)].map((some) => JSON.stringify(judgeResults(some, ["a"])));
      if (verdicts[0] !== verdicts[1] || read.at(-1).index !== size - 1) return false;
      seen.shortened += Number(read.length < size);
      seen.undone += Number(!holds);
    }
    return true;
  });
  fc.assert(property, { seed: 20261225, numRuns: 500 });
  expect(Math.min(seen.shortened, seen.undone)).toBeGreaterThan(100);
});

describe("a check that runs again and again", () => {
  const stages = (run) => [{ ...run, conclusion: "queued" }, run];
  const workflow = (turn, fields) => [
    { event: "workflow_run", run_id: turn, conclusion: "queued", ...fields },
    ...["build", "test"].flatMap((name, job) =>
      stages({ event: "check_run", run_id: turn * 2 + job, related: turn, name }),
    ),
    { event: "workflow_run", run_id: turn, ...fields },
  ];
  it.each([
    ["a scheduled workflow with jobs", (turn) => workflow(turn, { trigger: "schedule" })],
    ["a workflow that names each run", (turn) => workflow(turn, { name: `Deploy ${turn}` })],
    [
      "a workflow that another app reports on",
      (turn) => [...workflow(turn + 1), { event: "check_run", run_id: turn * 2, related: 1, name: "coverage" }],
    ],
    ["a job in one suite", (turn) => stages({ event: "check_run", run_id: turn, related: 1 })],
    ["attempts of one run", (turn) => stages({ event: "workflow_run", run_id: 1, attempt: turn })],
    ["a status", (turn) => stages({ event: "status", run_id: turn })],
    [
      "a pipeline with a child",
      (turn) => [
        { event: "pipeline", run_id: turn * 2, conclusion: "queued" },
        ...stages({ event: "pipeline", run_id: turn * 2 + 1, related: turn * 2 }),
        { event: "pipeline", run_id: turn * 2 },
      ],
    ],
  ])("keeps a short list, and never reads it all, for %s", (_name, resultsOf) => {
    const results = Array.from({ length: 30 }, (_, turn) => resultsOf(turn + 1))
      .flat()
      .map(toResult);
    for (const { read, holds } of readings(results, 1)) expect([holds, read.length <= 11]).toEqual([true, true]);
  });
});

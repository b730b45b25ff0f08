// In Node, because `cairn verify` runs this code there.
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { judgeResults } from "../../src/core/model/ci/verdict.ts";
import { judgeResultsByRules1 } from "../../src/core/model/ci/verdict-rules1.ts";
import { fold } from "../../src/core/model/registry.ts";

const SEEDED = { seed: 20261225, numRuns: 1000 };
const STATUSES = {
  queued: "pending",
  success: "success",
  failure: "failure",
  cancelled: "failure",
  skipped: "skipped",
};
const SOURCES = {
  workflow_run: "github",
  check_run: "github",
  status: "github",
  pipeline: "gitlab",
  report: "webhook",
};
const pick = fc.constantFrom;

// Few values, so that results often tie, and runs often share a check.
const message = fc.record({
  name: pick("a", "a", "b"),
  attempt: pick(1, 1, 2),
  conclusion: pick("success", "success", ...Object.keys(STATUSES)),
  provider_time: pick(null, "2026-01-01T10:00:00.000Z", "2026-01-01T11:00:00.000Z"),
  isOldFormat: pick(false, false, true),
});
const runOf = (events) =>
  fc.record({
    event: pick(...events),
    trigger: pick("push", "push", "merge_request_event", "dynamic"),
    ref: pick("main", "main", "fix"),
    related: fc.nat(6),
    messages: fc.array(message, { minLength: 1, maxLength: 5 }),
  });

function toResults({ event, trigger, ref, related, messages }, position) {
  const run_id = event === "report" ? 0 : position + 1;
  const isChild = event === "pipeline" && related > 0 && related < run_id;
  const identity = {
    workflow_run: { workflow: String(related % 2) },
    check_run: { workflow: "7" },
    pipeline: isChild && { workflow: String(run_id), parent_run_id: related },
  }[event];
  const origin = {
    workflow_run: { trigger, ref, workflow_name: "CI", suite_id: run_id },
    check_run: { suite_id: related },
    pipeline: { trigger: isChild ? "parent_pipeline" : trigger, ref },
  }[event];
  const run = { commit: "c", source: SOURCES[event], repository: "r", event, run_id, workflow: null, ...identity };
  return messages.map(({ isOldFormat, ...said }) => ({
    ...run,
    ...said,
    ...(!isOldFormat && origin),
    status: STATUSES[said.conclusion],
  }));
}

const history = pick(["workflow_run", "check_run"], ["pipeline"], ["status", "report"])
  .chain((events) => fc.array(runOf(events), { minLength: 1, maxLength: 7 }))
  .map((runs) => runs.flatMap(toResults));
const shuffled = (results) => fc.shuffledSubarray(results, { minLength: results.length });
const required = fc.subarray(["a", "CI"]);
const placed = (results) => results.map((result, index) => ({ ...result, index }));
const foldIn = (state, { index, ...result }) => fold(state, { kind: "ci", ...result }, { index });

describe.each([
  ["rules 1", judgeResultsByRules1],
  ["the current rules", judgeResults],
])("the verdict by %s", (_name, judge) => {
  it("is the same on the fold as on every result, after each one", () => {
    const property = fc.property(history.chain(shuffled).map(placed), required, (results, names) => {
      let state;
      for (const result of results) {
        state = foldIn(state, result);
        expect(judge(state, names)).toEqual(judge(results.slice(0, result.index + 1), names));
      }
    });
    fc.assert(property, SEEDED);
  });

  it("does not depend on the order of arrival", () => {
    const outcome = (results, names) => {
      const { counted, ...verdict } = judge(placed(results), names);
      return {
        ...verdict,
        checks: counted.map((check) => `${check.event} ${check.run_id} ${check.name} ${check.status}`).sort(),
      };
    };
    const twoOrders = history.chain((results) => fc.tuple(shuffled(results), shuffled(results)));
    const property = fc.property(twoOrders, required, ([one, other], names) => {
      expect(outcome(one, names)).toEqual(outcome(other, names));
    });
    fc.assert(property, SEEDED);
  });
});

const resultsOf = (event, ...conclusions) =>
  placed(
    conclusions.flatMap((conclusion, position) =>
      toResults(
        { event, trigger: "push", related: 0, messages: [{ name: "a", attempt: 1, provider_time: null, conclusion }] },
        position,
      ),
    ),
  );

it("keeps rules 1 as they were released, with their faults", () => {
  const statuses = (results) => [judgeResultsByRules1, judgeResults].map((judge) => judge(results, []).status);
  const [red, green] = resultsOf("workflow_run", "failure", "success");
  expect(statuses([{ ...red, trigger: "pull_request" }, green])).toEqual(["success", "failure"]);
  expect(statuses([red, { ...green, name: "b" }])).toEqual(["failure", "success"]);
  expect(statuses(resultsOf("workflow_run", "success", "cancelled"))).toEqual(["failure", "success"]);
  expect(statuses(resultsOf("workflow_run", "failure", "skipped"))).toEqual(["pending", "failure"]);
});

it.each(Object.keys(SOURCES))("folds the progress of one %s into one result", (event) => {
  const results = resultsOf(event, "queued", "queued", "success");
  const oneRun = event === "status" ? results : results.map((result) => ({ ...result, run_id: 1, suite_id: 1 }));
  expect(oneRun.reduce(foldIn, undefined)).toEqual([oneRun[2]]);
});

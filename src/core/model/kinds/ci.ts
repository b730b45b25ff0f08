import * as z from "zod";
import type { CiResult, PlacedResult } from "../ci/result.ts";
import { CI_RESULT } from "../ci/result.ts";
import { withResult } from "../ci/runs.ts";
import { defineKind } from "../kind.ts";

export function ciActor(source: CiResult["source"]): string {
  return `ci:${source}`;
}

/** A verifier keeps one of these for each CI run. A literal that shares the strings of `neighbour` takes about half the memory. */
function toPlaced(result: CiResult, index: number, neighbour?: CiResult): PlacedResult {
  const shared = <Field extends keyof CiResult>(field: Field): CiResult[Field] =>
    neighbour && neighbour[field] === result[field] ? neighbour[field] : result[field];
  return {
    commit: shared("commit"),
    source: result.source,
    repository: shared("repository"),
    event: shared("event"),
    workflow: shared("workflow"),
    name: shared("name"),
    run_id: result.run_id,
    parent_run_id: result.parent_run_id,
    attempt: result.attempt,
    status: result.status,
    conclusion: result.conclusion,
    provider_time: result.provider_time,
    trigger: shared("trigger"),
    ref: shared("ref"),
    workflow_name: shared("workflow_name"),
    suite_id: result.suite_id,
    index,
  } satisfies Record<keyof PlacedResult, unknown>;
}

export const ciReported = defineKind({
  subject: "commit",
  shape: { ...CI_RESULT.shape, result_id: z.string() },
  prose: ["url"],
  changesTask: false,
  describe: ({ name, status, conclusion, commit, attempt }) => [
    "reported ",
    { is: "check", name, status, conclusion },
    " on ",
    { is: "commit", hash: commit },
    attempt > 1 && `, attempt ${attempt}`,
  ],
  fold: (results = [], entry, { index }) =>
    withResult(results, toPlaced(CI_RESULT.parse(entry), index, results.at(-1))),
  rule(_results, { actor, source }) {
    if (actor === ciActor(source)) return undefined;
    return { rule: "role", code: "ERR_FORBIDDEN", cause: `Only a webhook reports CI results, and ${actor} is none.` };
  },
});

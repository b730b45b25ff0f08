import * as z from "zod";
import { CHECK_STATUSES } from "../../../schema/vocabulary.ts";
import { withResult } from "../ci-runs.ts";
import { defineKind } from "../kind.ts";

/** What a provider said of one run, in Cairn's terms. */
export const CI_RESULT = z.object({
  commit: z.string(),
  source: z.enum(["github", "gitlab", "webhook"]),
  repository: z.string().nullable(),
  event: z.string(),
  workflow: z.string().nullable(),
  name: z.string(),
  run_id: z.int(),
  /** For a child pipeline: the run that started it. */
  parent_run_id: z.int().optional(),
  attempt: z.int(),
  status: z.enum(CHECK_STATUSES),
  /** The provider's own word for the status. */
  conclusion: z.string(),
  provider_time: z.string().nullable(),
  /** What started the run, in the provider's word, like `push`. */
  trigger: z.string().optional(),
  /** The branch, tag or merge request that it ran for. */
  ref: z.string().optional(),
  /** The workflow's own name. `name` is the run's, which `run-name` can change. */
  workflow_name: z.string().optional(),
  /** GitHub's check suite, which a workflow run shares with its jobs' check runs. */
  suite_id: z.int().optional(),
});

export type CiResult = z.infer<typeof CI_RESULT>;
export type PlacedResult = CiResult & { index: number };

export function ciActor(source: CiResult["source"]): string {
  return `ci:${source}`;
}

/** A verifier holds one of these for each run. A literal, with the text that `neighbour` has too shared, is far smaller. */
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
  fold: (results = [], entry, { index }) =>
    withResult(results, toPlaced(CI_RESULT.parse(entry), index, results.at(-1))),
  rule(_results, { actor, source }) {
    if (actor === ciActor(source)) return undefined;
    return { rule: "role", code: "ERR_FORBIDDEN", cause: `Only a webhook reports CI results, and ${actor} is none.` };
  },
});

import * as z from "zod";
import { CHECK_STATUSES } from "../../../schema/vocabulary.ts";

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

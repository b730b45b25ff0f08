import * as z from "zod";
import { LIMITS } from "./vocabulary.ts";

/** In the order in which they win a tie. */
export const PULL_STATES = ["merged", "open", "closed"] as const;
export const REVIEW_STATES = ["dismissed", "changes_requested", "approved", "commented"] as const;

const review = z.object({
  state: z.enum(REVIEW_STATES),
  reviewer: z.string().nullable().describe("Their name at the forge. Null once it is redacted."),
  member: z.boolean().describe("Whether the forge knows them as one of the repository's people"),
  commit: z.string().nullable(),
  at: z.string(),
  url: z.string().nullable(),
  log_index: z.int(),
});

export const pullRequest = z.object({
  source: z.string(),
  repository: z.string(),
  number: z.int(),
  state: z.enum(PULL_STATES),
  url: z.string().nullable(),
  head: z.string(),
  base: z.string(),
  merge_commit: z.string().nullable(),
  merged_by: z.string().nullable(),
  reviews: z.array(review),
  log_index: z.int().describe("The entry that gives its state"),
});

/** People paste a repository's address, too. */
export const repository = z
  .string()
  .trim()
  .max(LIMITS.labelCharacters)
  .overwrite((text) => text.replace(/^(https?:\/\/[^/]+\/|git@[^:/]+:)/i, "").replace(/(\.git)?\/?$/, ""))
  .regex(/^\w[\w.-]*(\/[\w.-]+)+$/, "must be a repository's path at its forge, like acme/shop");

export const COMMIT_PREFIX = /^[0-9a-f]{7,64}$/;

export const findCommit = z.strictObject({
  hash: z.string().trim().toLowerCase().regex(COMMIT_PREFIX, "must be 7 to 64 hex digits of a commit's hash"),
});

/** How a task is linked to a commit, the closest link first. */
export const LINKS = ["task", "transcript", "merge"] as const;

export const commitTasks = z.object({
  commit: z.string().nullable().describe("The whole hash, if any task is linked to it"),
  tasks: z.array(
    z.object({
      id: z.string(),
      via: z.enum(LINKS).describe("The task names it or once did, its transcript made it, or it was merged as it"),
    }),
  ),
});

export type PullRequest = z.infer<typeof pullRequest>;
export type Review = z.infer<typeof review>;
export type CommitTasks = z.infer<typeof commitTasks>;

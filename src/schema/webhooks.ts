// Only the fields that Cairn keeps. Zod drops the rest, which for GitLab includes CI variables in clear.
import * as z from "zod";
import * as field from "./fields.ts";

const optionalText = z.string().nullish();
const repository = z.object({ full_name: z.string() }).nullish();

export const githubWorkflowRun = z.object({
  repository,
  workflow: z.object({ name: optionalText }).nullish(),
  workflow_run: z.object({
    id: field.count,
    workflow_id: field.count.nullish(),
    name: optionalText,
    path: optionalText,
    event: optionalText,
    head_branch: optionalText,
    check_suite_id: field.count.nullish(),
    head_sha: field.commit,
    run_attempt: field.count.nullish(),
    status: optionalText,
    conclusion: optionalText,
    updated_at: optionalText,
    html_url: optionalText,
  }),
});

export const githubCheckRun = z.object({
  repository,
  check_run: z.object({
    id: field.count,
    name: z.string(),
    head_sha: field.commit,
    check_suite: z.object({ id: field.count.nullish() }).nullish(),
    app: z.object({ id: field.count.nullish() }).nullish(),
    status: optionalText,
    conclusion: optionalText,
    started_at: optionalText,
    completed_at: optionalText,
    html_url: optionalText,
  }),
});

export const githubStatus = z.object({
  repository,
  id: field.count,
  sha: field.commit,
  context: z.string(),
  state: z.string(),
  updated_at: optionalText,
  target_url: optionalText,
});

export const gitlabPipeline = z.object({
  project: z.object({ path_with_namespace: z.string() }).nullish(),
  merge_request: z.object({ iid: field.count.nullish() }).nullish(),
  source_pipeline: z.object({ pipeline_id: field.count.nullish() }).nullish(),
  object_attributes: z.object({
    id: field.count,
    name: optionalText,
    sha: field.commit,
    source: optionalText,
    ref: optionalText,
    status: z.string(),
    created_at: optionalText,
    finished_at: optionalText,
    url: optionalText,
  }),
});

/** GitLab also writes `2026-01-31 12:00:00 UTC`, which Date reads too. */
const time = z.string().refine((text) => !Number.isNaN(Date.parse(text)), "must be a time");
/** A branch's name can be longer than a label. */
const name = field.title;
const githubUser = z.object({ login: name }).nullish();

export const githubPullRequest = z.object({
  repository: z.object({ full_name: name, default_branch: optionalText }),
  before: field.commit.nullish(),
  pull_request: z.object({
    number: field.count,
    state: z.enum(["open", "closed"]),
    merged: z.boolean().nullish(),
    merged_at: time.nullish(),
    merge_commit_sha: field.commit.nullish(),
    head: z.object({ sha: field.commit }),
    base: z.object({ ref: name }),
    updated_at: time,
    html_url: optionalText,
    user: githubUser,
    merged_by: githubUser,
  }),
});

export const githubReview = z.object({
  action: z.string(),
  review: z.object({
    id: field.count,
    state: z.string().toLowerCase(),
    commit_id: field.commit.nullish(),
    submitted_at: time.nullish(),
    author_association: optionalText,
    html_url: optionalText,
    user: githubUser,
  }),
});

/** The event lists no pull request, so the branch's name is all that says which was queued. */
export const QUEUE_BRANCH = /gh-readonly-queue\/.+\/pr-(\d{1,15})-[^/]+$/;

export const githubMergeGroup = z.object({
  action: z.string(),
  repository: z.object({ full_name: name }),
  merge_group: z.object({
    head_sha: field.commit,
    head_ref: z.string().max(1000).regex(QUEUE_BRANCH, "must be like refs/heads/gh-readonly-queue/main/pr-1-SHA"),
  }),
});

export const gitlabMergeRequest = z.object({
  project: z.object({ path_with_namespace: name, default_branch: optionalText }),
  user: z.object({ id: field.count, username: name }).nullish(),
  object_attributes: z.object({
    iid: field.count,
    state: z.string(),
    action: optionalText,
    system: z.boolean().nullish(),
    author_id: field.count.nullish(),
    last_commit: z.object({ id: field.commit }).nullish(),
    oldrev: field.commit.nullish(),
    target_branch: name,
    merge_commit_sha: field.commit.nullish(),
    squash_commit_sha: field.commit.nullish(),
    updated_at: time,
    actioned_at: time.nullish(),
    url: optionalText,
  }),
});

export const ciReport = z.strictObject({
  commit: field.commit,
  name: field.label,
  attempt: field.count.optional(),
  status: z.enum(["pending", "success", "failure"]),
  url: field.url.optional(),
});

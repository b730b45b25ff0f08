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

export const ciReport = z.strictObject({
  commit: field.commit,
  name: field.label,
  attempt: field.count.optional(),
  status: z.enum(["pending", "success", "failure"]),
  url: field.url.optional(),
});

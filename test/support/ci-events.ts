// CI results as GitHub and GitLab send them. Each sender takes the commit last.
import { env } from "cloudflare:workers";
import { webhookClient } from "./webhooks.ts";
import { admin, BASE, fetchWorker } from "./workerd.ts";

export const COMMIT = "a".repeat(40);
export const ci = webhookClient(fetchWorker, BASE, env);
export const repository = { full_name: "acme/shop" };
export const progress = (state) =>
  ["queued", "in_progress"].includes(state)
    ? { status: state, conclusion: null }
    : { status: "completed", conclusion: state };

export const workflowRun = (commit, state, run = {}) => ({
  repository,
  workflow_run: {
    id: 10,
    workflow_id: 1,
    name: "test",
    head_sha: commit,
    run_attempt: 1,
    updated_at: "2026-01-01T10:00:00Z",
    pull_requests: [],
    ...progress(state),
    ...run,
  },
});
export const pipeline = (commit, status, attributes = {}) => ({
  object_kind: "pipeline",
  project: { path_with_namespace: "acme/shop" },
  object_attributes: {
    id: 5,
    sha: commit,
    status,
    created_at: "2026-01-01 10:00:00 UTC",
    variables: [{ key: "K", value: "hunter2" }],
    ...attributes,
  },
});

export const run = (state, fields) => (commit) => ci.github("workflow_run", workflowRun(commit, state, fields));
export const check =
  (id, state, name = "lint") =>
  (commit) =>
    ci.github("check_run", {
      repository,
      check_run: { id, name, head_sha: commit, app: { id: 7 }, ...progress(state) },
    });
export const status = (id, state) => (commit) =>
  ci.github("status", { repository, id, sha: commit, context: "deploy", state });
export const gitlab = (state, fields) => (commit) => ci.gitlab(pipeline(commit, state, fields));
export const child = (id, pipeline_id, state) => (commit) =>
  ci.gitlab({ ...pipeline(commit, state, { id, source: "parent_pipeline" }), source_pipeline: { pipeline_id } });
export const triggered =
  (id, event, state, fields, workflow = "CI") =>
  (commit) =>
    ci.github("workflow_run", {
      ...workflowRun(commit, state, { id, event, name: workflow, head_branch: "fix", check_suite_id: id, ...fields }),
      workflow: { name: workflow },
    });
export const push = (id, state, fields) => triggered(id, "push", state, fields);
export const codeql = (id, name, state) => triggered(id, "dynamic", state, { name }, "CodeQL");
export const job =
  (id, suite, state, name = "build") =>
  (commit) =>
    ci.github("check_run", {
      repository,
      check_run: { id, name, head_sha: commit, app: { id: 7 }, check_suite: { id: suite }, ...progress(state) },
    });
export const branch = (id, state, fields) => gitlab(state, { id, source: "push", ref: "fix", ...fields });
export const request =
  (id, state, { iid = 1, parent } = {}) =>
  (commit) =>
    ci.gitlab({
      ...pipeline(commit, state, { id, source: parent ? "parent_pipeline" : "merge_request_event", ref: "fix" }),
      merge_request: { iid },
      source_pipeline: parent && { pipeline_id: parent },
    });
export const report = (attempt, state) => (commit) => ci.report({ commit, attempt, status: state });

export async function taskOn(commit, id = "t") {
  await admin.task(id, { gates: ["ci"] });
  return admin.patch(`/tasks/${id}`, { commit });
}

// Turns each provider's event into one kind of report.
import * as shape from "../../schema/webhooks.ts";
import { STATUS_CONTEXT } from "../model/pulls/commit-verdict.ts";
import { parseInput } from "../operation/input.ts";
import { isObject } from "../proof/json.ts";
import { type Observed, type Optional, toReport } from "./report.ts";
import type { CiReport } from "./results.ts";

const GITLAB_PENDING =
  /^(created|waiting_for_resource|waiting_for_callback|preparing|pending|running|canceling|manual|scheduled)$/;

function githubProgress(run: { status?: Optional; conclusion?: Optional }): Pick<Observed, "conclusion" | "isPending"> {
  const isPending = run.status !== "completed";
  return { isPending, conclusion: (isPending ? run.status : run.conclusion) ?? "unknown" };
}

function readWorkflowRun(payload: unknown): Promise<CiReport> {
  const { repository, workflow, workflow_run: run } = parseInput(shape.githubWorkflowRun, payload);
  return toReport({
    source: "github",
    event: "workflow_run",
    repository: repository?.full_name,
    ...githubProgress(run),
    commit: run.head_sha,
    workflow: run.workflow_id ?? run.path,
    name: run.name || workflow?.name || run.path || "workflow",
    run_id: run.id,
    attempt: run.run_attempt,
    trigger: run.event,
    ref: run.head_branch,
    workflow_name: workflow?.name,
    suite_id: run.check_suite_id,
    time: run.updated_at,
    url: run.html_url,
  });
}

function readCheckRun(payload: unknown): Promise<CiReport> {
  const { repository, check_run: run } = parseInput(shape.githubCheckRun, payload);
  return toReport({
    source: "github",
    event: "check_run",
    repository: repository?.full_name,
    ...githubProgress(run),
    commit: run.head_sha,
    workflow: run.app?.id,
    name: run.name,
    run_id: run.id,
    suite_id: run.check_suite?.id,
    time: run.completed_at ?? run.started_at,
    url: run.html_url,
  });
}

async function readStatus(payload: unknown): Promise<CiReport | undefined> {
  const status = parseInput(shape.githubStatus, payload);
  // Cairn's own status comes back too, and is no result of CI. GitHub ignores the case of a context.
  if (status.context.toLowerCase() === STATUS_CONTEXT) return undefined;
  return toReport({
    source: "github",
    event: "status",
    repository: status.repository?.full_name,
    commit: status.sha,
    name: status.context,
    run_id: status.id,
    conclusion: status.state,
    isPending: status.state === "pending",
    time: status.updated_at,
    url: status.target_url,
  });
}

export const GITHUB_EVENTS = new Map<string, (payload: unknown) => Promise<CiReport | undefined>>([
  ["workflow_run", readWorkflowRun],
  ["check_run", readCheckRun],
  ["status", readStatus],
]);

export async function readGitlabEvent(payload: unknown): Promise<CiReport | undefined> {
  if (!isObject(payload) || payload.object_kind !== "pipeline") return undefined;
  const event = parseInput(shape.gitlabPipeline, payload);
  const { project, merge_request, source_pipeline, object_attributes: pipeline } = event;
  const isChild = pipeline.source === "parent_pipeline";
  return toReport({
    source: "gitlab",
    event: "pipeline",
    repository: project?.path_with_namespace,
    commit: pipeline.sha,
    // A child has its parent's commit and a higher id. As the same check, a green child would hide a red parent.
    workflow: isChild ? pipeline.id : null,
    name: pipeline.name || (isChild ? "child pipeline" : "pipeline"),
    run_id: pipeline.id,
    parent_run_id: (isChild && source_pipeline?.pipeline_id) || undefined,
    trigger: pipeline.source,
    // A merge request's pipeline gives the source branch as its ref, and one branch can have several requests.
    ref: merge_request?.iid ? `refs/merge-requests/${merge_request.iid}` : pipeline.ref,
    conclusion: pipeline.status,
    isPending: GITLAB_PENDING.test(pipeline.status),
    time: pipeline.finished_at ?? pipeline.created_at,
    url: pipeline.url,
  });
}

export function readCiReport(payload: unknown): Promise<CiReport> {
  const { status, ...report } = parseInput(shape.ciReport, payload);
  return toReport({
    ...report,
    source: "webhook",
    event: "report",
    run_id: 0,
    conclusion: status,
    isPending: status === "pending",
  });
}

// Turns each forge's events about a pull request into one kind of report.

import { REVIEW_STATES } from "../../schema/pulls.ts";
import * as shape from "../../schema/webhooks.ts";
import { toUrl } from "../ci/report.ts";
import type { Prose } from "../model/kind.ts";
import type { PullEvent } from "../model/pulls/event.ts";
import { toUtc } from "../model/time.ts";
import { parseInput } from "../operation/input.ts";
import { isObject } from "../proof/json.ts";

/** A private member of an organisation can show as CONTRIBUTOR, but so does anyone who once had a commit merged. */
const MEMBERS = ["OWNER", "MEMBER", "COLLABORATOR"];

const GITLAB_REVIEWS = new Map<unknown, "approved" | "dismissed">([
  ["approval", "approved"],
  ["approved", "approved"],
  ["unapproval", "dismissed"],
  ["unapproved", "dismissed"],
]);

export interface PullReport {
  event: PullEvent;
  prose: Prose;
}

function readGithubPull(payload: unknown): PullReport {
  const { repository, pull_request: pull, before } = parseInput(shape.githubPullRequest, payload);
  const { head, base, updated_at, merged_at, merge_commit_sha } = pull;
  // Until then, merge_commit_sha is only GitHub's trial of a merge.
  const isMerged = pull.merged ?? Boolean(merged_at);
  const merge = {
    commit: merge_commit_sha ?? head.sha,
    at: toUtc(merged_at ?? updated_at),
    into_default: base.ref === repository.default_branch,
  };
  return {
    event: {
      source: "github",
      repository: repository.full_name,
      number: pull.number,
      state: isMerged ? "merged" : pull.state,
      head: head.sha,
      previous_head: before ?? undefined,
      base: base.ref,
      provider_time: toUtc(updated_at),
      merge: isMerged ? merge : undefined,
    },
    prose: { url: toUrl(pull.html_url), author: pull.user?.login, merged_by: pull.merged_by?.login },
  };
}

/** Undefined for a review that changes nothing: one after the merge, or an edit of its text. */
function readGithubReview(payload: unknown): PullReport | undefined {
  const { event, prose } = readGithubPull(payload);
  const { action, review } = parseInput(shape.githubReview, payload);
  const state = action === "dismissed" ? action : REVIEW_STATES.find((known) => known === review.state);
  if (event.merge || action === "edited" || !state) return undefined;
  const at = toUtc(review.submitted_at ?? event.provider_time);
  const member = MEMBERS.includes(review.author_association ?? "");
  return {
    event: { ...event, review: { id: review.id, state, member, commit: review.commit_id ?? null, at } },
    prose: { ...prose, reviewer: review.user?.login, review_url: toUrl(review.html_url) },
  };
}

export const GITHUB_PULL_EVENTS = new Map([
  ["pull_request", readGithubPull],
  ["pull_request_review", readGithubReview],
]);

export function readGitlabPull(payload: unknown): PullReport | undefined {
  if (!isObject(payload) || payload.object_kind !== "merge_request") return undefined;
  const { project, user, object_attributes: request } = parseInput(shape.gitlabMergeRequest, payload);
  const { action, last_commit, target_branch: base } = request;
  const isMerged = request.state === "merged";
  // A later edit would pass its own time and user off as the merge's.
  if (!last_commit || (isMerged && action !== "merge")) return undefined;
  const [head, provider_time] = [last_commit.id, toUtc(request.updated_at)];
  const merge = {
    commit: request.merge_commit_sha ?? request.squash_commit_sha ?? head,
    at: provider_time,
    into_default: base === project.default_branch,
  };
  const state = GITLAB_REVIEWS.get(action);
  // Only a member can approve there. A reset by a push names no reviewer of its own.
  const at = toUtc(request.actioned_at ?? provider_time);
  const review = state && user && !request.system ? { id: user.id, state, member: true, commit: head, at } : undefined;
  return {
    event: {
      source: "gitlab",
      repository: project.path_with_namespace,
      number: request.iid,
      state: isMerged ? "merged" : request.state === "closed" ? "closed" : "open",
      previous_head: request.oldrev ?? undefined,
      ...{ head, base, provider_time, review },
      merge: isMerged ? merge : undefined,
    },
    prose: {
      url: toUrl(request.url),
      author: user?.id === request.author_id ? user?.username : undefined,
      merged_by: isMerged ? user?.username : undefined,
      reviewer: review && user?.username,
    },
  };
}

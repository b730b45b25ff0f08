// How pull requests, and the links between tasks and commits, read in a terminal.

import { pullLabel } from "../../core/model/pulls/event.ts";
import type { LINKS, PullRequest, Review } from "../../schema/pulls.ts";

export type Via = (typeof LINKS)[number];

/** Each follows a task's name. */
export const LINK_WORDS: Record<Via, string> = {
  task: "names this commit, or once did",
  transcript: "has a transcript that made this commit",
  merge: "has a pull request that was merged as this commit",
};

const REVIEW_WORDS: Record<Review["state"], string> = {
  approved: "approved",
  changes_requested: "asked for changes",
  commented: "commented",
  dismissed: "gave a review that was withdrawn",
};

export const shortHash = (hash: string): string => hash.slice(0, 12);

function describeReview({ state, reviewer, member, commit }: Review): string {
  const who = `${reviewer ?? "A reviewer"}${member ? "" : " (not a member)"}`;
  return `  ${who} ${REVIEW_WORDS[state]}${commit ? ` at ${shortHash(commit)}` : ""}`;
}

/** `commit` is the task's. */
export function describePull(pull: PullRequest, commit: string | null): string[] {
  const { state, base, head, merge_commit, merged_by, url, reviews } = pull;
  const facts = [
    `${pullLabel(pull)} into ${base}, ${state}`,
    merge_commit && ` as ${shortHash(merge_commit)}`,
    merged_by && ` by ${merged_by}`,
    head !== commit && `, at another head than the task's commit: ${shortHash(head)}`,
  ];
  return [facts.filter(Boolean).join(""), ...(url ? [`  ${url}`] : []), ...reviews.map(describeReview)];
}

export function describeSharing(others: string[]): string {
  return `The task's commit is also named by ${others.join(", ") || "another task"}. Check that it holds this task's work.`;
}

// What a task's pull requests mean for it: whether its code has landed, and whether it needs an agent again.

import type { ProjectRow, TaskRow } from "../../../schema/tables.ts";
import type { Unmet } from "../breach.ts";
import type { Facts, Trail } from "../facts.ts";
import { quote } from "../failure.ts";
import { type PlacedPullEvent, pullLabel } from "./event.ts";
import { decidingEvent, standingReviews } from "./state.ts";

type PullFacts = Pick<Facts, "pulls" | "policy" | "trail">;

const NEW_PULL = "Open a pull request into the default branch, and set its head as the task's commit.";

export function namesRepository(policy: Pick<ProjectRow, "repositories"> | undefined, repository: string): boolean {
  return policy?.repositories?.some((named) => named.toLowerCase() === repository.toLowerCase()) ?? false;
}

function countsFor(policy: ProjectRow | undefined, { repository }: PlacedPullEvent): boolean {
  return !policy?.repositories || namesRepository(policy, repository);
}

/** The forge's time has whole seconds, and the ledger's order settles what happened within one. */
function isAfterStart({ index, merge }: PlacedPullEvent, start: Trail["start"]): boolean {
  if (!start || !merge) return false;
  return index > start.index && Date.parse(merge.at) >= Math.floor(start.time / 1000) * 1000;
}

/** Why the pull request did not land `commit` and will not, if that is so. */
function obstacleOf(pull: PlacedPullEvent, commit: string | null, { policy, trail }: PullFacts): string | undefined {
  const { state, head, base, merge } = pull;
  const its = (fate: string): string => `The pull request ${pullLabel(pull)} ${fate}.`;
  if (!countsFor(policy, pull)) return its("is in a repository that the project's policy does not name");
  if (state === "closed") return its("was closed without a merge");
  if (head !== commit) return its(`${merge ? "was merged at" : "has moved on to"} another commit, ${head}`);
  if (!merge) return undefined;
  if (!merge.into_default) return its(`was merged into ${quote(base)}, which is not the default branch`);
  return isAfterStart(pull, trail?.start)
    ? undefined
    : its("was merged before the task was made, or last sent back or reopened");
}

/** Gives the index of the entry that meets the gate `merged`, or else what is missing. */
export function judgeMerged({ commit }: TaskRow, facts: PullFacts): number | Unmet {
  if (commit === null) return { field: "merged", cause: "The task names no commit.", remedy: NEW_PULL };
  const pulls = (facts.pulls ?? []).map(decidingEvent);
  const hopeful = pulls.filter((pull) => !obstacleOf(pull, commit, facts));
  const merges = hopeful.flatMap(({ merge, index }) => (merge ? index : []));
  if (merges.length > 0) return Math.min(...merges);
  const [open] = hopeful;
  // Anyone can open a pull request elsewhere, and the right one's event may still be on its way.
  const failed = open ? undefined : pulls.findLast((pull) => countsFor(facts.policy, pull));
  if (failed) return { field: "merged", cause: obstacleOf(failed, commit, facts) as string, remedy: NEW_PULL };
  const [elsewhere] = pulls;
  const cause = open
    ? `The pull request ${pullLabel(open)} is not merged yet.`
    : ((elsewhere && obstacleOf(elsewhere, commit, facts)) ??
      `No pull request has ${commit.slice(0, 12)} as its head.`);
  const remedy = `${open ? "Move" : "Open one if there is none. Then move"} the task to VERIFY, and call task_release with finish.`;
  return { field: "merged", cause, remedy, can_wait: true };
}

/** A review, a label or an edit repeats the state and the head, and is no change. */
function hasChangedSince(events: readonly PlacedPullEvent[], seen: number): boolean {
  const known = events.filter(({ index }) => index <= seen);
  if (known.length === 0) return true;
  const then = decidingEvent(known);
  const differs = ({ state, head }: PlacedPullEvent): boolean => state !== then.state || head !== then.head;
  const later = events.filter(({ provider_time }) => provider_time > then.provider_time);
  return [decidingEvent(events), ...later].some(differs);
}

/**
 * Why a task that waits for its gates needs an agent, by the entries after the index `seen`. What is older has been
 * shown to one, and must not send the task back for ever.
 */
export function findPullNews({ commit }: TaskRow, facts: PullFacts, seen: number): string | undefined {
  const pulls = (facts.pulls ?? [])
    .map((events) => ({ events, now: decidingEvent(events) }))
    .filter(({ now }) => countsFor(facts.policy, now));
  const current = pulls.filter(({ now }) => now.head === commit && now.state !== "closed");
  if (current.length === 0) {
    const ended = pulls.find(({ events, now }) => !now.merge && hasChangedSince(events, seen));
    return ended && obstacleOf(ended.now, commit, facts);
  }
  const request = current
    .flatMap(({ events, now }) => (now.merge ? [] : standingReviews(events)))
    .find(({ review, index }) => review.state === "changes_requested" && review.member && index > seen);
  return request && `A reviewer asked for changes to the pull request ${pullLabel(request)}. Read the review there.`;
}

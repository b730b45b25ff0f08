// What the events of a pull request amount to. Forges deliver them in any order, and time them in whole seconds.

import { PULL_STATES, type PullRequest, REVIEW_STATES } from "../../../schema/pulls.ts";
import { groupBy } from "../group-by.ts";
import type { Prose } from "../kind.ts";
import type { PlacedPullEvent } from "./event.ts";

export type Reviewing<Event extends PlacedPullEvent> = Event & Required<Pick<PlacedPullEvent, "review">>;

const ascending = (left: string, right: string): number => Number(left > right) - Number(left < right);

/** The event that gives the pull request's state. `events` are in ledger order, and there is at least one. */
export function decidingEvent<Event extends PlacedPullEvent>(events: readonly Event[]): Event {
  // Nothing follows a merge, so a later event can only repeat it.
  const merged = events.find(({ merge }) => merge);
  if (merged) return merged;
  const ranked = events.toSorted(
    (left, right) =>
      ascending(right.provider_time, left.provider_time) ||
      PULL_STATES.indexOf(left.state) - PULL_STATES.indexOf(right.state) ||
      ascending(left.event_id, right.event_id),
  );
  const first = ranked[0] as Event;
  const tied = ranked.filter(
    ({ provider_time, state }) => provider_time === first.provider_time && state === first.state,
  );
  const replaced = new Set(tied.map(({ previous_head }) => previous_head));
  return tied.find(({ head }) => !replaced.has(head)) ?? first;
}

/** The last word on each review, oldest review first. A dismissal bears the time of the review that it dismisses. */
export function standingReviews<Event extends PlacedPullEvent>(events: readonly Event[]): Reviewing<Event>[] {
  const ranked = events
    .filter((event): event is Reviewing<Event> => event.review !== undefined)
    .sort(
      ({ review: left }, { review: right }) =>
        ascending(left.at, right.at) ||
        left.id - right.id ||
        REVIEW_STATES.indexOf(right.state) - REVIEW_STATES.indexOf(left.state),
    );
  return groupBy(ranked, ({ review }) => String(review.id)).flatMap((own) => own.slice(-1));
}

/** One pull request as callers see it. `prose` is each entry's detail, unless that was redacted. */
export function presentPull(events: readonly (PlacedPullEvent & { prose?: Prose })[]): PullRequest {
  const { source, repository, number, state, head, base, merge, prose, index } = decidingEvent(events);
  return {
    ...{ source, repository, number, state },
    url: prose?.url ?? null,
    ...{ head, base },
    merge_commit: merge?.commit ?? null,
    merged_by: prose?.merged_by ?? null,
    reviews: standingReviews(events).map(({ review: { state, member, commit, at }, prose, index }) => ({
      state,
      reviewer: prose?.reviewer ?? null,
      ...{ member, commit, at },
      url: prose?.review_url ?? null,
      log_index: index,
    })),
    log_index: index,
  };
}

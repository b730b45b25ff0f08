import * as z from "zod";
import { defineKind } from "../kind.ts";
import { PULL_EVENT, type PullEvent, pullLabel } from "../pulls/event.ts";
import type { Sentence } from "../sentence.ts";

const REVIEWS = {
  approved: "an approval",
  changes_requested: "a request for changes",
  commented: "a comment",
  dismissed: "a withdrawn review",
};

export function forgeActor(source: PullEvent["source"]): string {
  return `forge:${source}`;
}

function describe(event: PullEvent): Sentence {
  const { state, head, base, merge, review } = event;
  const pull = { is: "pull", label: pullLabel(event) } as const;
  if (review) return [`reported ${REVIEWS[review.state]}${review.member ? "" : " from a non-member"} on `, pull];
  return [
    "reported ",
    pull,
    ` as ${state} at `,
    { is: "commit", hash: head },
    merge && `, into ${base} as `,
    merge && { is: "commit", hash: merge.commit },
  ];
}

/** `name` is the pull request's, since the ledger looks subjects up by that field. */
export const pullReported = defineKind({
  subject: "pull",
  shape: { ...PULL_EVENT.shape, name: z.string(), event_id: z.string() },
  prose: ["url", "author", "merged_by", "reviewer", "review_url"],
  changesTask: false,
  describe,
  fold: (events = [], entry, { index }) => [...events, { ...PULL_EVENT.parse(entry), event_id: entry.event_id, index }],
  rule(_events, { actor, source }) {
    if (actor === forgeActor(source)) return undefined;
    return {
      rule: "role",
      code: "ERR_FORBIDDEN",
      cause: `Only a webhook reports pull requests, and ${actor} is none.`,
    };
  },
});

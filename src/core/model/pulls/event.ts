import * as z from "zod";
import { PULL_STATES, REVIEW_STATES } from "../../../schema/pulls.ts";

/** What a forge said of one pull request at one time, in Cairn's terms. */
export const PULL_EVENT = z.object({
  source: z.enum(["github", "gitlab"]),
  repository: z.string(),
  number: z.int(),
  state: z.enum(PULL_STATES),
  head: z.string(),
  /** For a push: the head that it replaced. */
  previous_head: z.string().optional(),
  base: z.string(),
  provider_time: z.string(),
  /** Present once it is merged. `commit` is the merge, the squash, or the last of the rebased commits. */
  merge: z.object({ commit: z.string(), at: z.string(), into_default: z.boolean() }).optional(),
  /** Present if the event is a review. GitLab keeps one approval for each user, so there `id` is the user's. */
  review: z
    .object({
      id: z.int(),
      state: z.enum(REVIEW_STATES),
      member: z.boolean(),
      commit: z.string().nullable(),
      at: z.string(),
    })
    .optional(),
});

export type PullEvent = z.infer<typeof PULL_EVENT>;

/** `event_id` is a digest of what the event says. */
export type PlacedPullEvent = PullEvent & { event_id: string; index: number };

/** The subject that a pull request's entries are filed under. Both forges ignore the case of a repository's name. */
export function pullName({ source, repository, number }: Pick<PullEvent, "source" | "repository" | "number">): string {
  return `${pullPrefix(source, repository)}${number}`;
}

/** What the names of a repository's pull requests begin with. */
export function pullPrefix(source: PullEvent["source"], repository: string): string {
  return `${source}:${repository.toLowerCase()}#`;
}

/** As its forge writes it. */
export function pullLabel({
  source,
  repository,
  number,
}: Record<"source" | "repository", string> & { number: number }): string {
  return `${repository}${source === "gitlab" ? "!" : "#"}${number}`;
}

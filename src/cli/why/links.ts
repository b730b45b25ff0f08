// Links a commit to tasks: by itself, or else as one of a series that was merged or rebased.

import { pullLabel } from "../../core/model/pulls/event.ts";
import type { TaskSummary } from "../audit/task-summary.ts";
import { LINK_WORDS, shortHash, type Via } from "../common/pulls.ts";
import { findOriginal, type Merge, mergesDefaultBranch, obtain, routeOf } from "./history.ts";
import { type ProvenTasks, pullMergedAs } from "./proven-tasks.ts";
import { isShallow, tooShallow } from "./target.ts";

const LONGEST_SERIES = 100;
const LOOKUPS_AT_ONCE = 10;

export interface Link {
  task: TaskSummary;
  via: Via;
  /** How it was linked, as a sentence. */
  how: string;
  /** Where git's history made the link: the commit that ended the series. */
  through?: string;
  /** The hash that the commit had on the task's branch. Absent for one that the forge made. */
  original?: string;
}

export interface Found {
  links: Link[];
  /** Why a link could be neither made nor ruled out. */
  doubt?: string;
}

async function throughMerge(tasks: ProvenTasks, folder: string, commit: string, merge: Merge): Promise<Link[]> {
  const link = (task: TaskSummary, which: string): Link => {
    const how = `The commit came in with the merge ${shortHash(merge.commit)}, ${which}.`;
    return { task, via: "merge", how, through: merge.commit, original: commit };
  };
  const ofMerge = await tasks.behind(merge.commit);
  const landed = ofMerge.flatMap(({ task }) => {
    const pull = pullMergedAs(task, merge.commit);
    // A merge that is a branch's own head brought other work into that branch.
    return pull && pull.head !== merge.commit ? link(task, `which landed ${pullLabel(pull)}`) : [];
  });
  if (landed.length > 0) return landed;

  const namesSide = ({ named_commits }: TaskSummary): boolean => named_commits.includes(merge.side);
  const isOtherWork = ofMerge.some(({ task }) => !namesSide(task));
  if (isOtherWork || (await mergesDefaultBranch(folder, merge.commit))) return [];
  return (await tasks.behind(merge.side)).flatMap(({ task }) =>
    namesSide(task) ? link(task, `of a branch whose head the task named, ${shortHash(merge.side)}`) : [],
  );
}

/** The first commit that can end a series: one that a task names, or was merged as. */
async function findSeriesEnd(tasks: ProvenTasks, commits: string[]): Promise<string | undefined> {
  for (let from = 0; from < commits.length; from += LOOKUPS_AT_ONCE) {
    const claims = await Promise.all(commits.slice(from, from + LOOKUPS_AT_ONCE).map((hash) => tasks.claimed(hash)));
    const position = claims.findIndex((claim) => claim.tasks.some(({ via }) => via !== "transcript"));
    if (position !== -1) return commits[from + position];
  }
  return undefined;
}

/** What precedes a squash is somebody else's, so only the same patch in the pull request makes a link. */
async function throughRebase(tasks: ProvenTasks, folder: string, commit: string, landed: string): Promise<Found> {
  const found: Found = { links: [] };
  for (const { task } of await tasks.behind(landed)) {
    const pull = pullMergedAs(task, landed);
    if (!pull) continue;
    const failure = await obtain(folder, pull.head);
    if (failure) {
      found.doubt = `It may have been rebased from ${pullLabel(pull)}, whose head ${pull.head} is not here and could not be fetched: ${failure}.`;
      continue;
    }
    const original = await findOriginal(folder, commit, { head: pull.head, landed });
    if (!original) continue;
    const how = `The commit makes the same change as ${shortHash(original)} of ${pullLabel(pull)}, which was rebased to end at ${shortHash(landed)}.`;
    found.links.push({ task, via: "merge", how, through: landed, original });
  }
  return found;
}

/** A branch may be stacked on another task's. A task can name any commit, so this adds to the merge's links and hides none. */
async function throughStack(tasks: ProvenTasks, end: string, merged: Link[]): Promise<Link[]> {
  if (merged.some(({ task }) => task.named_commits.includes(end))) return [];
  const [{ through, original }] = merged as [Link];
  const how = `The commit came in with the merge ${shortHash(through as string)}, in a series that ends at ${shortHash(end)}, which the task named.`;
  return (await tasks.behind(end)).flatMap(({ task, via }) =>
    via === "task" ? { task, via: "merge", how, through: end, original } : [],
  );
}

/** `folder` is in a repository that has the commit, if there is one. */
export async function findLinks(tasks: ProvenTasks, commit: string, folder?: string): Promise<Found> {
  const links = (await tasks.behind(commit)).map(
    ({ task, via }): Link => ({
      task,
      via,
      how: `The task ${LINK_WORDS[via]}.`,
      original: via === "merge" ? undefined : commit,
    }),
  );
  if (links.length > 0) return { links };
  if (!folder) return { links, doubt: "No repository here has that commit, so git's history was not followed." };
  if (await isShallow(folder)) throw tooShallow(`how commit ${shortHash(commit)} came in`);

  const { merges, following } = await routeOf(folder, commit);
  const end = await findSeriesEnd(tasks, following.slice(0, LONGEST_SERIES));
  // A rebase into a branch comes before any merge of that branch.
  const rebased = end ? await throughRebase(tasks, folder, commit, end) : { links: [] };
  if (rebased.links.length > 0) return rebased;
  for (const merge of merges) {
    const links = await throughMerge(tasks, folder, commit, merge);
    if (links.length > 0) return { links: [...(end ? await throughStack(tasks, end, links) : []), ...links] };
  }
  return rebased;
}

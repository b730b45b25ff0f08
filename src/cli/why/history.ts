// What git's own history says of how a commit came in.

import * as field from "../../schema/fields.ts";
import { FETCH_MS, git, succeeds } from "../work/repository.ts";
import { complaintOf } from "./target.ts";

/** A feature branch that has merged the default one shows its commits as merged in, so the default is asked first. */
const DEFAULT_BRANCHES = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];
const MERGES_DEFAULT = /^Merge (remote-tracking )?branch '([^'/]+\/)?(main|master)'/;

export interface Merge {
  commit: string;
  /** The parent through which it brought the commit in. */
  side: string;
}

export interface Route {
  /** The merges that brought the commit in, the innermost first. */
  merges: Merge[];
  /** The commits that follow it on its own first-parent chain, up to the next merge. */
  following: string[];
}

const linesOf = (text: string): string[] => text.split("\n").filter(Boolean);

/** `parentsOf` holds the commits that descend from `commit`, up to `tip`. */
function walkDown(tip: string, commit: string, parentsOf: Map<string, string[]>): Route {
  const merges: Merge[] = [];
  let following: string[] = [];
  for (let at = tip; at !== commit; ) {
    const parents = parentsOf.get(at) as string[];
    const next = parents.find((parent) => parent === commit || parentsOf.has(parent)) as string;
    if (next !== parents[0]) merges.push({ commit: at, side: next });
    if (parents.length > 1) following = [];
    else following.push(at);
    at = next;
  }
  return { merges: merges.reverse(), following: following.reverse() };
}

export async function routeOf(folder: string, commit: string): Promise<Route> {
  const tips = await git(folder, [
    "rev-list",
    "--no-walk=unsorted",
    "--ignore-missing",
    ...DEFAULT_BRANCHES,
    "HEAD",
    "--",
  ]);
  for (const tip of linesOf(tips)) {
    const descendants = await git(folder, ["rev-list", "--ancestry-path", "--parents", `${commit}..${tip}`, "--"]);
    const rows = linesOf(descendants).map((line) => line.split(" "));
    const parentsOf = new Map(rows.map(([hash = "", ...parents]) => [hash, parents]));
    if (tip === commit || parentsOf.has(tip)) return walkDown(tip, commit, parentsOf);
  }
  return { merges: [], following: [] };
}

/** After a fast-forward, the message is all that tells which side of a merge was the default branch. */
export async function mergesDefaultBranch(folder: string, merge: string): Promise<boolean> {
  return MERGES_DEFAULT.test(await git(folder, ["log", "-1", "--no-show-signature", "--format=%s", merge, "--"]));
}

/** Fetches a commit that is not here, and changes no ref. Returns why that failed, if it did. */
export async function obtain(folder: string, commit: string): Promise<string | undefined> {
  // Git would take anything else for a refspec.
  if (field.commit.safeParse(commit).data !== commit) return "it is no hash";
  if (await succeeds(folder, ["cat-file", "-e", `${commit}^{commit}`])) return undefined;
  const remotes = linesOf(await git(folder, ["remote"]));
  const remote = remotes.includes("origin") ? "origin" : remotes[0];
  if (!remote) return "the repository has no remote";
  const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
  return git(folder, ["fetch", ...flags, "--", remote, commit], { timeout: FETCH_MS }).then(
    () => undefined,
    complaintOf,
  );
}

/** The commit of the branch at `head` that makes the same change as `commit`, given that the branch landed as `landed`. */
export async function findOriginal(
  folder: string,
  commit: string,
  { head, landed }: Record<"head" | "landed", string>,
): Promise<string | undefined> {
  const originals = linesOf(await git(folder, ["rev-list", "--no-merges", `${landed}..${head}`, "--"]));
  // Small patches recur. A rebase makes no more commits than the branch had, and none that the branch already held.
  const rebased = await git(folder, ["rev-list", "--first-parent", `-${originals.length}`, `${head}..${landed}`, "--"]);
  if (!linesOf(rebased).includes(commit)) return undefined;
  // Without context, since a rebase can change the lines around a patch.
  const diff = ["diff-tree", "--stdin", "--root", "--full-index", "-p", "-U0"];
  const patches = await git(folder, diff, { input: `${[commit, ...originals].join("\n")}\n` });
  const ids = linesOf(await git(folder, ["patch-id", "--stable"], { input: `${patches}\n` })).map((line) =>
    line.split(" "),
  );
  const wanted = ids.find(([, hash]) => hash === commit)?.[0];
  return ids.find(([id, hash]) => id === wanted && hash !== commit)?.[1];
}

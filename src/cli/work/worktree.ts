// Gives each task a worktree and a branch of its own. Nothing here deletes a branch or an uncommitted file.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Task } from "../../schema/tasks.ts";
import { withLock } from "./locks.ts";
import { branchOf, homeOf, safeName } from "./names.ts";
import { defaultRef, fetchBranches, firstRef, git, type Repository, succeeds } from "./repository.ts";

export interface Worktree {
  path: string;
  branch: string;
  remote: string | undefined;
  isContinued: boolean;
  isFetched: boolean;
  /** The branches of dependencies that the default branch does not contain. */
  unmerged: string[];
}

const pathOf = ({ gitDir }: Repository, id: string): string => join(homeOf(gitDir), "trees", safeName(id));
const localRef = (id: string): string => `refs/heads/${branchOf(id)}`;
const remoteRef = ({ remote }: Repository, id: string): string | undefined =>
  remote && `refs/remotes/${remote}/${branchOf(id)}`;

/** Git fails where two processes fetch, or add a worktree, at once. */
const inTurn = <Result>({ gitDir }: Repository, signal: AbortSignal, work: () => Promise<Result>): Promise<Result> =>
  withLock(join(gitDir, "cairn-work.lock"), signal, work);

async function unmergedBranches(repository: Repository, ids: string[], base: string): Promise<string[]> {
  const branches: string[] = [];
  for (const id of ids) {
    const ref = await firstRef(repository, [remoteRef(repository, id), localRef(id)]);
    if (ref && !(await succeeds(repository.gitDir, ["merge-base", "--is-ancestor", ref, base])))
      branches.push(ref.replace(/^refs\/\w+\//, ""));
  }
  return branches;
}

export function openWorktree(repository: Repository, { id, depends_on }: Task, signal: AbortSignal): Promise<Worktree> {
  const { gitDir, remote } = repository;
  const [path, branch] = [pathOf(repository, id), branchOf(id)];
  return inTurn(repository, signal, async () => {
    const isFetched = await fetchBranches(repository, signal);
    signal.throwIfAborted();
    const base = await defaultRef(repository);
    const local = await firstRef(repository, [localRef(id)]);
    const pushed = await firstRef(repository, [remoteRef(repository, id)]);
    if (!existsSync(path)) {
      // Git still lists a worktree whose folder somebody deleted, and would refuse to add it.
      if (local) await succeeds(gitDir, ["worktree", "remove", path]);
      const source = local ? [path, branch] : ["--no-track", "-b", branch, path, pushed ?? base];
      await git(gitDir, ["worktree", "add", "--quiet", ...source], { signal });
    } else if (!(await succeeds(gitDir, ["rev-parse", "--resolve-git-dir", join(path, ".git")]))) {
      throw new Error(`${path} is no longer a worktree of this repository. Move it away.`);
    }
    // An attempt on another machine may have gone further.
    if (local && pushed) await succeeds(path, ["merge", "--ff-only", "--quiet", pushed], { signal });
    const unmerged = await unmergedBranches(repository, depends_on, base);
    return { path, branch, remote, isContinued: Boolean(local ?? pushed), isFetched, unmerged };
  });
}

/** Git refuses where there are uncommitted files. It would not where commits are on no branch. */
export async function removeIfClean(repository: Repository, id: string, signal: AbortSignal): Promise<void> {
  const path = pathOf(repository, id);
  if (!(await succeeds(path, ["symbolic-ref", "--quiet", "HEAD"]))) return;
  const remove = ["-c", "status.showUntrackedFiles=normal", "worktree", "remove", path];
  await inTurn(repository, signal, () => succeeds(repository.gitDir, remove));
}

// The git repository that the runner was started in, and its default branch.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { CliError, EXIT } from "../common/output.ts";
import { inheritedEnvironment } from "./environment.ts";

const FETCHED_DEFAULT = "refs/cairn/default";
export const FETCH_MS = 120_000;
const MAX_OUTPUT_BYTES = 500_000_000;

export interface Repository {
  /** The folder that all its worktrees share. */
  gitDir: string;
  remote: string | undefined;
}

interface GitOptions {
  signal?: AbortSignal;
  timeout?: number;
  input?: string;
}

export async function git(cwd: string, args: string[], { input, ...limits }: GitOptions = {}): Promise<string> {
  const env = { ...inheritedEnvironment(), GIT_TERMINAL_PROMPT: "0", LC_ALL: "C" };
  const running = promisify(execFile)("git", args, { cwd, env, maxBuffer: MAX_OUTPUT_BYTES, ...limits });
  // Where git ends before it has read its input, its own error says why.
  running.child.stdin?.on("error", () => undefined).end(input);
  return (await running).stdout.trim();
}

export function succeeds(cwd: string, args: string[], limits?: GitOptions): Promise<boolean> {
  return git(cwd, args, limits).then(
    () => true,
    () => false,
  );
}

export async function firstRef({ gitDir }: Repository, refs: (string | undefined)[]): Promise<string | undefined> {
  for (const ref of refs) if (ref && (await succeeds(gitDir, ["rev-parse", "--verify", "--quiet", ref]))) return ref;
  return undefined;
}

/** The remote's default branch as it was last fetched, or else the local one. */
export async function defaultRef(repository: Repository): Promise<string> {
  const fetched = repository.remote && FETCHED_DEFAULT;
  const ref = await firstRef(repository, [fetched, "refs/heads/main", "refs/heads/master", "HEAD"]);
  if (!ref) throw new CliError(EXIT.usage, "This repository has no commit to start a branch from. Make one.");
  return ref;
}

/** Fetches the default branch and those of tasks, and says whether that worked. */
export async function fetchBranches({ remote }: Repository, signal: AbortSignal): Promise<boolean> {
  if (!remote) return true;
  const refspecs = [`+HEAD:${FETCHED_DEFAULT}`, `+refs/heads/cairn/*:refs/remotes/${remote}/cairn/*`];
  const limits = { signal, timeout: FETCH_MS };
  // From the runner's own folder, since a remote's address can be a relative path.
  return succeeds(".", ["fetch", "--quiet", "--no-write-fetch-head", "--", remote, ...refspecs], limits);
}

export async function findRepository(): Promise<Repository | undefined> {
  const gitDir = await git(".", ["rev-parse", "--path-format=absolute", "--git-common-dir"]).catch((error) => {
    if (error.code === "ENOENT" || error.message.includes("not a git repository")) return undefined;
    throw new CliError(EXIT.usage, error.message);
  });
  if (!gitDir) return undefined;
  const remotes = (await git(gitDir, ["remote"])).split("\n");
  const repository = { gitDir, remote: remotes.includes("origin") ? "origin" : remotes[0] || undefined };
  await defaultRef(repository);
  return repository;
}

// Finds the commits that an agent made, from git's reflog. That needs no git hook, and shows amended commits too.
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import type { Session } from "./session.ts";
import type { Step } from "./step.ts";

/** The reflog's words for making a commit, as against moving to one that exists. */
const MAKES_COMMIT =
  /^(commit|revert|am|cherry-pick(?!: fast-forward))\b|^[^:]*\((pick|reword|edit|squash|fixup|continue)\):|: Merge made by/;
const RUNS_COMMIT = /\bgit\b.*\b(commit|merge|rebase|cherry-pick|revert|am|pull)\b/;
const ENTERS_FOLDER = /\b(?:cd|git -C) +(?:"([^"]+)"|'([^']+)'|([^\s;&|)]+))/g;
/** The line that `git commit` prints. */
const ANNOUNCED = /^\[[^\]\n]+ ([0-9a-f]{7,40})\] /gm;
const MOST_ENTRIES = 500;
const LOG = ["log", "--no-show-signature", "--date=unix"];
/** The arguments with which git prints what `parseReflog` reads. */
export const REFLOG = [...LOG, "--walk-reflogs", `-${MOST_ENTRIES}`, "--format=%H %gd %gs"];

/** Gives no lines where there is no git or no repository. */
function gitLines(folder: string, ...args: string[]): string[] {
  const options = { encoding: "utf8", timeout: 2000 } as const;
  const { stdout } = spawnSync("git", ["-C", folder, ...args], options);
  return (stdout ?? "").split("\n").filter(Boolean);
}

/** The commits that were made, oldest first. */
export function parseReflog(lines: string[]): { hash: string; seconds: number }[] {
  return lines
    .flatMap((line) => {
      const [, hash = "", seconds, action = ""] = /^(\w+) \S*\{(\d+)\} (.*)/.exec(line) ?? [];
      return MAKES_COMMIT.test(action) ? { hash, seconds: Number(seconds) } : [];
    })
    .reverse();
}

const madeIn = (folder: string): ReturnType<typeof parseReflog> => parseReflog(gitLines(folder, ...REFLOG));

/** Codex does not tell hooks where a command ran, so the output is the only trace of a commit in another worktree. */
function announcedIn(output: unknown, folder: string): { hash: string; seconds: number }[] {
  const hashes = [...String(output).matchAll(ANNOUNCED)].map(([, hash]) => hash as string).slice(0, MOST_ENTRIES);
  if (hashes.length === 0) return [];
  return gitLines(folder, ...LOG, "--no-walk=unsorted", "--ignore-missing", "--format=%H %ct", ...hashes).map(
    (line) => {
      const [hash = "", seconds] = line.split(" ");
      return { hash, seconds: Number(seconds) };
    },
  );
}

/** The commits that are new in the agent's folder, and in those where its command committed. They count as seen. */
export function takeNewCommits({ commits }: Session, { cwd, tool }: Step): string[] {
  const { command, dir_path = "." } = tool?.input ?? {};
  const made = madeIn(cwd);
  if (typeof command === "string" && RUNS_COMMIT.test(command)) {
    const entered = [...command.matchAll(ENTERS_FOLDER)].map((match) => match.slice(1).join(""));
    const folders = new Set([".", ...entered].map((folder) => resolve(cwd, dir_path, folder)));
    folders.delete(cwd);
    made.push(...[...folders].flatMap(madeIn), ...announcedIn(tool?.output, cwd));
  }
  const since = Math.floor(Date.parse(commits.since) / 1000);
  const recent = new Set(made.filter(({ seconds }) => seconds >= since).map(({ hash }) => hash));
  const unseen = [...recent].filter((hash) => !commits.seen.includes(hash));
  commits.seen.push(...unseen);
  return unseen;
}

/** Whatever was committed until now is not the agent's. The reflog counts whole seconds, so this second's are noted. */
export function skipCommits(session: Session, step: Step): void {
  session.commits.since = step.at;
  takeNewCommits(session, step);
}

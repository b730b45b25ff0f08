// From what the user typed, FILE:LINE or a commit, to a commit.

import { realpathSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { COMMIT_PREFIX } from "../../schema/pulls.ts";
import { CliError, EXIT } from "../common/output.ts";
import { git } from "../work/repository.ts";

export interface Target {
  /** Null for a line that is not committed. It may be short where there is no `folder`. */
  hash: string | null;
  /** A folder of the repository, if that has the commit. */
  folder?: string;
}

const LINE = /^(.+):(\d+):?\s*$/s;

const usage = (message: string): CliError => new CliError(EXIT.usage, message);
const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;

/** Git's own words for why it failed. */
export function complaintOf(error: unknown): string {
  const { code, stderr, message } = error as Error & { code?: string; stderr?: string };
  if (code === "ENOENT") return "git is not installed";
  return /^(?:fatal|error): (.*?)\.?$/m.exec(stderr ?? "")?.[1] ?? message.trim();
}

export async function isShallow(folder: string): Promise<boolean> {
  return (await git(folder, ["rev-parse", "--is-shallow-repository"])) === "true";
}

export function tooShallow(lack: string): CliError {
  return usage(`This is a shallow clone, which lacks the history to tell ${lack}. Run \`git fetch --unshallow\`.`);
}

async function blame(path: string, line: number): Promise<Target> {
  if (!isFile(path)) throw usage(`There is no file ${path}.`);
  if (line === 0) throw usage("Lines count from 1.");
  // From the file's own folder, so that the path may lead into any repository.
  const file = realpathSync(path);
  const folder = dirname(file);
  const args = ["blame", "--porcelain", "-L", `${line},${line}`, "--", basename(file)];
  const blamed = await git(folder, args).catch((error: unknown) => {
    const complaint = complaintOf(error);
    if (/^no such (path|ref)/.test(complaint)) return "0";
    const length = /has only (\d+ lines?)$/.exec(complaint)?.[1];
    if (length) throw usage(`Line ${line} is past the end of ${path}, which has ${length}.`);
    throw usage(`Cannot blame ${path}: ${complaint}.`);
  });
  const [hash = ""] = blamed.split(" ", 1);
  if (/^0+$/.test(hash)) return { hash: null };
  // The oldest commit of a shallow clone is blamed for all that came before it.
  if ((await isShallow(folder)) && (await git(folder, ["rev-parse", `${hash}^@`])) === "")
    throw tooShallow("which commit wrote that line");
  return { hash, folder };
}

async function resolveCommit(name: string): Promise<Target> {
  try {
    return { hash: await git(".", ["rev-parse", "--verify", "--end-of-options", `${name}^{commit}`]), folder: "." };
  } catch (error) {
    if (complaintOf(error).endsWith("is ambiguous")) throw usage(`The hash ${name} is ambiguous. Give more digits.`);
    // The server may know a commit that this machine lacks, such as the head of a squashed branch.
    if (COMMIT_PREFIX.test(name.toLowerCase())) return { hash: name.toLowerCase() };
    throw usage(`"${name}" is neither FILE:LINE, nor a commit here, nor 7 or more digits of a hash.`);
  }
}

export function locate(typed: string): Promise<Target> {
  const [, path, line] = LINE.exec(typed) ?? [];
  if (path === undefined) return resolveCommit(typed.trim());
  // Compilers and editors print FILE:LINE:COLUMN, often with a colon after it.
  const [, shorter, earlier] = LINE.exec(path) ?? [];
  return shorter && !isFile(path) && isFile(shorter) ? blame(shorter, Number(earlier)) : blame(path, Number(line));
}

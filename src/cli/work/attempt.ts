// One attempt at a claimed task, from its worktree to its release.
import { join } from "node:path";
import { isFinal } from "../../core/model/moves.ts";
import type { Task } from "../../schema/tasks.ts";
import { knownSecrets, scrubText } from "../agent/capture/scrub.ts";
import { taskPath } from "../common/client.ts";
import { briefingFor, type Claimed } from "./briefing.ts";
import { isHeld, keepLease } from "./lease.ts";
import { withLock } from "./locks.ts";
import { homeOf, safeName } from "./names.ts";
import { insist } from "./outage.ts";
import { runCommand } from "./process.ts";
import { askLead, lacksLimit, MAX_ATTEMPTS, release } from "./release.ts";
import type { Runner } from "./runner.ts";
import { commitsMadeIn, Output, storeOutput } from "./transcript.ts";
import { openWorktree, removeIfClean } from "./worktree.ts";

export interface Outcome {
  summary: string;
  /** Left out where the attempt says nothing about whether the command works. */
  isQuickFailure?: boolean;
}

interface Ending {
  reason: string;
  isQuick: boolean;
  /** The runner ended the command. */
  wasCut: boolean;
  /** Those that the command made. */
  commits: string[];
}

function lockPath({ repository }: Runner, id: string): string {
  return join(homeOf(repository?.gitDir ?? process.cwd()), "locks", safeName(id));
}

async function runUnderLease(runner: Runner, claimed: Claimed, output: Output): Promise<Ending> {
  const { options, repository, stopped } = runner;
  const controller = new AbortController();
  const { signal } = controller;
  const end = (reason: string): void => controller.abort(reason);
  const stop = (): void => end("The runner was stopped.");
  const timer = setTimeout(end, options.timeout * 1000, `The time limit of ${options.timeout} seconds was reached.`);
  stopped.addEventListener("abort", stop, { signal });
  if (stopped.aborted) stop();
  // The lease must outlast a command that is slow to end.
  const over = new AbortController();
  void keepLease(runner, claimed, over.signal, end);

  const { reason, isQuick, commits } = await withLock(lockPath(runner, claimed.task.id), signal, async (lock) => {
    const worktree = repository && (await openWorktree(repository, claimed.task, signal));
    const input = briefingFor(runner.prompt, claimed, worktree);
    const earlier = await commitsMadeIn(worktree);
    const { how, isQuick } = await runCommand(runner, claimed, {
      cwd: worktree?.path ?? process.cwd(),
      input,
      output,
      lock,
      signal,
    });
    const commits = (await commitsMadeIn(worktree)).filter((hash) => !earlier.includes(hash));
    return { reason: `The command ${how} while it held the task.`, isQuick, commits };
  }).catch(async (error: Error) => ({
    reason: await scrubText(`The attempt could not begin: ${error.message}`, knownSecrets([])),
    isQuick: true,
    commits: [],
  }));
  const ending = { reason: signal.aborted ? signal.reason : reason, isQuick, wasCut: signal.aborted, commits };
  clearTimeout(timer);
  controller.abort();
  over.abort();
  return ending;
}

/** It is not finished, parked, asked about or split, so it will be handed out again. */
function comesBack({ status, waiting, question, subtasks }: Task): boolean {
  return !isFinal(status) && !waiting && !question && subtasks.open === 0;
}

async function settle(runner: Runner, claimed: Claimed, ending: Ending): Promise<Outcome> {
  const { repository, stopped } = runner;
  const { reason, isQuick, wasCut } = ending;
  const task = await insist<Task>(runner, "GET", taskPath(claimed.task.id));
  const isQuickFailure = wasCut ? undefined : isQuick && comesBack(task);
  if (isHeld(task, claimed)) {
    const mayAsk = task.attempts >= MAX_ATTEMPTS && !task.question && !stopped.aborted;
    const asks = mayAsk && (await lacksLimit(runner, task).catch(() => false));
    if (asks) await askLead(runner, task, task.attempts);
    await release(runner, claimed, reason);
    return { summary: `released${asks ? ", and asked a lead" : ""}. ${reason}`, isQuickFailure };
  }
  if (repository && (isFinal(task.status) || task.waiting?.for === "gates"))
    await withLock(lockPath(runner, task.id), AbortSignal.abort(), () =>
      removeIfClean(repository, task.id, stopped),
    ).catch(() => undefined); // The lock is taken if the next attempt has begun, and then the worktree stays.
  const state = `${task.status}${task.waiting ? `, waits for ${task.waiting.for}` : ""}`;
  if (wasCut) return { summary: `${state}. ${reason}` };
  return { summary: comesBack(task) ? `${state}, and given back unfinished` : state, isQuickFailure };
}

export async function attempt(runner: Runner, claimed: Claimed): Promise<Outcome> {
  const { task } = claimed;
  // Earlier attempts can end where no runner sees it, as when a lease lapses.
  if (task.attempts > MAX_ATTEMPTS && (await lacksLimit(runner, task))) {
    await askLead(runner, task, task.attempts - 1);
    await release(runner, claimed, "The runner started no command, and asked a lead instead.");
    return { summary: "asked a lead, since its attempts are used up" };
  }
  const output = new Output();
  const ending = await runUnderLease(runner, claimed, output);
  const [outcome, note] = await Promise.all([
    settle(runner, claimed, ending),
    storeOutput(runner, claimed, output, ending.commits).catch(
      (error: Error) => ` (its output was not stored: ${error.message})`,
    ),
  ]);
  return { ...outcome, summary: outcome.summary + (note ?? "") };
}

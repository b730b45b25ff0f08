// Runs the command once, in a process group of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { CliError, EXIT } from "../common/output.ts";
import type { Claimed } from "./briefing.ts";
import { inheritedEnvironment } from "./environment.ts";
import { guardGroup } from "./guard.ts";
import type { Runner } from "./runner.ts";
import type { Output } from "./transcript.ts";

/** A process that left the group can hold the pipes open for ever. */
const DRAIN_MS = 1000;
const QUICK_MS = 60_000;
/** An agent whose model refuses its key tries again for minutes before it exits with an error. */
const QUICK_ERROR_MS = 600_000;

export interface Exit {
  how: string;
  isQuick: boolean;
}

interface Launch {
  cwd: string;
  input: string;
  output: Output;
  lock: number;
  signal: AbortSignal;
}

function environmentFor({ server }: Runner, { task, claim }: Claimed, cwd: string): NodeJS.ProcessEnv {
  return {
    ...inheritedEnvironment(),
    PWD: cwd,
    CAIRN_URL: server.url,
    CAIRN_TOKEN: server.token,
    CAIRN_ID_TOKEN: server.token ? undefined : process.env.CAIRN_ID_TOKEN,
    CAIRN_TASK: task.id,
    CAIRN_CLAIM_ID: claim.claim_id,
  };
}

/** Returns once the whole group is gone, and says how the command ended. `signal` ends it early. */
export async function runCommand(runner: Runner, claimed: Claimed, launch: Launch): Promise<Exit> {
  const { cwd, input, output, lock, signal } = launch;
  signal.throwIfAborted();
  const started = Date.now();
  const child = spawn(runner.executable, runner.args, {
    cwd,
    env: environmentFor(runner, claimed, cwd),
    detached: true,
  });
  if (child.pid === undefined) {
    const [error] = await once(child, "error");
    throw new CliError(EXIT.usage, `The command cannot be started (${error.message}).`);
  }
  const endGroup = guardGroup(child.pid, lock);
  const closed = once(child, "close");
  // A command need not read its input.
  child.stdin.on("error", () => undefined).end(input);
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.add(chunk));

  await Promise.race([once(child, "exit"), once(signal, "abort")]);
  const isQuick = Date.now() - started < (child.exitCode === 0 ? QUICK_MS : QUICK_ERROR_MS);
  await endGroup();
  await Promise.race([closed, sleep(DRAIN_MS, undefined, { ref: false })]);
  for (const stream of child.stdio) stream?.destroy();
  return { how: child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`, isQuick };
}

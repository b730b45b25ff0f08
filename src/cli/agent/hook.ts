// What an agent program runs at each step. It never uses the network, and never fails.
// Most steps are of sessions that hold no claim, so whatever recording needs is loaded only when it is used.
import { existsSync, readFileSync, writeSync } from "node:fs";
import { statePath } from "../common/user-files.ts";
import { connectionOf, leaveSign } from "./capture/connection.ts";
import { forgetOldPrompts, forgetPrompt } from "./capture/prompt.ts";
import type { Outcome } from "./capture/record.ts";
import { isDue, postpone, unsentSessions } from "./capture/schedule.ts";
import { readStep, type Step } from "./capture/step.ts";
import { programNamed } from "./programs/all.ts";
import type { HookInput } from "./programs/program.ts";

const [STDIN, STDOUT] = [0, 1];

function mayBeRecorded({ moment, tool, key }: Step): boolean {
  const mayStart = moment === "prompt" || tool?.operation === "task_claim" || Boolean(process.env.CAIRN_CLAIM_ID);
  return mayStart || existsSync(statePath("sessions", key));
}

async function startBackgroundWork({ program, moment, key }: Step, { sendsNow, checksLease }: Outcome): Promise<void> {
  // A new session also sends what a killed one left.
  const due = unsentSessions().filter((other) => moment === "start" || isDue(other));
  for (const other of due) postpone(other);
  const deliver = [...new Set(sendsNow ? [key, ...due] : due)];
  if (deliver.length === 0 && !checksLease) return;
  const { detach } = await import("./capture/detach.ts");
  detach({ program, deliver, checkLeases: checksLease ? [key] : [] });
}

function answer(hookEventName: string, { sendBack, notice }: Outcome): void {
  if (sendBack) writeSync(STDOUT, JSON.stringify({ decision: "block", reason: sendBack }));
  if (notice) writeSync(STDOUT, JSON.stringify({ hookSpecificOutput: { hookEventName, additionalContext: notice } }));
}

function parseInput(text: string): HookInput {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message would quote the input, which can hold secrets.
    throw new Error("Its input was not JSON.");
  }
}

async function runHook(name: string): Promise<void> {
  const text = readFileSync(STDIN, "utf8");
  const connection = connectionOf(name);
  if (!connection) return;
  leaveSign(name, "fired");
  const input = parseInput(text);
  const step = readStep(programNamed(name), input);
  const outcome = mayBeRecorded(step) ? await (await import("./capture/record.ts")).record(step, connection) : {};
  if (step.moment === "end" || (step.moment === "stop" && !outcome.sendBack)) forgetPrompt(step.key);
  if (step.moment === "start") forgetOldPrompts();
  answer(input.hook_event_name, outcome);
  await startBackgroundWork(step, outcome);
}

const program = process.argv[2] as string;
runHook(program)
  .catch((error: Error) => leaveSign(program, "failed", error.message))
  // Even a full disk must not show in the agent's work.
  .catch(() => undefined);

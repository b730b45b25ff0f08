// Claims tasks for free slots, one call at a time, until it is stopped.
import { setMaxListeners } from "node:events";
import type { ClaimResult } from "../../schema/trail.ts";
import { request } from "../common/client.ts";
import { CliError, EXIT } from "../common/output.ts";
import { attempt, type Outcome } from "./attempt.ts";
import type { Claimed } from "./briefing.ts";
import { homeOf } from "./names.ts";
import { isOutage, pause, RETRY_MS } from "./outage.ts";
import { prepareRunner, type Runner, type WorkOptions } from "./runner.ts";
import { type Slot, takeSlots } from "./slots.ts";
import { type Status, statusBoard } from "./status.ts";

/** A stop waits for the open call, because a server that misses the hang-up would claim a task for nobody. */
const WAIT_SECONDS = 10;
const MAX_QUICK_FAILURES = 5;

function claimFor({ server, options }: Runner, slot: Slot): Promise<ClaimResult> {
  return request({ ...server, answerSeconds: 2 * WAIT_SECONDS }, "POST", "/claims", {
    project_id: options.project,
    label: options.label,
    agent_id: slot.agentId,
    resume: true,
    lease_seconds: options.lease,
    wait_seconds: slot.mayHoldClaim || options.untilIdle ? 0 : WAIT_SECONDS,
  });
}

async function fillSlots(runner: Runner, slots: Slot[], status: Status): Promise<void> {
  const { options, stopped } = runner;
  const failures = { count: 0, last: "", pauseUntil: 0 };
  let isDown = false;

  async function run(slot: Slot, claimed: Claimed): Promise<void> {
    const { id, attempts, title } = claimed.task;
    status.show(slot.number, `${id}, attempt ${attempts}: ${title}`);
    const { summary, isQuickFailure } = await attempt(runner, claimed).catch(
      (error: Error): Outcome => ({ summary: error.message, isQuickFailure: !isOutage(error) || undefined }),
    );
    status.note(`${id}: ${summary}`, slot.number);
    status.show(slot.number, "idle");
    if (isQuickFailure === false) failures.count = 0;
    if (isQuickFailure) {
      failures.count++;
      Object.assign(failures, { last: `${id}: ${summary}`, pauseUntil: Date.now() + 1000 * 2 ** failures.count });
    }
    slot.running = undefined;
  }

  while (!stopped.aborted) {
    if (failures.count >= MAX_QUICK_FAILURES)
      throw new CliError(EXIT.usage, `Stopped after ${failures.count} quick failures in a row. ${failures.last}`);
    const backOff = failures.pauseUntil - Date.now();
    if (backOff > 0) {
      status.note(`Backing off for ${Math.ceil(backOff / 1000)} seconds after a quick failure.`);
      // A timer can fire a moment early.
      await pause(backOff + 10, stopped);
      continue;
    }
    const running = slots.flatMap((slot) => slot.running ?? []);
    const free = slots.filter((slot) => !slot.running);
    const slot = free.find(({ mayHoldClaim }) => mayHoldClaim) ?? free[0];
    if (!slot) {
      await Promise.race(running);
      continue;
    }
    const claiming = claimFor(runner, slot);
    runner.claiming = Promise.allSettled([claiming]);
    const result = await claiming.catch((error: Error) => {
      if (!isOutage(error)) throw error;
      if (!isDown) status.note(`Waiting for the server. ${error.message}`);
    });
    isDown = !result;
    slot.mayHoldClaim = isDown;
    if (!result) await pause(RETRY_MS, stopped);
    else if (result.task) slot.running = run(slot, result as Claimed);
    else if (options.untilIdle && !free.some(({ mayHoldClaim }) => mayHoldClaim)) {
      if (running.length === 0) return status.note(result.reason ?? "No task is ready.");
      await Promise.race([...running, pause(WAIT_SECONDS * 1000, stopped)]);
    }
  }
}

export async function work(command: string[], options: WorkOptions): Promise<void> {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const runner = await prepareRunner(command, options, stop.signal);
  const slots = await takeSlots(homeOf(runner.repository?.gitDir ?? process.cwd()), options.parallel);
  const status = statusBoard(slots.length, options);
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => {
      status.note("Stopping, which can take 10 seconds.");
      stop.abort();
    });
  }
  try {
    await fillSlots(runner, slots, status);
  } finally {
    await Promise.all(slots.map(({ running }) => running));
    // Ends any pause that would keep the process alive.
    stop.abort();
  }
}

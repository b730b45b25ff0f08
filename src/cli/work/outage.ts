// Rides out a server that restarts or is overloaded.
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, request } from "../common/client.ts";
import type { Runner } from "./runner.ts";

export const RETRY_MS = 2000;
const ANSWER_SECONDS = 15;

/** An error without a code did not come from Cairn, but from the network or a proxy. */
export function isOutage(error: unknown): boolean {
  return [undefined, "ERR_UNAVAILABLE", "ERR_RATE_LIMITED"].includes(codeOf(error));
}

/** Ends early, and without an error, on `signal`. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => undefined);
}

/** Repeats a call for as long as a lease lasts, or until the runner is stopped. A write must be safe to repeat. */
export async function insist<Reply>(runner: Runner, method: string, path: string, body?: object): Promise<Reply> {
  const { server, options, stopped } = runner;
  for (const end = Date.now() + options.lease * 1000; ; await pause(RETRY_MS, stopped)) {
    try {
      return await request({ ...server, answerSeconds: ANSWER_SECONDS }, method, path, body);
    } catch (error) {
      if (!isOutage(error) || stopped.aborted || Date.now() > end) throw error;
    }
  }
}

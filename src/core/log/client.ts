import { waitUntil } from "cloudflare:workers";
import type { Env } from "../env.ts";
import { Failure } from "../errors.ts";
import { toFailure } from "../faults.ts";
import { HASH_BYTES } from "../proof/hash.ts";
import { callObject, type Outcome } from "../rpc.ts";
import type { Log, LogView } from "./log.ts";
import type { Divergence } from "./store.ts";

export const WAKE_INTERVAL_MS = 1000;

let lastWake = 0;

function logStub(env: Env): Log {
  return env.LOG.getByName("log") as unknown as Log;
}

export function askLog<T>(env: Env, question: (log: Log) => Promise<Outcome<T>>): Promise<T> {
  return callObject(() => question(logStub(env)));
}

/** Tells the log that there are new entries. Nobody waits for it, and the cron covers a lost call. */
export function wakeLog(env: Env): void {
  if (Date.now() - lastWake < WAKE_INTERVAL_MS) return;
  lastWake = Date.now();
  waitUntil(logStub(env).wake().catch(toFailure));
}

/** One hash out of what `Log.leaves` returned. */
export function leafAt(leaves: Uint8Array, position: number): Uint8Array {
  return leaves.subarray(position * HASH_BYTES, (position + 1) * HASH_BYTES);
}

export function divergedFailure({ index, cause }: Divergence, status?: number): Failure {
  return new Failure(
    "ERR_LOG_DIVERGED",
    `The database and the signed log disagree at index ${index}: ${cause}. An operator must restore the database or restart the log.`,
    { first_bad_index: index },
    status,
  );
}

/** The log, caught up with D1. */
export function pinLog(env: Env, taskId?: string): Promise<LogView> {
  return askLog(env, (log) => log.pin(taskId));
}

/** The same, but throws if the two have diverged. */
export async function pinSoundLog(env: Env, status?: number): Promise<LogView> {
  const view = await pinLog(env);
  if (view.divergence) throw divergedFailure(view.divergence, status);
  return view;
}

/** Has the log look at an entry that did not match it, and returns the failure to raise. */
export async function reportDivergence(env: Env, index: number): Promise<Failure> {
  const divergence = await askLog(env, (log) => log.suspect(index));
  return divergedFailure(divergence ?? { index, cause: "the entry changed while it was read" });
}

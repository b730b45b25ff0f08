// The operating system holds these locks until each process that has the descriptor closes it or dies.
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const RETRY_MS = 50;

/** Returns the descriptor that holds the lock, or undefined if the lock is taken. */
export async function lockIfFree(path: string): Promise<number | undefined> {
  // A native module, which the other commands must not need.
  const { tryLock } = await import("fs-native-extensions");
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const descriptor = openSync(path, "a", 0o600);
  if (tryLock(descriptor)) return descriptor;
  closeSync(descriptor);
  return undefined;
}

export async function withLock<Result>(
  path: string,
  signal: AbortSignal,
  work: (descriptor: number) => Promise<Result>,
): Promise<Result> {
  for (; ; await sleep(RETRY_MS, undefined, { signal })) {
    const descriptor = await lockIfFree(path);
    if (descriptor !== undefined) return work(descriptor).finally(() => closeSync(descriptor));
  }
}

// When each session's parts go out next. A session is listed here for as long as it has anything unsent.
import { rmSync } from "node:fs";
import { keep, namesIn, readKept, statePath } from "../../common/user-files.ts";

const INTERVAL_MS = 120_000;

const duePath = (key: string): string => statePath("due", key);

export const unsentSessions = (): string[] => namesIn(statePath("due"));

export const postpone = (key: string): void => keep(duePath(key), Date.now() + INTERVAL_MS);

export const unschedule = (key: string): void => rmSync(duePath(key), { force: true });

export function schedule(key: string): void {
  if (readKept(duePath(key)) === undefined) postpone(key);
}

export const isDue = (key: string): boolean => (readKept<number>(duePath(key)) ?? Infinity) <= Date.now();

// Two servers on one folder would run two copies of each Durable Object, and sign two different logs.
// The operating system holds these locks, so they outlast any suspension and end with the process.
import { closeSync, mkdirSync, openSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { databaseFiles } from "../common/data-folder.ts";
import { CliError, EXIT } from "../common/output.ts";

/** Long enough for a server that was just stopped to go, and for a killed one's marker to go stale. */
const WAIT_MS = 4000;
const RETRY_MS = 100;
const MARKER_STALE_MS = 2000;
const YEAR_MS = 365 * 24 * 60 * 60 * 1000;

/** Returns the descriptor that holds the lock, or undefined if another process has one on the file. */
async function tryLockFile(path: string): Promise<number | undefined> {
  // A native module, which the other commands must not need.
  const { tryLock } = await import("fs-native-extensions");
  const descriptor = openSync(path, "a", 0o600);
  try {
    if (tryLock(descriptor)) return descriptor;
  } catch (error) {
    // This is how Windows says that the lock is taken.
    if ((error as NodeJS.ErrnoException).code !== "EBUSY") throw error;
  }
  closeSync(descriptor);
  return undefined;
}

/** SQLite locks the files that it has open. That shows a suspended 1.0 server, or a workerd that outlived its command. */
async function isDatabaseOpen(folder: string): Promise<boolean> {
  for (const path of await databaseFiles(folder)) {
    const descriptor = await tryLockFile(path);
    if (descriptor === undefined) return true;
    closeSync(descriptor);
  }
  return false;
}

/** A 1.0 server knows only this marker: a directory that it touches each second, and takes over once it is stale. */
function isMarkerFresh(marker: string): boolean {
  const age = Date.now() - (statSync(marker, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  return Math.abs(age) < MARKER_STALE_MS;
}

/** Dated far ahead, the marker never looks stale to a 1.0 server, however long this process is suspended. */
function holdMarker(marker: string): void {
  const future = new Date(Date.now() + 10 * YEAR_MS);
  mkdirSync(marker, { recursive: true });
  utimesSync(marker, future, future);
  process.once("exit", () => rmSync(marker, { recursive: true, force: true }));
}

const inUse = (folder: string): string =>
  `Another server is using ${folder}. Stop it, or pass another --data. ` +
  "It may be suspended, or be a workerd or another program that still has the database open.";

/** Makes the folder this process's own until it exits. */
export async function lockFolder(folder: string, refusal = inUse(folder)): Promise<void> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const marker = join(folder, "lock");
  let held: number | undefined;
  for (let waited = 0; waited <= WAIT_MS; waited += RETRY_MS) {
    // The file is never removed: two servers could then each lock a file of that name.
    held ??= await tryLockFile(join(folder, "server.lock"));
    if (held !== undefined && !isMarkerFresh(marker) && !(await isDatabaseOpen(folder))) return holdMarker(marker);
    await setTimeout(RETRY_MS);
  }
  throw new CliError(EXIT.usage, refusal);
}

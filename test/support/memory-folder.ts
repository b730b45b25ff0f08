import { existsSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";

const SHARED_MEMORY = "/dev/shm";
/** A container's is 64 MB unless it asks for more. */
const NEEDED_BYTES = 1e9;

/** Where short-lived databases go. workerd waits for the disk at each commit, which takes a third of the tests' time. */
export function memoryFolder(): string {
  if (!existsSync(SHARED_MEMORY)) return tmpdir();
  const { bavail, bsize } = statfsSync(SHARED_MEMORY);
  return bavail * bsize >= NEEDED_BYTES ? SHARED_MEMORY : tmpdir();
}

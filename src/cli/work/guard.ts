// A process beside each command, which ends the command's process group even if the runner is killed or suspended.
import { spawn } from "node:child_process";
import { once } from "node:events";

const BEAT_MS = 1000;
const SILENCE_MS = 15_000;
/** From SIGTERM to SIGKILL. */
const GRACE_MS = 10_000;

const SCRIPT = `
const signal = (name) => { try { return process.kill(-process.argv[1], name); } catch { return false; } };
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
async function endGroup() {
  for (const [name, limit] of [["SIGTERM", ${GRACE_MS}], ["SIGKILL", 1000]]) {
    signal(name);
    for (const end = Date.now() + limit; signal(0) && Date.now() < end; ) await sleep(20);
  }
  process.exit();
}
const silence = setTimeout(endGroup, ${SILENCE_MS});
process.stdin.on("data", () => silence.refresh()).on("close", endGroup);
`;

/** The guard shares `lock`, which so outlasts the group. The result ends the group, and waits until it is gone. */
export function guardGroup(group: number, lock: number): () => Promise<unknown> {
  const guard = spawn(process.execPath, ["-e", SCRIPT, String(group)], {
    detached: true,
    env: {},
    stdio: ["pipe", "ignore", "ignore", lock],
  });
  const exited = once(guard, "exit");
  const beat = setInterval(() => guard.stdin?.write("."), BEAT_MS);
  guard.stdin?.on("error", () => undefined);
  return () => {
    clearInterval(beat);
    guard.stdin?.destroy();
    return exited;
  };
}

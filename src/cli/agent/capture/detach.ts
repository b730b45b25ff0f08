import { spawn } from "node:child_process";
import { dirname, join } from "node:path";

/** Work for the network, which no hook waits for. Each list holds the keys of sessions. */
export interface Job {
  program: string;
  checkLeases: string[];
  deliver: string[];
}

/** Starts the job in a process that outlives the hook and the agent. Its script lies beside the hook's. */
export function detach(job: Job): void {
  const folder = dirname(process.argv[1] as string);
  const options = { cwd: folder, detached: true, stdio: "ignore", windowsHide: true } as const;
  spawn(process.execPath, [join(folder, "background.js"), JSON.stringify(job)], options)
    // The parts stay in the spool for the next try.
    .on("error", () => undefined)
    .unref();
}

import { fork } from "node:child_process";
import { resolve } from "node:path";

// On the global object, so that hosts outlast one test file. They end with the process that started them.
globalThis.idleCommandHosts ??= [];
const idle = globalThis.idleCommandHosts;

function startHost() {
  // Each run is short, so optimising the code costs more than it saves.
  const execArgv = ["--no-opt"];
  const options = { env: {}, execArgv, serialization: "advanced", stdio: ["ignore", "inherit", "inherit", "ipc"] };
  return fork(resolve("test/support/command-host.mjs"), [resolve("dist/cli.js")], options);
}

/** Runs `cairn` in a host that is free, or in a new one. */
export function runInHost(job) {
  const host = idle.pop() ?? startHost();
  return new Promise((ended, crashed) => {
    const onExit = (code) => crashed(new Error(`cairn ${job.args.join(" ")} ended its process with ${code}`));
    host.once("exit", onExit).once("message", (result) => {
      idle.push(host.off("exit", onExit));
      ended(result);
    });
    host.send(job);
  });
}

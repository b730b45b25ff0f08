// Runs the built `cairn` command, and real servers on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { afterAll } from "vitest";
import { restClient } from "./client.ts";
import { runInHost } from "./command-hosts.ts";

const CAIRN = [process.execPath, resolve("dist/cli.js")];
const root = mkdtempSync(join(tmpdir(), "cairn-test-"));
// Neither a developer's own settings nor their kept login may reach the command.
const ENVIRONMENT = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("CAIRN_"))),
  XDG_CONFIG_HOME: root,
};
const servers = [];

export const SECRETS = {
  CAIRN_GITHUB_SECRET: "github-test-secret",
  CAIRN_WEBHOOK_SECRET: `whsec_${btoa("generic-test-secret-of-32-bytes!")}`,
};

afterAll(async () => {
  await Promise.all(servers.map((server) => server.stop()));
  rmSync(root, { recursive: true, force: true });
});

export const newFolder = () => mkdtempSync(join(root, "folder-"));

export function newFile(content) {
  const path = join(newFolder(), "file");
  writeFileSync(path, content);
  return path;
}

export async function run([program, ...args], { env, cwd = root, input } = {}) {
  const child = spawn(program, args, { cwd, env: { ...ENVIRONMENT, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  child.stdin.end(input);
  const [code] = await once(child, "close");
  return { code, ...output };
}

/** The command as a process of its own, for tests of what only a process has: pipes, signals and Node's options. */
export const cairnProcess = (args, options) => run([...CAIRN, ...args], options);

/** The command, in a process that has run it before where that makes no difference. */
export function cairn(args, { env = {}, cwd = root, input } = {}) {
  const needsProcess = args[0] === "serve" || Object.keys(env).some((name) => !name.startsWith("CAIRN_"));
  if (needsProcess) return cairnProcess(args, { env, cwd, input });
  return runInHost({ args, env: { ...ENVIRONMENT, ...env }, cwd, input });
}

export async function startServer({ data = newFolder(), port = 0, env, command = CAIRN, cwd, args: flags = [] } = {}) {
  const [program, ...args] = [...command, "serve", "--port", String(port), "--data", data, ...flags];
  // In a process group of its own, so that a test can kill exactly what it started.
  const child = spawn(program, args, {
    cwd,
    detached: true,
    env: { ...ENVIRONMENT, ...SECRETS, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  const lines = [];
  let isRunning = true;
  closed.then(() => {
    isRunning = false;
  });
  const stop = async (signal = "SIGTERM", pid = -child.pid) => {
    if (isRunning) process.kill(pid, signal);
    return (await closed)[0];
  };
  servers.push({ stop });
  const url = await new Promise((started, failed) => {
    closed.then(([code]) => failed(new Error(`cairn serve exited with ${code}`)));
    createInterface({ input: child.stdout }).on("line", (line) => {
      lines.push(line);
      const address = /cairn connect .* (http:\S+)/.exec(line)?.[1];
      if (address) started(address);
    });
  });
  const token = env?.CAIRN_ADMIN_TOKEN ?? readFileSync(join(data, "admin-token"), "utf8").trim();
  return {
    url,
    data,
    lines,
    stop,
    pid: child.pid,
    admin: restClient(fetch, url, token),
    env: { CAIRN_URL: url, CAIRN_TOKEN: token },
  };
}

/** Exports the server's history with the command, and verifies the file with it. */
export async function exportAndVerify(server, command = undefined, cwd = undefined) {
  const call = (args, options) => (command ? run([...command, ...args], options) : cairn(args, options));
  const file = join(newFolder(), "export.jsonl");
  await call(["export", "-o", file], { env: server.env, cwd });
  const { code, stdout } = await call(["verify", file, "--json", "--key", await server.admin.get("/log/key")], { cwd });
  return { code, ...JSON.parse(stdout) };
}

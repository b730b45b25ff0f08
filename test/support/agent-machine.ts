// A scratch home folder with a repository, on which `cairn` and the hook run with an environment of their own.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { newFolder } from "./node.ts";

export const PATIENT = { timeout: 30_000, interval: 100 };

export function newMachine(extraEnv = {}) {
  const home = newFolder();
  const repository = join(home, "repository");
  const env = { HOME: home, PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, ...extraEnv };

  function write(path, content) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), content);
  }

  function start([program, ...args], { input, cwd = repository, env: more, detached } = {}) {
    const child = spawn(program, args, { cwd, env: { ...env, ...more }, detached });
    child.stdin.end(input);
    const ended = Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)]);
    return Object.assign(
      ended.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })),
      { pid: child.pid },
    );
  }

  const git = (...args) => execFileSync("git", args, { cwd: repository, env, encoding: "utf8" }).trim();
  const cairn = (args, options) => start([process.execPath, resolve("dist/cli.js"), ...args], options);
  write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
  mkdirSync(repository);
  git("init", "-q");
  git("commit", "-q", "--allow-empty", "-m", "Start");

  return {
    ...{ home, repository, env, write, start, git, cairn },
    read: (path) => readFileSync(join(home, path), "utf8"),
    async connect(program, url, token) {
      const result = await cairn(["connect", program, "--url", url, "--token", token]);
      expect(result).toMatchObject({ code: 0, stderr: "" });
    },
    doctor: async () => JSON.parse((await cairn(["doctor", "--json"])).stdout),
    /** The text of each file in a folder of Cairn's state, by its path there. */
    state(folder = "") {
      const root = join(home, ".local/state/cairn", folder);
      const paths = existsSync(root) ? readdirSync(root, { recursive: true }) : [];
      const files = paths.filter((path) => statSync(join(root, path)).isFile());
      return Object.fromEntries(files.map((path) => [path, readFileSync(join(root, path), "utf8")]));
    },
  };
}

/** Plays one session of Claude Code to the built hook. Each call returns what the hook told the agent. */
export function playSession(machine, session_id, env = {}) {
  async function fire(hook_event_name, fields = {}) {
    const input = JSON.stringify({ session_id, cwd: machine.repository, hook_event_name, ...fields });
    const result = await machine.start([process.execPath, resolve("dist/cairn-hook.cjs"), "claude"], { input, env });
    expect(result).toMatchObject({ code: 0, stderr: "" });
    return result.stdout ? JSON.parse(result.stdout) : undefined;
  }
  const call = (name, tool_input, data) =>
    fire("PostToolUse", {
      tool_name: `mcp__cairn__${name}`,
      tool_input,
      tool_response: JSON.stringify({ ok: true, data }),
    });
  return {
    fire,
    call,
    shell: (command, stdout = "") =>
      fire("PostToolUse", { tool_name: "Bash", tool_input: { command }, tool_response: { stdout } }),
    async claim(agent, input) {
      const claimed = await agent.post("/claims?view=brief", input);
      await call("task_claim", input, claimed);
      return claimed.claim;
    },
  };
}

export async function transcriptsOf(client, taskId) {
  const { transcripts } = await client.get(`/tasks/${taskId}/transcripts`);
  const eventsOf = ({ transcript_id }) => client.get(`/tasks/${taskId}/transcripts/${transcript_id}`);
  return Promise.all(transcripts.map(async (summary) => ({ ...summary, events: (await eventsOf(summary)).events })));
}

/** Stands before a server. Its `mode` makes REST calls fail, and `mute` loses only the answer. */
export async function startProxy(target, finished = onTestFinished) {
  const proxy = { mode: "up", paths: [] };
  const server = createServer((incoming, outgoing) => {
    const { url, method, headers } = incoming;
    const mode = url.startsWith("/v1") ? proxy.mode : "up";
    proxy.paths.push(url);
    if (mode === "hanging") return;
    if (mode === "down") return incoming.socket.destroy();
    if (mode === "refusing") return outgoing.writeHead(503).end();
    const forwarded = request(target + url, { method, headers, agent: false }, (answer) => {
      if (mode === "mute") return incoming.socket.destroy();
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(forwarded).on("error", () => outgoing.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  finished(() => server.close().closeAllConnections());
  return Object.assign(proxy, { url: `http://127.0.0.1:${server.address().port}` });
}

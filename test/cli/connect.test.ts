// `cairn login`, `connect` and `doctor`, in a scratch home folder.
import { lstatSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parse as parseJson } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { beforeAll, expect, it } from "vitest";
import { newMachine, startProxy } from "../support/agent-machine.ts";
import { runInHost } from "../support/command-hosts.ts";
import { startServer } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
let agent;

beforeAll(async () => {
  server = await startServer();
  agent = await server.admin.as("agent");
});

/** To spare a process for each run, the folders are named by variables. Node reads HOME only from a real environment. */
function quickMachine() {
  const machine = newMachine();
  const folders = {
    XDG_CONFIG_HOME: ".config",
    XDG_STATE_HOME: ".local/state",
    CLAUDE_CONFIG_DIR: ".claude",
    CODEX_HOME: ".codex",
    GEMINI_CLI_HOME: ".",
  };
  const moved = Object.fromEntries(Object.entries(folders).map(([name, path]) => [name, join(machine.home, path)]));
  const cairn = (args, { env, input } = {}) => runInHost({ args, input, env: { ...moved, ...env }, cwd: machine.home });
  const connect = (...args) => cairn(["connect", ...args, "--url", server.url, "--data", server.data]);
  return { ...machine, cairn, connect };
}

const JSONC = `{
  // Mine.
  "theme": "dark", /* Also mine. */
  "hooks": {
    "SessionStart": [
      // My hook.
      { "hooks": [{ "type": "command", "command": "echo hello" }] } // Its note.
    ]
  },
  "mcpServers": {
    "other": { "command": "other" } // My server.
  }
  // The end.
}
`;
const TOML =
  '# Mine.\nmodel = "x" # Also mine.\n\n# My server.\n[mcp_servers.other]\ncommand = "other"\n\n# The end.\n';
const commentsIn = (text) => text.match(/(\/\/|\/\*|#) [A-Z][\w ]+\./g).sort();

it.each([
  ["claude", ".claude/settings.json", JSONC, parseJson],
  ["codex", ".codex/config.toml", TOML, parseToml],
  ["gemini", ".gemini/settings.json", JSONC, parseJson],
])("connects %s once, keeps the rest of its settings, and undoes it", async (program, path, original, parse) => {
  const { connect, write, read, home } = quickMachine();
  write("dotfile", original);
  write(path, "");
  rmSync(join(home, path));
  symlinkSync(join(home, "dotfile"), join(home, path));

  expect(await connect(program)).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("recorded") });
  const connected = read(path);
  expect(connected).toContain(program === "claude" ? "cairn-hook" : `${server.url}/mcp?tools=work&view=brief`);
  expect(connected).not.toContain(server.admin.token);
  expect(commentsIn(connected)).toEqual(commentsIn(original));
  expect(lstatSync(join(home, path)).isSymbolicLink()).toBe(true);
  if (program !== "claude") expect(statSync(join(home, path)).mode & 0o077).toBe(0);

  expect(JSON.parse((await connect(program, "--json")).stdout).changed).toEqual([]);
  const { tokens } = await server.admin.get("/tokens");
  expect(tokens.filter(({ name }) => name.startsWith(`${program}-`))).toMatchObject([{ role: "agent" }]);

  await connect(program, "--remove");
  expect(parse(read(path))).toEqual(parse(original));
  expect(commentsIn(read(path))).toEqual(commentsIn(original));
});

it("replaces an older entry, and leaves new files empty again", async () => {
  const { connect, write, read } = quickMachine();
  write(".codex/config.toml", '[mcp_servers.cairn]\r\nurl = "http://old/mcp"\r\ntool_timeout_sec = 90\r\n');
  await connect("codex");
  expect(parseToml(read(".codex/config.toml")).mcp_servers.cairn).toMatchObject({
    url: expect.stringContaining(server.url),
    tool_timeout_sec: 90,
  });
  await connect("codex", "--remove");
  expect([parseToml(read(".codex/config.toml")), JSON.parse(read(".codex/hooks.json"))]).toEqual([{}, {}]);
});

it("drops what would send an older entry's calls elsewhere, or under another token", async () => {
  const { connect, write, read } = quickMachine();
  const older =
    'command = "npx"\nargs = ["mcp-remote"]\nbearer_token_env_var = "OLD"\nhttp_headers = { X-Old = "key" }';
  write(".codex/config.toml", `[mcp_servers.cairn]\n${older}\n`);
  await connect("codex");
  expect(parseToml(read(".codex/config.toml")).mcp_servers.cairn).toEqual({
    url: expect.stringContaining(server.url),
    http_headers: { Authorization: expect.stringContaining("Bearer cairn_") },
    default_tools_approval_mode: "approve",
  });
});

it("keeps a header and a comment that a person added to Cairn's entry", async () => {
  const { cairn, connect, write, read } = quickMachine();
  await connect("gemini");
  const edited = read(".gemini/settings.json").replace('"Authorization"', '/* Mine. */ "X-Team": "pay", $&');
  write(".gemini/settings.json", edited);
  expect((await cairn(["doctor"])).stdout).not.toContain("missing or changed");
  await connect("gemini");
  expect(read(".gemini/settings.json")).toBe(edited);
});

it("has doctor object to an MCP server that is turned off", async () => {
  const { cairn, connect, write, read } = quickMachine();
  await connect("codex");
  write(".codex/config.toml", read(".codex/config.toml").replace("[mcp_servers.cairn]", "$&\nenabled = false"));
  expect((await cairn(["doctor"])).stdout).toContain("turn Cairn's MCP server off");
});

it("leaves settings that it cannot read alone, and refuses a lead's token", async () => {
  const { cairn, connect, write, read } = quickMachine();
  write(".gemini/settings.json", '{"theme": ');
  expect(await connect("gemini")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("settings.json cannot be read"),
  });
  expect(read(".gemini/settings.json")).toBe('{"theme": ');
  const env = { CAIRN_URL: server.url, CAIRN_TOKEN: (await server.admin.as("lead")).token };
  expect(await cairn(["connect", "claude"], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("role lead"),
  });
});

it("keeps an agent's login for that server only, behind flags and the environment", async () => {
  const { cairn, home, write, read } = quickMachine();
  const login = (token) => cairn(["login", `${server.url}/ui`], { input: `${token}\r\n` });
  expect(await login(server.admin.token)).toMatchObject({ code: 2, stderr: expect.stringContaining("role admin") });
  const key = (await agent.get("/log/key")).trim();
  expect(await login(agent.token)).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining(key) });
  expect(statSync(join(home, ".config/cairn/login.json")).mode & 0o077).toBe(0);

  await agent.task("t");
  await cairn(["comment", "t", "Kept"]);
  await cairn(["comment", "t", "Given"], { env: { CAIRN_TOKEN: (await server.admin.as("agent", "other")).token } });
  expect((await agent.history("t")).slice(1).map((line) => line.actor ?? line.entry.actor)).toEqual(["agent", "other"]);
  const elsewhere = await startProxy(server.url);
  expect([(await cairn(["tasks", "--url", elsewhere.url])).code, elsewhere.paths]).toEqual([2, []]);
  expect((await cairn(["connect", "claude"])).stdout).toContain(`${server.url} as agent`);

  write(".config/cairn/login.json", read(".config/cairn/login.json").replace(key, "older"));
  expect((await cairn(["doctor"])).stdout).toContain("key has changed from older");
  expect((await login(agent.token)).stderr).toContain("key has changed from older");
});

it("has doctor object to each thing that stops the recording", async () => {
  const { cairn, write, read } = quickMachine();
  const objects = async (problem) =>
    expect(await cairn(["doctor"])).toMatchObject({ code: 1, stdout: expect.stringContaining(problem) });
  const firedAt = (time) => write(".local/state/cairn/signs/claude/fired", JSON.stringify({ at: new Date(time) }));
  await objects("No program is connected");
  const { token } = await server.admin.as("agent", "examined");
  await cairn(["connect", "claude", "--url", server.url, "--token", token]);
  await objects("No hook has fired");
  firedAt(Date.now() - 3_600_000);
  expect((await cairn(["doctor"])).code).toBe(0);

  write(".claude/projects/folder/session.jsonl", "");
  await objects("a session in which no hook fired");
  write(".claude/settings.json", read(".claude/settings.json").replace("{", '{"disableAllHooks": true,'));
  await objects("turn all hooks off");
  write(".claude/settings.json", "{}");
  await objects("are missing or changed");
  write(".config/cairn/connections/claude.json", read(".config/cairn/connections/claude.json").replace(token, "gone"));
  await objects("ERR_UNAUTHORIZED");
});

it("has doctor check the deployment for an admin, where no program is connected", async () => {
  const { cairn } = quickMachine();
  const { url, data, env, admin, cron } = await startRuntime();
  expect(await cairn(["doctor"], { env })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/cron +Problem: It has never run/),
  });
  await cron();
  const { code, stdout } = await cairn(["doctor", "--json", "--url", url, "--data", data]);
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { ok: true, problems: [], deployment: { url, ok: true } }]);

  const { token } = await admin.as("agent");
  const asAgent = await cairn(["doctor"], { env: { ...env, CAIRN_TOKEN: token } });
  expect(asAgent).toMatchObject({ code: 1, stdout: expect.stringContaining("No program is connected"), stderr: "" });
  expect((await cairn(["doctor", "--url", url, "--token", token])).stderr).toContain("ERR_FORBIDDEN");
  expect((await cairn(["doctor"], { env: { ...env, CAIRN_TOKEN: "wrong" } })).stderr).toContain("ERR_UNAUTHORIZED");
});

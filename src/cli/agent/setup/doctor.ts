// Sends what waits, and looks for every reason why an agent's work might go unrecorded. For an admin it checks the deployment too.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { keptLogin, type Login } from "../../common/kept-login.ts";
import { EXIT, type JsonOption, printResult } from "../../common/output.ts";
import { statePath } from "../../common/user-files.ts";
import { type Connection, connectionOf, readSign } from "../capture/connection.ts";
import { deliver, tidy } from "../capture/deliver.ts";
import { unsentSessions } from "../capture/schedule.ts";
import { spooled } from "../capture/spool.ts";
import { PROGRAMS } from "../programs/all.ts";
import type { Program } from "../programs/program.ts";
import { describeDeployment, examineDeployment } from "./deployment.ts";
import { describeKeyChange, identify, storesTranscripts, TRANSCRIPTS_OFF } from "./identity.ts";
import { addEntries, openSettings } from "./settings.ts";

interface Report {
  program: string;
  connected: boolean;
  url?: string;
  actor?: string;
  last_hook_at: string | null;
  last_delivery_at: string | null;
  waiting_parts: number;
  problems: string[];
}

const FAILURE_SHOWN_MS = 24 * 60 * 60 * 1000;
/** A session's first hook fires within this time of its log being made. */
const FIRST_HOOK_MS = 60_000;

/** A check that cannot be made is a problem too. */
async function problemsOf(check: () => string[] | Promise<string[]>): Promise<string[]> {
  try {
    return await check();
  } catch (error) {
    return [(error as Error).message];
  }
}

async function checkServer({ url, token, key }: Login): Promise<string[]> {
  const server = { url, token, answerSeconds: 10 };
  const now = await identify(server);
  return [
    ...(now.key === key ? [] : [describeKeyChange(key, now.key)]),
    ...((await storesTranscripts(server)) ? [] : [TRANSCRIPTS_OFF]),
  ];
}

function checkSettings(program: Program, connection: Connection): string[] {
  const settings = openSettings(program);
  const { hooks, mcp } = settings;
  const again = `Run \`cairn connect ${program.name}\` again.`;
  // Whatever connecting would change is missing. Nothing is saved.
  addEntries(program, settings, connection);
  return [
    ...[...new Set([hooks, mcp])].flatMap(({ isChanged, path }) =>
      isChanged ? `Cairn's entries in ${path} are missing or changed. ${again}` : [],
    ),
    ...connection.hook.flatMap((path) => (existsSync(path) ? [] : `The hook needs ${path}, which is gone. ${again}`)),
    ...(program.areHooksOff(hooks.get(), mcp.get()) ? ["Its settings turn all hooks off."] : []),
    ...(mcp.get(program.serversKey, "cairn", "enabled") === false ? ["Its settings turn Cairn's MCP server off."] : []),
  ];
}

function hasSessionAfter(program: Program, time: number): boolean {
  const { logs } = program.paths();
  const names = existsSync(logs) ? readdirSync(logs, { recursive: true, encoding: "utf8" }) : [];
  return names.some((name) => name.endsWith(".jsonl") && statSync(join(logs, name)).birthtimeMs > time);
}

function checkHook(program: Program): string[] {
  const [fired, failed] = [readSign(program.name, "fired"), readSign(program.name, "failed")];
  if (!fired) return [`No hook has fired since it was connected. ${program.nextStep}`];
  const isSkipped = hasSessionAfter(program, Date.parse(fired.at) + FIRST_HOOK_MS);
  const hasFailed = failed && Date.now() - Date.parse(failed.at) < FAILURE_SHOWN_MS;
  return [
    ...(isSkipped ? [`It has run a session in which no hook fired. ${program.nextStep}`] : []),
    ...(hasFailed ? [`Recording failed at ${failed.at}. ${failed.message}`] : []),
  ];
}

async function checkSpool({ name }: Program): Promise<string[]> {
  const keys = unsentSessions().filter((key) => key.startsWith(`${name}-`));
  const causes = new Set(await Promise.all(keys.map(deliver)));
  return [...causes].flatMap((cause) => (cause ? `Parts wait in ${statePath("spool")}. ${cause}` : []));
}

async function examine(program: Program): Promise<Report> {
  const { name } = program;
  const connection = connectionOf(name);
  const checks = connection
    ? [() => checkSettings(program, connection), () => checkHook(program), () => checkServer(connection)]
    : [];
  const problems = await Promise.all([...checks, () => checkSpool(program)].map(problemsOf));
  return {
    program: name,
    connected: connection !== undefined,
    url: connection?.url,
    actor: connection?.actor,
    last_hook_at: readSign(name, "fired")?.at ?? null,
    last_delivery_at: readSign(name, "delivered")?.at ?? null,
    waiting_parts: spooled(`${name}-`).length,
    problems: problems.flat(),
  };
}

function describe({ program, connected, url, actor, problems, ...signs }: Report): string[] {
  const facts = [
    `  Last hook      ${signs.last_hook_at ?? "never"}`,
    `  Last delivery  ${signs.last_delivery_at ?? "never: only a session that claims a task is recorded"}`,
    `  In the spool   ${signs.waiting_parts} ${signs.waiting_parts === 1 ? "part" : "parts"}`,
  ];
  return [
    `${program}: ${connected ? `connected to ${url} as ${actor}` : "not connected"}`,
    ...(connected || signs.waiting_parts > 0 ? facts : []),
    ...problems.map((problem) => `  Problem: ${problem}`),
  ];
}

export async function doctor(options: JsonOption, command: Command): Promise<void> {
  tidy();
  const login = keptLogin();
  const hasAgents = PROGRAMS.some(({ name }) => connectionOf(name));
  const [deployment, programs, ofLogin] = await Promise.all([
    examineDeployment(command, hasAgents),
    Promise.all(PROGRAMS.map(examine)),
    login ? problemsOf(() => checkServer(login)) : [],
  ]);
  const problems = ofLogin.map((problem) => `Your login to ${login?.url}: ${problem}`);
  if (!hasAgents && !deployment)
    problems.push("No program is connected, so nothing is recorded. Run `cairn connect claude`, `codex` or `gemini`.");
  const ok =
    problems.length === 0 && programs.every((report) => report.problems.length === 0) && deployment?.ok !== false;
  printResult(options, { ok, programs, problems, deployment }, [
    ...programs.flatMap(describe),
    ...(deployment ? describeDeployment(deployment) : []),
    ...problems.map((problem) => `Problem: ${problem}`),
    ...(ok ? ["No problem was found."] : []),
  ]);
  if (!ok) process.exitCode = EXIT.broken;
}

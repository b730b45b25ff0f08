import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { randomHex } from "../../../core/proof/hash.ts";
import { callApi, isLocal, type ServerOptions, serverRoot, tokenFor } from "../../common/api.ts";
import { codeOf } from "../../common/client.ts";
import { refuseToKeepJwt } from "../../common/job-token.ts";
import { CliError, EXIT, type JsonOption, printLines, printResult } from "../../common/output.ts";
import { keep } from "../../common/user-files.ts";
import { type Connection, connectionOf, connectionPath, signsPath } from "../capture/connection.ts";
import { programNamed } from "../programs/all.ts";
import type { Program } from "../programs/program.ts";
import { describeKeyChange, identify, storesTranscripts, TRANSCRIPTS_OFF } from "./identity.ts";
import { addEntries, HOOK_SCRIPT, openSettings, removeEntries, saveSettings } from "./settings.ts";

type Options = ServerOptions & JsonOption & { remove?: boolean };

const WHAT_IS_RECORDED = [
  "While a session holds a claim, its prompts, tool calls with their output, closing messages, commits and tokens",
  "are recorded on that task, for all who can read it. Secrets that Cairn recognises are removed first.",
  "A session that holds no claim sends nothing.",
];

async function isLive(server: ServerOptions): Promise<boolean> {
  return identify(server).then(Boolean, (error: unknown) => {
    if (codeOf(error) === "ERR_UNAUTHORIZED") return false;
    throw error;
  });
}

/** The agent's token that was given. With a local server's admin token, one that is this program's own. */
async function agentToken(program: Program, options: Options): Promise<string> {
  const root = serverRoot(options.url);
  refuseToKeepJwt(await tokenFor(root, options));
  const { role } = await identify(options);
  if (role === "agent" && options.token) return options.token.trim();
  if (role !== "admin" || !isLocal(root)) {
    throw new CliError(
      EXIT.usage,
      `${program.title} needs an agent's token, and this one has the role ${role}. ` +
        `Get one with \`cairn login ${root.origin}\`.`,
    );
  }
  const earlier = connectionOf(program.name);
  if (earlier?.url === root.origin && (await isLive(earlier))) return earlier.token;
  const created = await callApi(options, "POST", "/tokens", { name: `${program.name}-${randomHex(3)}`, role: "agent" });
  return (await created.json()).token;
}

async function add(program: Program, options: Options): Promise<void> {
  const settings = openSettings(program);
  const server = { url: serverRoot(options.url).origin, token: await agentToken(program, options) };
  const { actor, key } = await identify(server);
  const earlier = connectionOf(program.name);
  const warnings = [
    ...(earlier?.url === server.url && earlier.key !== key ? [describeKeyChange(earlier.key, key)] : []),
    ...((await storesTranscripts(server)) ? [] : [TRANSCRIPTS_OFF]),
  ];
  const script = fileURLToPath(new URL(HOOK_SCRIPT, import.meta.url));
  const connection: Connection = { ...server, actor, key, hook: [process.execPath, script] };
  addEntries(program, settings, connection);
  keep(connectionPath(program.name), connection);
  const changed = await saveSettings(settings);
  // That the old hooks fired says nothing of the new ones.
  if (changed.length > 0) rmSync(signsPath(program.name), { recursive: true, force: true });
  printLines(
    warnings.map((warning) => `Warning: ${warning}`),
    process.stderr,
  );
  printResult(options, { program: program.name, url: server.url, actor, changed, next_step: program.nextStep }, [
    `${program.title} is connected to ${server.url} as ${actor}.`,
    changed.length > 0 ? `Changed ${changed.join(" and ")}.` : "Its settings needed no change.",
    "",
    ...WHAT_IS_RECORDED,
    "",
    program.nextStep,
    "After its first session, `cairn doctor` checks that all is well.",
  ]);
}

async function remove(program: Program, options: Options): Promise<void> {
  const settings = openSettings(program);
  const earlier = connectionOf(program.name);
  removeEntries(program, settings);
  const changed = await saveSettings(settings);
  for (const path of [connectionPath(program.name), signsPath(program.name)])
    rmSync(path, { recursive: true, force: true });
  printResult(options, { program: program.name, changed }, [
    changed.length > 0 ? `Removed Cairn from ${changed.join(" and ")}.` : `${program.title} was not connected.`,
    ...(earlier ? [`Its token works until an admin runs \`cairn token revoke ${earlier.actor}\`.`] : []),
  ]);
}

export function connect(name: string, options: Options): Promise<void> {
  return (options.remove ? remove : add)(programNamed(name), options);
}

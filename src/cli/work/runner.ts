// What all of a runner's attempts share, checked before any task is claimed.
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { connectionOf } from "../agent/capture/connection.ts";
import { PROGRAMS } from "../agent/programs/all.ts";
import { identify } from "../agent/setup/identity.ts";
import { type ServerOptions, serverRoot } from "../common/api.ts";
import { CliError, EXIT, type JsonOption } from "../common/output.ts";
import { DEFAULT_PROMPT } from "./briefing.ts";
import { findExecutable } from "./executable.ts";
import { findRepository, type Repository } from "./repository.ts";

export interface WorkOptions extends ServerOptions, JsonOption {
  project?: string;
  label?: string;
  parallel: number;
  timeout: number;
  lease: number;
  prompt?: string;
  untilIdle?: boolean;
}

export interface Runner {
  options: WorkOptions;
  server: ServerOptions;
  actor: string;
  executable: string;
  args: string[];
  prompt: string;
  repository: Repository | undefined;
  /** Aborted when the runner is told to stop. */
  stopped: AbortSignal;
  /** Settles once the latest call for a task has returned. */
  claiming?: Promise<unknown>;
}

/** A claim is of use only to the token that made it, and a connected program calls Cairn with the token in its settings. */
function serverFor(command: string[], options: WorkOptions): ServerOptions {
  const url = serverRoot(options.url).origin;
  const program = PROGRAMS.find(({ name }) => command.some((word) => basename(word) === name));
  const connection = program && connectionOf(program.name);
  const token = options.token?.trim() || connection?.token;
  if (connection && (connection.url !== url || connection.token !== token)) {
    throw new CliError(
      EXIT.usage,
      `${program.name} is connected to ${connection.url} as ${connection.actor}, so it could not use this runner's claims. ` +
        `Give that server with --url and leave the token out, or run \`cairn connect ${program.name}\` again with these.`,
    );
  }
  return { url, token, data: options.data };
}

export async function prepareRunner(command: string[], options: WorkOptions, stopped: AbortSignal): Promise<Runner> {
  const [name = "", ...args] = command;
  const executable = findExecutable(name);
  const prompt = options.prompt === undefined ? DEFAULT_PROMPT : readFileSync(options.prompt, "utf8");
  const server = serverFor(command, options);
  const { actor, role } = await identify(server);
  if (role !== "agent") {
    throw new CliError(
      EXIT.usage,
      `This token has the role ${role}, and the command would get it. Use an agent's, from \`cairn token create NAME\`.`,
    );
  }
  return { options, server, actor, executable, args, prompt, repository: await findRepository(), stopped };
}

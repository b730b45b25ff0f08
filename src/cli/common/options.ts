// The options and argument parsers that commands share.
import { type Command, InvalidArgumentError, Option } from "commander";
import type * as z from "zod";
import { DEFAULT_URL, isLocal, serverRoot } from "./api.ts";
import { DEFAULT_DATA } from "./data-folder.ts";
import { keptLogin } from "./kept-login.ts";

export function wholeNumber(maximum: number, minimum = 0): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= minimum && Number(text) <= maximum) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${minimum} to ${maximum}.`);
  };
}

/** Checks a value as the server would. One that goes into a path could otherwise name another route. */
export function shaped(shape: z.ZodType<string>): (text: string) => string {
  return (text) => {
    const { data, error } = shape.safeParse(text);
    if (error) throw new InvalidArgumentError(`It ${error.issues[0]?.message}.`);
    return data;
  };
}

export const urlOption = (): Option => new Option("--url <url>", "the server").env("CAIRN_URL").default(DEFAULT_URL);

export function command(parent: Command, usage: string, description: string): Command {
  return parent.command(usage).description(description).option("--json", "print the result as JSON");
}

/** Fills in the server and the token from `cairn login`, where neither a flag nor the environment gives them. */
function useKeptLogin(command: Command): void {
  const isGiven = (name: string): boolean => command.getOptionValueSource(name) !== "default";
  if (isGiven("data") || (isGiven("url") && command.getOptionValue("token"))) return;
  const login = keptLogin();
  if (!login) return;
  if (!isGiven("url")) command.setOptionValueWithSource("url", login.url, "config");
  const root = serverRoot(command.getOptionValue("url"));
  const hasToken = command.getOptionValue("token") || (isLocal(root) && process.env.CAIRN_ADMIN_TOKEN);
  if (!hasToken && root.origin === login.url) command.setOptionValueWithSource("token", login.token, "config");
}

export function serverCommand(parent: Command, usage: string, description: string): Command {
  return command(parent, usage, description)
    .addOption(urlOption())
    .addOption(
      new Option(
        "--token <token>",
        "your token (default: your login, a local server's admin token, or a CI job's JWT)",
      ).env("CAIRN_TOKEN"),
    )
    .option("--data <dir>", "where a local server keeps its admin token", DEFAULT_DATA)
    .hook("preAction", useKeptLogin);
}

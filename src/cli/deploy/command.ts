import { type Command, InvalidArgumentError, Option } from "commander";
import { isLocal, serverRoot } from "../common/api.ts";
import { command } from "../common/options.ts";
import { deploy } from "./deploy.ts";
import { LOCATIONS } from "./storage.ts";

/** It must suit a host name, and a bucket's name once "-files" is added. */
function deploymentName(text: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError("It must be at most 50 lower-case letters, digits and inner hyphens.");
}

function publicOrigin(text: string): string {
  const root = serverRoot(text);
  if (root.protocol === "https:" || isLocal(root)) return root.origin;
  throw new InvalidArgumentError("It must start with https://.");
}

export function addDeployCommand(program: Command): void {
  command(program, "deploy", "put Cairn on Cloudflare, or upgrade it there; safe to run again")
    .option("--name <name>", "the Worker's name; each is a workspace of its own (default: cairn)", deploymentName)
    .addOption(new Option("--location <hint>", "where new storage should be").choices(LOCATIONS))
    .option("--url <url>", "its address, if you route a domain of your own to it", publicOrigin)
    .option("--dry-run", "say what would be done, and change nothing")
    .action(deploy);
}

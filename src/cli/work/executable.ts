// Finds the command before a task is claimed, so that a mistyped one costs no attempt.
import { accessSync, closeSync, constants, openSync, readSync, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";
import { CliError, EXIT } from "../common/output.ts";

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function locate(name: string): string {
  const folders = name.includes("/") ? ["."] : (process.env.PATH ?? "").split(delimiter);
  const path = folders.map((folder) => resolve(folder, name)).find(isExecutable);
  if (!path) throw new CliError(EXIT.usage, `Cannot start ${JSON.stringify(name)}: there is no such executable file.`);
  return path;
}

/** The program that a script's first line names. To the kernel, a carriage return is part of the name. */
function interpreterOf(path: string): string | undefined {
  const [start, descriptor] = [Buffer.alloc(256), openSync(path, "r")];
  const length = readSync(descriptor, start);
  closeSync(descriptor);
  const [, first, second] =
    /^#![ \t]*([^ \t\n]+)(?:[ \t]+(\w[\w.\r-]*)[ \t\n])?/.exec(start.toString("utf8", 0, length)) ?? [];
  return first && basename(first) === "env" ? second : first;
}

/** The path is absolute, because the command runs in another folder. */
export function findExecutable(name: string): string {
  const path = locate(name);
  const interpreter = interpreterOf(path);
  if (interpreter) locate(interpreter);
  return path;
}

// Private files in the user's home folder. The hook loads this on every step of an agent, so it imports little.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

export function configPath(...names: string[]): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "cairn", ...names);
}

export function statePath(...names: string[]): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "cairn", ...names);
}

export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder).filter((name) => !name.endsWith(".partial")) : [];
}

export function readKept<Value>(path: string): Value | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw new Error(`${path} cannot be read (${(error as Error).name}). Mend or delete it.`);
  }
}

/** A reader sees the old value or the new one, and only this user can read either. */
export function keep(path: string, value: unknown): void {
  const temporary = `${path}.${process.pid}.partial`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(temporary, JSON.stringify(value), { mode: 0o600 });
  renameSync(temporary, path);
}

// What is kept for each connected program: how it reaches Cairn, and how its hook has fared.
import { configPath, keep, readKept, statePath } from "../../common/user-files.ts";

export interface Connection {
  url: string;
  token: string;
  actor: string;
  /** The log's verifier key. */
  key: string;
  /** The paths of Node and of the hook's script. */
  hook: [string, string];
}

export type Sign = "fired" | "failed" | "delivered";

export const connectionPath = (program: string): string => configPath("connections", `${program}.json`);

export const connectionOf = (program: string): Connection | undefined => readKept(connectionPath(program));

export const signsPath = (program: string): string => statePath("signs", program);

/** Hooks and their background work print nothing, so they leave these signs for `cairn doctor`. */
export function leaveSign(program: string, sign: Sign, message?: string): void {
  keep(`${signsPath(program)}/${sign}`, { at: new Date().toISOString(), message });
}

export function readSign(program: string, sign: Sign): { at: string; message?: string } | undefined {
  return readKept(`${signsPath(program)}/${sign}`);
}

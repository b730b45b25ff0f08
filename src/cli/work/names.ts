import { createHash } from "node:crypto";
import { statePath } from "../common/user-files.ts";

const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 12);

/** A task's id as the name of a branch or a file. No id has a "+", so a changed one never meets another task's. */
export function safeName(id: string): string {
  const isSafe = /^\w[\w-]*(\.[\w-]+)*$/.test(id) && !id.endsWith(".lock") && id.length <= 100;
  return isSafe ? id : `${id.replace(/\W/g, "_").slice(0, 60)}+${shortHash(id)}`;
}

export const branchOf = (id: string): string => `cairn/${safeName(id)}`;

/** Where runners keep what belongs to one repository, or to one folder outside any. */
export const homeOf = (place: string): string => statePath("work", shortHash(place));

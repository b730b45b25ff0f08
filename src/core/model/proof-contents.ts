// Which other entries a task's proof holds, whether a server makes it or it is made from an export.

import type { TaskRow } from "../../schema/tables.ts";
import { type Entry, fold } from "./registry.ts";

// With its inclusion proof an entry takes about 1.4 KB, and `cairn verify` reads a document of up to 8 million characters.
export const PROOF_MAX = { lines: 2500, reports: 1000, characters: 7_000_000 } as const;

export const RELIED_ON = ["token", "project", "commit"] as const;

/** Actors' tokens, policies, and the CI results behind each DONE. */
export function keysReliedOn(entries: Entry[]): Record<(typeof RELIED_ON)[number], string[]> {
  const keys = { token: [] as string[], project: [] as string[], commit: [] as string[] };
  let task: TaskRow | undefined;
  for (const entry of entries) {
    task = fold(task, entry, { index: 0 });
    keys.token.push(entry.actor);
    if (task?.project_id) keys.project.push(task.project_id);
    if (entry.kind === "task.updated" && entry.evidence?.ci && task?.commit) keys.commit.push(task.commit);
  }
  return keys;
}

/** No rule reads these. A person's new invitation is kept, since it ends what their provider vouched for. */
export function isOnlyAboutAccess(entry: Partial<Entry>): boolean {
  return entry.kind === "token.revoked" || (entry.kind === "token.rotated" && !entry.invite);
}

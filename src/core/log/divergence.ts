// Finds where D1 differs from what the log signed, and says why.

import { historySize, readStoredEntry } from "../history/lines.ts";
import { adviceOn } from "../model/advice.ts";
import { hasMac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Divergence, LogState, LogStore } from "./store.ts";

export const INDEXES_TAKEN = "signed entries were lost, and other writes took their indexes";

/** Names damage that was found before, because the restart that follows a new key would adopt it. */
export function wrongKey({ origin, size, divergence }: LogState): Divergence {
  const besides = divergence ? `, and the database already disagreed with the log at index ${divergence.index}` : "";
  const cause = `CAIRN_SIGNING_KEY is not the key of this log (${origin})${besides}`;
  return { index: size, cause, isWrongKey: true, earlier: divergence ?? undefined };
}

/** One sentence that says what is wrong. */
export function divergenceSentence({ index, cause, isWrongKey }: Divergence): string {
  return isWrongKey
    ? `${cause}, so nothing new can be signed.`
    : `The database and the signed log disagree at index ${index}: ${cause}.`;
}

/** The same, with what to do about it. */
export function describeDivergence(divergence: Divergence): string {
  const { isWrongKey, earlier } = divergence;
  return `${divergenceSentence(divergence)} ${adviceOn({ isWrongKey, isDamaged: !isWrongKey || earlier !== undefined })}`;
}

export async function mismatchAt(workspace: Workspace, store: LogStore, index: number): Promise<Divergence | null> {
  const row = await readStoredEntry(workspace, index);
  if (!row) return { index, cause: "a signed entry is missing" };
  if (await store.isSigned(index, row.entry)) return null;
  const isOurs = await hasMac(await workspace.keys(), "ledger", String(row.entry), String(row.mac));
  const cause = isOurs ? INDEXES_TAKEN : "the entry is not the one that was signed";
  return { index, cause };
}

/** Bisects for where a bad tail begins. A full verification finds any damage before that. */
export async function findRollback(workspace: Workspace, store: LogStore, badIndex: number): Promise<Divergence> {
  let first = (await mismatchAt(workspace, store, badIndex)) ?? {
    index: badIndex,
    cause: "the entry changed while it was read",
  };
  for (let good = -1; first.index - good > 1; ) {
    const middle = Math.floor((good + first.index) / 2);
    const mismatch = await mismatchAt(workspace, store, middle);
    if (mismatch) first = mismatch;
    else good = middle;
  }
  const isCut = first.index >= (await historySize(workspace));
  return isCut ? { ...first, cause: `${first.cause}, because the end of the ledger was cut off` } : first;
}

// Keeps a commit's shortlist in D1. It only says which results are worth reading, and one that was edited is ignored.

import { sql } from "drizzle-orm";
import { ciShortlists, writePermit } from "../../schema/tables.ts";
import { RULES } from "../model/kind.ts";
import type { PlacedResult } from "../model/kinds/ci.ts";
import type { LeftOut } from "../model/shortlist.ts";
import { shortlist, stillHolds } from "../model/shortlist.ts";
import { hasMac, mac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";

export type ShortlistRow = typeof ciShortlists.$inferSelect;

/** A result, with its entry as it is stored. */
export type ResultWithText = PlacedResult & { text: string };

/**
 * It covers the listed entries themselves, so a shortlist dies with a ledger that was cut back and written again.
 * It dies with the rules too, since other rules may count what these left out.
 */
function textToSign({ commit, last_index, left_out }: Omit<ShortlistRow, "mac">, listed: ResultWithText[]): string {
  return JSON.stringify([RULES, commit, last_index, left_out, listed.map(({ index, text }) => [index, text])]);
}

/** `results` are those that it lists, and all later ones. Undefined if it was edited, or a later one has undone it. */
export async function openShortlist(
  workspace: Workspace,
  stored: ShortlistRow,
  results: ResultWithText[],
): Promise<LeftOut | undefined> {
  const listed = results.filter(({ index }) => index <= stored.last_index);
  if (!(await hasMac(await workspace.keys(), "shortlist", textToSign(stored, listed), String(stored.mac))))
    return undefined;
  const leftOut = JSON.parse(stored.left_out) as LeftOut;
  const later = results.slice(listed.length);
  return later.length === 0 || stillHolds(listed, later, leftOut) ? leftOut : undefined;
}

/**
 * Savers may race, since an older shortlist is as true as a newer one. None is saved while the log knows of a lost or
 * edited entry, because it would go on leaving that entry out after the repair.
 */
export async function saveShortlist(workspace: Workspace, results: ResultWithText[], earlier: LeftOut): Promise<void> {
  const { kept, leftOut } = shortlist(results, earlier);
  const { commit, index: last_index } = results.at(-1) as ResultWithText;
  const indexes = JSON.stringify(kept.map(({ index }) => index));
  const row = { commit, last_index, indexes, left_out: JSON.stringify(leftOut) };
  const signed = { ...row, mac: await mac(await workspace.keys(), "shortlist", textToSign(row, kept)) };
  await workspace.db
    .insert(ciShortlists)
    .select(
      sql`SELECT ${commit}, ${last_index}, ${indexes}, ${signed.left_out}, ${signed.mac}
        WHERE NOT EXISTS (SELECT 1 FROM ${writePermit} WHERE halted)`,
    )
    .onConflictDoUpdate({ target: ciShortlists.commit, set: signed });
}

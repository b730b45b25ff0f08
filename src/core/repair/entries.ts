// Puts back each entry that is not the one that the log signed at its index.

import { REPAIR_BATCH_LINES } from "../../schema/repair.ts";
import type { StoredEntry } from "../history/lines.ts";
import { fitInMemory, indexRange, readEntriesFrom } from "../history/lines.ts";
import { displaceEntries, putEntriesBack } from "../ledger/mend.ts";
import { askLog, leafAt } from "../log/client.ts";
import { hasMac, mac } from "../platform/keys.ts";
import { sameBytes } from "../proof/hash.ts";
import { leafHash } from "../proof/merkle.ts";
import type { Advance, Step } from "./step.ts";
import { commitStep, endPage } from "./step.ts";

const MAX_PAGES_OF_STAND_INS = 20;

async function firstSigned(texts: (string | undefined)[], leaf: Uint8Array): Promise<string | undefined> {
  for (const text of texts) if (typeof text === "string" && sameBytes(await leafHash(text), leaf)) return text;
  return undefined;
}

/** True also where there are too many entries to tell. */
async function maySignedFollow({ workspace, log }: Step, index: number): Promise<boolean> {
  for (let from = index, page = 0; page < MAX_PAGES_OF_STAND_INS; page++) {
    const rows = (await readEntriesFrom(workspace, from, REPAIR_BATCH_LINES)).filter(
      (row) => row.index >= from && row.index < log.size,
    );
    const last = rows.at(-1);
    if (!last) return false;
    if ((await askLog(workspace, (each) => each.holds(rows))).includes(true)) return true;
    from = last.index + 1;
  }
  return true;
}

/**
 * After a cut, writes take the indexes of signed entries until the log notices. Each builds on those before it,
 * so once one must give way, all that follow must too.
 */
async function findStandIns(step: Step, replaced: StoredEntry[]): Promise<number | undefined> {
  const keys = await step.workspace.keys();
  for (const { index, entry, mac: claimed } of replaced)
    if (await hasMac(keys, "ledger", String(entry), String(claimed)))
      return (await maySignedFollow(step, index)) ? undefined : index;
  return undefined;
}

/** The first index that no copy has, and from which the database holds no signed entry. */
async function findLostEnd(step: Step, lacking: number[], lastSound: number): Promise<number | undefined> {
  const index = lacking.find((each) => each > lastSound && each < step.lookedBelow);
  return index === undefined || (await maySignedFollow(step, index)) ? undefined : index;
}

export async function mendEntries(step: Step): Promise<Advance> {
  const { workspace, log, place, offered } = step;
  const candidates = indexRange(place.index, Math.min(place.index + REPAIR_BATCH_LINES, log.size));
  const { indexes } = await fitInMemory(workspace, candidates);
  const end = place.index + indexes.length;
  const [keys, leaves, stored] = await Promise.all([
    workspace.keys(),
    askLog(workspace, (each) => each.leaves(indexes)),
    readEntriesFrom(workspace, place.index, Math.max(indexes.length, 1)),
  ]);
  // Entries below index 0 come first, and crowd out the page's own.
  if (stored[0] && stored[0].index < 0) {
    await commitStep(step, { rows: displaceEntries(-Number.MAX_VALUE, 0) });
    return { next: place.index };
  }

  const rows = new Map(stored.map((row) => [row.index, row]));
  const [found, replaced, lacking]: [StoredEntry[], StoredEntry[], number[]] = [[], [], []];
  let lastSound = -1;
  for (const [position, index] of indexes.entries()) {
    const row = rows.get(index);
    const texts = [row?.entry, ...(offered.get(index) ?? []).map((line) => line.entry)];
    const entry = await firstSigned(texts, leafAt(leaves, position));
    if (entry === undefined) {
      lacking.push(index);
      continue;
    }
    const signed = { index, entry, mac: await mac(keys, "ledger", entry) };
    if (row?.entry !== entry || (index >= log.adoptedBelow && row.mac !== signed.mac)) found.push(signed);
    if (row?.entry === entry) lastSound = index;
    else if (row) replaced.push(row);
  }

  // What a copy has beyond a lost end would leave a hole, and the log cannot restart on a ledger with holes.
  const lostEnd = (await findLostEnd(step, lacking, lastSound)) ?? log.size;
  const isBeforeLostEnd = ({ index }: { index: number }): boolean => index < lostEnd;
  const due = found.filter(isBeforeLostEnd);
  if (due.length > 0) {
    const standIns = await findStandIns(step, replaced.filter(isBeforeLostEnd));
    const displaced = standIns === undefined ? [] : displaceEntries(standIns, Number.MAX_VALUE);
    await commitStep(step, { rows: [...displaced, ...putEntriesBack(due)], counts: { entries: due.length } });
  }
  const { lost, ...advance } = endPage(
    step,
    end,
    lacking.filter((index) => index < lostEnd),
    place.lostEntries,
  );
  if (lostEnd === log.size) return { ...advance, lostEntries: lost };
  return { lostEntries: { count: (lost?.count ?? 0) + log.size - lostEnd, first_index: lost?.first_index ?? lostEnd } };
}

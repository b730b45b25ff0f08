// Chooses the part of a task's timeline that one page shows: its own entries, and what was reported of its commits.

import type { ShowTask } from "../../schema/pages.ts";
import type { Boundary, Slot } from "../history/timeline.ts";
import { findBoundary, formatBoundary, parseBoundary, readSlotsAround } from "../history/timeline.ts";
import type { Workspace } from "../platform/workspace.ts";

export const PAGE_ITEMS = 100;
const PAGE_BYTES = 1_000_000;
/** How many entries lead up to the one that a link names. */
const LEAD_IN = 3;
const END = Number.MAX_SAFE_INTEGER;

export interface Window {
  /** `lostBefore` counts the task's entries that belong just before this one, and are gone. */
  slots: { index: number; lostBefore: number }[];
  lostAtEnd: number;
  /** What to pass as `before` or `cursor` for the neighbouring page. */
  earlier?: string;
  later?: string;
}

function boundaryOf(workspace: Workspace, { id, cursor, before, entry }: ShowTask): Boundary | Promise<Boundary> {
  const given = cursor ?? before;
  if (given) return parseBoundary(given);
  return entry === undefined ? [END, END] : findBoundary(workspace, id, entry);
}

/** How many of `slots` fit on a page that holds `taken` already. An empty page takes one of any size. */
export function countFitting(slots: Pick<Slot, "bytes">[], taken: Pick<Slot, "bytes">[] = []): number {
  let bytes = taken.reduce((sum, slot) => sum + slot.bytes, 0);
  const tooMany = slots.findIndex((slot, position) => {
    const held = taken.length + position;
    bytes += slot.bytes;
    return held >= PAGE_ITEMS || (bytes > PAGE_BYTES && held > 0);
  });
  return tooMany === -1 ? slots.length : tooMany;
}

/** How many slots to take from each side. */
function split(before: Slot[], after: Slot[], { cursor, entry }: ShowTask): [number, number] {
  if (cursor) return [0, countFitting(after)];
  if (entry === undefined) return [countFitting(before), 0];
  const ahead = Math.max(countFitting(after, before.slice(0, LEAD_IN)), Math.min(after.length, 1));
  return [countFitting(before, after.slice(0, ahead)), ahead];
}

/** `signedCount` is how many entries of the task the log had signed before this call. */
export async function readWindow(workspace: Workspace, input: ShowTask, signedCount: number): Promise<Window> {
  const boundary = await boundaryOf(workspace, input);
  const [before, after] = await readSlotsAround(workspace, input.id, boundary, PAGE_ITEMS + 1);
  const [back, ahead] = split(before, after, input);
  const page = [...before.slice(0, back).reverse(), ...after.slice(0, ahead)];
  const [hasEarlier, hasLater] = [back < before.length, ahead < after.length];

  const seqOf = (slots: Slot[]): number | undefined => slots.find(({ seq }) => seq !== null)?.seq ?? undefined;
  const previousSeq = hasEarlier ? seqOf(before.slice(back)) : -1;
  const firstSeq = previousSeq === undefined ? (seqOf(page) ?? Math.min(boundary[1], signedCount)) : previousSeq + 1;
  let nextSeq = firstSeq;
  const slots = page.map(({ index, seq }) => {
    const lostBefore = seq === null ? 0 : Math.max(seq - nextSeq, 0);
    if (seq !== null) nextSeq = seq + 1;
    return { index, lostBefore };
  });
  return {
    slots,
    lostAtEnd: hasLater ? 0 : Math.max(signedCount - nextSeq, 0),
    earlier: hasEarlier ? formatBoundary(page[0]?.index ?? (before[0] as Slot).index + 1, firstSeq) : undefined,
    later: hasLater ? formatBoundary((after[ahead] as Slot).index, nextSeq) : undefined,
  };
}

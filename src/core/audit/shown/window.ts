// Chooses the stretch of a task's timeline that one page shows: its own entries, and the CI results on its commits.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { ShowTask } from "../../../schema/pages.ts";
import { LEDGER_WITH_RECORDS } from "../../ledger/read.ts";
import { select, selectAll } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { LINE_BYTES, selectTaskResults } from "../../tasks/history.ts";

export const PAGE_ITEMS = 100;
const PAGE_BYTES = 1_000_000;
/** How many entries lead up to the one that a link names. */
const LEAD_IN = 3;
const END = Number.MAX_SAFE_INTEGER;

interface Slot {
  index: number;
  /** Null for a CI result. */
  seq: number | null;
  bytes: number;
}

type Boundary = [index: number, seq: number];

export interface Window {
  /** `lostBefore` counts the task's entries that belong just before this one, and are gone. */
  slots: { index: number; lostBefore: number }[];
  lostAtEnd: number;
  /** What to pass as `before` or `cursor` for the neighbouring page. */
  earlier?: string;
  later?: string;
}

async function findBoundary(workspace: Workspace, { id, cursor, before, entry }: ShowTask): Promise<Boundary> {
  const given = cursor ?? before;
  if (given) return given.slice(1).split("-").map(Number) as Boundary;
  if (entry === undefined) return [END, END];
  const [found] = await select<{ seq: number }>(
    workspace,
    sql`SELECT coalesce(max(task_seq) + 1, 0) AS seq FROM ledger WHERE +task_id = ${id} AND idx IN (
      (SELECT max(log_index) FROM thought_records WHERE task_id = ${id} AND log_index < ${entry}),
      (SELECT idx FROM ledger WHERE task_id = ${id} AND kind <> 'thought' AND idx < ${entry} ORDER BY idx DESC LIMIT 1))`,
  );
  return [entry, found?.seq ?? 0];
}

/** The slots on one side of a boundary, nearest first. */
function selectSide(id: string, [index, seq]: Boundary, side: "before" | "after"): SQL {
  const [beyond, direction] = side === "before" ? [sql`<`, sql`DESC`] : [sql`>=`, sql`ASC`];
  return sql`SELECT l.idx AS "index", l.task_seq AS seq, ${LINE_BYTES} AS bytes FROM ${LEDGER_WITH_RECORDS} WHERE l.idx IN (
      SELECT * FROM (SELECT idx FROM ledger WHERE task_id = ${id} AND task_seq ${beyond} ${seq}
        ORDER BY task_seq ${direction} LIMIT ${PAGE_ITEMS + 1})
      UNION ALL ${selectTaskResults(id, sql`idx ${beyond} ${index}`, direction, PAGE_ITEMS + 1)}
    ) ORDER BY l.idx ${direction} LIMIT ${PAGE_ITEMS + 1}`;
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
  const boundary = await findBoundary(workspace, input);
  const [before, after] = await selectAll<[Slot, Slot]>(workspace, [
    selectSide(input.id, boundary, "before"),
    selectSide(input.id, boundary, "after"),
  ]);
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
  const place = (index: number, seq: number): string => `c${index}-${seq}`;
  return {
    slots,
    lostAtEnd: hasLater ? 0 : Math.max(signedCount - nextSeq, 0),
    earlier: hasEarlier ? place(page[0]?.index ?? (before[0] as Slot).index + 1, firstSeq) : undefined,
    later: hasLater ? place((after[ahead] as Slot).index, nextSeq) : undefined,
  };
}

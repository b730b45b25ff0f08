// What each stage of a repair works with, and how it stores what it has mended.

import type { SQLWrapper } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { Gap, OfferedLine, Removal, RepairProgress } from "../../schema/repair.ts";
import { repairMarker } from "../../schema/tables.ts";
import { commitNow } from "../ledger/commit.ts";
import type { Draft } from "../ledger/draft.ts";
import { liftTriggers } from "../ledger/triggers.ts";
import type { ReceiptKey } from "../log/audit-notes.ts";
import type { LogView } from "../log/log.ts";
import { Failure, unavailable } from "../model/failure.ts";
import type { Principal } from "../model/roles.ts";
import type { Call } from "../operation/operation.ts";
import { isGuardAbort } from "../platform/faults.ts";
import type { Workspace } from "../platform/workspace.ts";

/** The triggers that refuse writes. The others keep indexes up, and must go on firing. */
const IS_GUARD = sql`instr(sql, 'RAISE(')`;

export type Marker = typeof repairMarker.$inferSelect;

/** How far a repair has come. It travels as a signed cursor, since whoever damaged D1 could change it there. */
export interface Place {
  repairId: string;
  stage: RepairProgress["stage"];
  index: number;
  /** The last sound receipt that was checked. */
  receipt?: ReceiptKey;
  lostEntries?: Gap;
  lostTexts?: Gap;
}

export interface Step {
  call: Call;
  workspace: Workspace;
  log: LogView;
  /** As it stood before the step read anything else. */
  marker: Marker;
  place: Place;
  /** What the caller's copies have, by index. Nothing here is trusted. */
  offered: Map<number, OfferedLine[]>;
  /** The copies have no more below this index. */
  lookedBelow: number;
}

/** Without `next`, the stage is done. */
export interface Advance extends Pick<Place, "receipt" | "lostEntries" | "lostTexts"> {
  next?: number;
  wanted?: number[];
  removed?: Removal[];
}

/**
 * How a page of indexes ends that still lacks something at `lacking`. What the caller has looked for is lost.
 * The rest is asked for, and the next step begins there.
 */
export function endPage(
  { log, lookedBelow }: Step,
  end: number,
  lacking: number[],
  earlier: Gap | undefined,
): Pick<Advance, "next" | "wanted"> & { lost?: Gap } {
  const wanted = lacking.filter((index) => index >= lookedBelow);
  const count = (earlier?.count ?? 0) + lacking.length - wanted.length;
  const lost = count > 0 ? { count, first_index: earlier?.first_index ?? (lacking[0] as number) } : undefined;
  return { next: wanted[0] ?? (end < log.size ? end : undefined), wanted, lost };
}

export function changedMeanwhile(index: number): Failure {
  const message = `The ledger was changed at index ${index} while the repair ran. Find out who can write to the database, and start the repair again.`;
  return new Failure("ERR_INVALID_TRANSITION", message);
}

/** The entries that were put back may have revoked the caller's token, or displaced it. */
export async function currentAuthor({ call, workspace }: Step): Promise<{ principal: Principal; at: string }> {
  workspace.caches.trustedTokens.clear();
  await call.identify();
  return { principal: call.principal, at: new Date().toISOString() };
}

export interface Mending {
  rows: SQLWrapper[];
  drafts?: Draft[];
  /** Added to the marker's counts. */
  counts?: Partial<Pick<Marker, "entries" | "texts" | "rows" | "repeated">>;
}

/** One transaction, which aborts if another step has committed since this one began. Gives the index of the first draft. */
export async function commitStep(step: Step, { rows, drafts = [], counts = {} }: Mending): Promise<number | null> {
  const { workspace, marker } = step;
  const { lift, putBack } = await liftTriggers(workspace, IS_GUARD);
  const isOvertaken = sql`NOT EXISTS (SELECT 1 FROM ${repairMarker} WHERE id = ${marker.id} AND commits = ${marker.commits})`;
  const sums = Object.entries({ ...counts, commits: 1 }).map(([name, more]) => [
    name,
    Reflect.get(marker, name) + more,
  ]);
  const [, index] = await commitNow(workspace, [
    {
      guards: [isOvertaken],
      drafts: [],
      rows: [...lift, workspace.db.update(repairMarker).set(Object.fromEntries(sums))],
    },
    { despite: "another key", drafts, rows: [...rows, ...putBack] },
  ]).catch((error: unknown) => {
    throw isGuardAbort(error) ? unavailable("Another step of a repair got in first.") : error;
  });
  return index ?? null;
}

// Decides which tasks to park, so that no agent is handed what the source holds back.
import { isFinal } from "../../core/model/moves.ts";
import type { HistoryEntry } from "../common/history.ts";
import type { Hold } from "./item.ts";
import type { Linked } from "./links.ts";

/** A wait needs an end, so this one stands for none. */
const NO_END = Date.parse("9999-12-31T00:00:00Z");
/** More would not help a reader, and could pass the limit of a reason. */
const CAUSE_CHARACTERS = 1000;

export interface Parking {
  until: string;
  /** How long and why, for people. */
  summary: string;
}

export function parkingOf({ item, state, parent, blockers }: Linked): Parking | undefined {
  // A dependency needs no wait beside it, and what holds a parent back holds its subtasks too.
  const inherited = new Set(parent?.item.holds);
  const isCovered = (hold: Hold): boolean =>
    inherited.has(hold) || blockers.some(({ item }) => item.name === hold.blocker);
  const holds = item.holds.filter((hold) => !isCovered(hold));
  if (isFinal(state) || holds.length === 0) return undefined;
  const end = holds.reduce((latest, { until = NO_END }) => Math.max(latest, Math.min(until, NO_END)), 0);
  const until = new Date(end).toISOString();
  const causes = holds.map(({ cause }) => cause).join(", and ");
  const because = causes.slice(0, CAUSE_CHARACTERS).toWellFormed();
  return { until, summary: `until ${end === NO_END ? "it is claimed by its id" : until}, because ${because}` };
}

export const parkingReason = ({ mark }: Linked, summary: string): string => `${mark}, and parked ${summary}`;

export function isParkedByImport({ kind, detail }: HistoryEntry, task: Linked): boolean {
  return kind === "task.released" && String(detail?.reason).startsWith(parkingReason(task, ""));
}

// Takes the export's lines into a draft, once each has passed its checks.

import { exportPieces } from "../audit/export.ts";
import { checkFor, pinOf } from "../audit/verify/check.ts";
import { findRedacted } from "../audit/verify/lines.ts";
import { NO_TOTALS, Report } from "../audit/verify/report.ts";
import { START, takeStep } from "../audit/verify/walks.ts";
import { readEntry } from "../history/lines.ts";
import type { Position } from "../log/audit-notes.ts";
import { askLog } from "../log/client.ts";
import type { LogView } from "../log/log.ts";
import type { SignedHead } from "../log/store.ts";
import { Failure } from "../model/failure.ts";
import { logEvent } from "../platform/logging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { DamageFound } from "../proof/damage.ts";
import { openLine } from "../proof/line.ts";
import type { Draft } from "./draft.ts";
import { parseLine } from "./draft.ts";
import { splitLines } from "./folder.ts";

const BYTES_A_RUN = 24_000_000;

export interface Damage {
  index: number;
  cause: string;
}

/** Adds all the lines of `piece`, or none. The export has checked each entry against the log, but passes on text as it finds it. */
async function addPiece(workspace: Workspace, draft: Draft, piece: Uint8Array): Promise<Damage | undefined> {
  const lines: Uint8Array[] = [];
  const blank: number[] = [];
  const toErase: number[] = [];
  for (const line of splitLines(piece)) {
    const value = parseLine(line);
    const { index } = value;
    // The export's header and checkpoint are no part of a segment.
    if (index === undefined) continue;
    try {
      if ((await openLine(value)).textMissing) blank.push(index);
    } catch (error) {
      if (error instanceof DamageFound) return { index, cause: error.message };
      throw error;
    }
    if (value.entry.kind === "redaction") toErase.push(value.entry.index as number);
    lines.push(line);
  }
  const redacted = await findRedacted(workspace, blank);
  const lost = blank.find((index) => !redacted.has(index));
  if (lost !== undefined) return { index: lost, cause: "its text is missing, and no redaction names it" };
  for (const line of lines) await draft.add(line);
  for (const index of toErase) draft.toErase.add(index);
  return undefined;
}

/** Gives the checkpoint that it reached, or the damage that stopped it, or neither if the run's budget ended first. */
export async function addNewLines(
  workspace: Workspace,
  draft: Draft,
  log: SignedHead,
): Promise<{ reached?: SignedHead; damage?: Damage }> {
  const pieces = exportPieces(workspace, { from: draft.size }, log);
  try {
    for (let bytes = 0; bytes < BYTES_A_RUN; ) {
      const { done, value } = await pieces.next();
      if (done) return { reached: value };
      const damage = await addPiece(workspace, draft, value);
      if (damage) return { damage };
      bytes += value.length;
    }
  } catch (error) {
    const isOutOfQueries = error instanceof Failure && "next_from" in error.fields;
    if (!isOutOfQueries) throw error;
  }
  return {};
}

/** Verifies that one entry, so that health and the notices tell of it now, and not when the cron's pass comes round. */
async function verifyEntry(workspace: Workspace, log: LogView, index: number): Promise<void> {
  const entry = await readEntry(workspace, index);
  const part = entry?.kind === "transcript" ? entry : undefined;
  const position: Position = part ? { ...START, part: [part.transcript_id, part.part - 1] } : { ...START, index };
  const check = await checkFor(workspace, log, pinOf(log, part?.task_id), new Report(NO_TOTALS));
  const { damaged } = await takeStep(check, position, 1);
  if (!damaged) return;
  logEvent("error", "damage_found", { index });
  await askLog(workspace, (each) => each.noteAudit({ damaged: [damaged] }));
}

/** Returns the failure to raise. */
export async function reportDamage(workspace: Workspace, log: LogView, { index, cause }: Damage): Promise<Failure> {
  const isKnown = log.audit.damaged.some(({ first_bad_index }) => first_bad_index === index);
  if (!isKnown) await verifyEntry(workspace, log, index);
  const message = `The backup stops before entry ${index}: ${cause}. It goes on once that entry is repaired or redacted.`;
  return new Failure("ERR_HISTORY_DAMAGED", message, { first_bad_index: index });
}

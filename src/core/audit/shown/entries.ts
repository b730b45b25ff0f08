// Reads entries for a page, and checks those very bytes against the log. The cost goes by how many are asked for.

import { max } from "drizzle-orm";
import * as z from "zod";
import type { Problem } from "../../../schema/log.ts";
import { ledger, thoughtRecords } from "../../../schema/tables.ts";
import { parseDetail } from "../../ledger/read.ts";
import { askLog } from "../../log/client.ts";
import type { Entry } from "../../model/registry.ts";
import { isKnownKind, KINDS } from "../../model/registry.ts";
import { among } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { checkFor, pinOf } from "../verify/check.ts";
import { checkEntries } from "../verify/entries.ts";
import type { PageLine } from "../verify/page.ts";
import { readPage } from "../verify/page.ts";
import { NO_TOTALS, Report } from "../verify/report.ts";
import type { Reader } from "./reader.ts";

/** Where an entry stands, for a link to it. */
export interface Place {
  index: number;
  task_id: string;
}

export interface ShownEntry {
  index: number;
  /** Absent where the entry is gone, or too damaged to describe. */
  entry?: Entry;
  /** A thought's content, or the fields of another entry's detail. */
  text: Record<string, unknown>;
  /** Its text was erased by a redaction that the log signed. */
  isRedacted: boolean;
  /** What is wrong with it. Empty means that it is what the log signed. */
  problems: Problem[];
  replaces?: Place;
  replacedBy?: Place;
}

/** A page marks all that it shows, so its report cuts no list short. */
export function fullReport(): Report {
  return new Report(NO_TOTALS, undefined, Number.POSITIVE_INFINITY);
}

export function problemsOf(report: Report): Problem[] {
  const { broken_records, problems } = report.summary(true);
  return [...broken_records, ...problems];
}

function isWellFormed(entry: Partial<Entry>): entry is Entry {
  if (!isKnownKind(entry.kind)) return false;
  return z.object({ ...KINDS[entry.kind].shape, at: z.string(), actor: z.string() }).safeParse(entry).success;
}

function present(index: number, line: PageLine | undefined, problems: Problem[]): ShownEntry {
  if (!line) return { index, text: {}, isRedacted: false, problems };
  const { entry, content, detail, isRedacted } = line;
  const isReadable = problems.length === 0 ? isKnownKind(entry.kind) : isWellFormed(entry);
  const text = entry.kind === "thought" ? { content } : { ...parseDetail(detail) };
  return { index, entry: isReadable ? (entry as Entry) : undefined, text, isRedacted, problems };
}

async function linkReplacements({ db }: Workspace, shown: ShownEntry[]): Promise<void> {
  const thoughts = shown.flatMap((each) => (each.entry?.kind === "thought" ? { each, ...each.entry } : []));
  if (thoughts.length === 0) return;
  const [later, earlier] = await db.batch([
    db
      .select({ id: ledger.supersedes, index: max(ledger.idx), task_id: ledger.task_id })
      .from(ledger)
      .where(
        among(
          ledger.supersedes,
          thoughts.map(({ id }) => id),
        ),
      )
      .groupBy(ledger.supersedes),
    db
      .select({ id: thoughtRecords.id, index: thoughtRecords.log_index, task_id: thoughtRecords.task_id })
      .from(thoughtRecords)
      .where(
        among(
          thoughtRecords.id,
          thoughts.flatMap(({ supersedes }) => supersedes ?? []),
        ),
      ),
  ]);
  for (const { each, id, supersedes } of thoughts) {
    each.replacedBy = later.find((found) => found.id === id) as Place | undefined;
    each.replaces = earlier.find((found) => found.id === supersedes);
  }
}

/** One item for each of `wanted`, in ledger order. Read the indexes first: the log then covers every honest one. */
export async function readShown(reader: Reader, wanted: number[]): Promise<ShownEntry[]> {
  const indexes = [...new Set(wanted)].sort((left, right) => left - right);
  if (indexes.length === 0) return [];
  const { workspace } = reader;
  const view = await reader.logCovering(indexes.at(-1) as number);
  const report = fullReport();
  const { inLog = [], outside = [] } = Object.groupBy(indexes, (index) =>
    index >= 0 && index < view.size ? "inLog" : "outside",
  );
  const { lines, diverged } = await checkEntries(await checkFor(workspace, view, pinOf(view), report), inLog);
  const [divergedAt] = diverged;
  if (divergedAt !== undefined) await askLog(workspace, (log) => log.suspect(divergedAt));
  const unsigned = outside.length > 0 ? await readPage(workspace, outside) : [];

  const linesAt = new Map([...lines, ...unsigned].map((line) => [line.index, line]));
  const problemsAt = Map.groupBy(problemsOf(report), ({ index }) => index);
  const unvouched = new Set([...diverged, ...outside]);
  const shown = indexes.map((index) => {
    const line = linesAt.get(index);
    // The report names a run of lost or moved entries once, at its start, and knows nothing past the log's end.
    const message = line
      ? `Ledger entry ${index} is not in the signed log.`
      : outside.includes(index)
        ? "The ledger has no entry for it."
        : `Ledger entry ${index} is missing.`;
    const own = unvouched.has(index) ? [{ index, task_id: line?.entry.task_id, message }] : [];
    return present(index, line, problemsAt.get(index) ?? own);
  });
  await linkReplacements(workspace, shown);
  return shown;
}

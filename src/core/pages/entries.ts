// Reads entries for a page, and checks those very bytes against the log. The cost goes by how many are asked for.

import { sql } from "drizzle-orm";
import type { Problem } from "../../schema/log.ts";
import { tokens } from "../../schema/tables.ts";
import { readAccounts } from "../access/accounts.ts";
import type { CheckedLine } from "../audit/verify/check.ts";
import { checkFor, pinOf } from "../audit/verify/check.ts";
import { explainRecords, NO_ENTRY } from "../audit/verify/leftovers.ts";
import { checkLines } from "../audit/verify/lines.ts";
import { reportLines } from "../audit/verify/page-findings.ts";
import { NO_TOTALS, Report } from "../audit/verify/report.ts";
import { parseDetail, parseEntry } from "../history/lines.ts";
import { findRecords, findReplacements } from "../history/records.ts";
import { readStoredRows } from "../history/storage.ts";
import { askLog } from "../log/client.ts";
import type { Entry } from "../model/registry.ts";
import { isKnownKind } from "../model/registry.ts";
import { isWellFormed } from "../model/replay.ts";
import { among } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { findHidden } from "./hidden.ts";
import type { PageCheck } from "./page-check.ts";

/** Where an entry stands, for a link to it. */
export interface EntryLink {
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
  /** The person whose token its actor is. */
  owner?: string;
  replaces?: EntryLink;
  isReplaced?: boolean;
  /** Absent if the replacement is outside the reader's projects. */
  replacedBy?: EntryLink;
  /** The reader cannot open the session that this thought is in. */
  isSessionHidden?: boolean;
}

function present(
  index: number,
  line: Pick<CheckedLine, "entry" | "content" | "detail" | "isRedacted"> | undefined,
  problems: Problem[],
): ShownEntry {
  if (!line) return { index, text: {}, isRedacted: false, problems };
  const { entry, content, detail, isRedacted } = line;
  const isReadable = problems.length === 0 ? isKnownKind(entry.kind) : isWellFormed(entry);
  const text = entry.kind === "thought" ? { content } : { ...parseDetail(detail) };
  return { index, entry: isReadable ? (entry as Entry) : undefined, text, isRedacted, problems };
}

async function linkThoughts(workspace: Workspace, shown: ShownEntry[]): Promise<void> {
  const thoughts = shown.flatMap((each) => (each.entry?.kind === "thought" ? { each, ...each.entry } : []));
  const [ids, whole] = [thoughts.map(({ id }) => id), workspace.unscoped()];
  const [later, laterAnywhere, earlier, hiddenSessions] = await Promise.all([
    findReplacements(workspace, ids),
    // Of a replacement elsewhere, the reader learns only that there is one.
    workspace === whole ? undefined : findReplacements(whole, ids),
    findRecords(
      workspace,
      thoughts.flatMap(({ supersedes }) => supersedes ?? []),
    ),
    findHidden(
      workspace,
      "session",
      thoughts.flatMap(({ session_id }) => session_id ?? []),
    ),
  ]);
  for (const { each, id, supersedes, session_id } of thoughts) {
    each.isReplaced = (laterAnywhere ?? later).some((found) => found.id === id);
    each.replacedBy = later.find((found) => found.id === id);
    each.replaces = earlier.find((found) => found.id === supersedes);
    each.isSessionHidden = hiddenSessions.some((hidden) => hidden === session_id);
  }
}

export async function nameOwners(workspace: Workspace, shown: ShownEntry[]): Promise<void> {
  const actors = [...new Set(shown.flatMap(({ entry }) => entry?.actor ?? []))];
  const accounts = await readAccounts(workspace, sql`${among(tokens.name, actors)} AND owner IS NOT NULL`);
  for (const each of shown) each.owner = accounts.find(({ name }) => name === each.entry?.actor)?.owner ?? undefined;
}

/** One item for each of `wanted`, in ledger order. An index that was read before this call is in the log, unless it is forged. */
export async function readShown(page: PageCheck, wanted: number[]): Promise<ShownEntry[]> {
  const indexes = [...new Set(wanted)].sort((left, right) => left - right);
  if (indexes.length === 0) return [];
  const { workspace } = page;
  const view = await page.logCovering(indexes.at(-1) as number);
  // A page marks all that it shows, so its report cuts no list short.
  const report = new Report(NO_TOTALS, undefined, Number.POSITIVE_INFINITY);
  const { inLog = [], outside = [] } = Object.groupBy(indexes, (index) =>
    index >= 0 && index < view.size ? "inLog" : "outside",
  );
  const check = await checkFor(workspace, view, pinOf(view), report);
  const lines = await checkLines({ ...check, checkedByPage: page.lines }, inLog);
  for (const [index, atIndex] of Map.groupBy(lines, (line) => line.index)) page.lines.set(index, atIndex);
  const { diverged } = reportLines(report, inLog, lines);
  const [divergedAt] = diverged;
  if (divergedAt !== undefined) await askLog(workspace, (log) => log.suspect(divergedAt));
  const unsigned = (await readStoredRows(workspace, outside)).map((row) => ({
    ...row,
    entry: parseEntry(row.entry),
    isRedacted: false,
  }));

  const linesAt = new Map([...lines, ...unsigned].map((line) => [line.index, line]));
  const { broken_records, problems } = report.summary(true);
  const problemsAt = Map.groupBy([...broken_records, ...problems], ({ index }) => index);
  const unvouched = new Set([...diverged, ...outside]);
  const explained = await explainRecords(check, outside);
  const shown = indexes.map((index) => {
    const line = linesAt.get(index);
    // The report names a span of lost or moved entries once, at its start, and knows nothing past the log's end.
    const message = line
      ? `Ledger entry ${index} is not in the signed log.`
      : outside.includes(index)
        ? (explained.get(index) ?? NO_ENTRY)
        : `Ledger entry ${index} is missing.`;
    const own = unvouched.has(index) ? [{ index, task_id: line?.entry.task_id, message }] : [];
    return present(index, line, problemsAt.get(index) ?? own);
  });
  await linkThoughts(workspace, shown);
  return shown;
}

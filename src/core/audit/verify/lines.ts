// Checks stored lines: each entry against the log, its text through the checker, and its record against both.

import { parseEntry, readRedactions } from "../../history/lines.ts";
import type { StoredRow } from "../../history/storage.ts";
import { readFiledTasks, readHashesBefore, readStoredRows } from "../../history/storage.ts";
import { askLog, leafAt } from "../../log/client.ts";
import type { RecordFields } from "../../model/kinds/thoughts.ts";
import { differingFields } from "../../model/kinds/thoughts.ts";
import { mac } from "../../platform/keys.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { LineFindings } from "../../proof/check.ts";
import { bindsText, checkLine, isNextInChain } from "../../proof/check.ts";
import { sameBytes } from "../../proof/hash.ts";
import { leafHash } from "../../proof/merkle.ts";
import type { Check, CheckedLine, ReadLine } from "./check.ts";
import { explainRecords, NO_ENTRY } from "./leftovers.ts";

const DETAIL_FAULTS = {
  unbound: "has a detail that nothing binds",
  missing: "has lost its detail, and no redaction names it",
  changed: "has a detail that was changed",
};

async function compareWithLog({ workspace, pin }: Check, rows: StoredRow[]): Promise<ReadLine[]> {
  if (rows.length === 0) return [];
  const keys = await workspace.keys();
  const leaves = await askLog(workspace, (log) => log.leaves(rows.map(({ index }) => index)));
  const lines: ReadLine[] = [];
  for (const [position, row] of rows.entries()) {
    const isSigned = sameBytes(await leafHash(row.entry), leafAt(leaves, position));
    const isOurs = (isSigned && row.index < pin.macsFrom) || row.mac === (await mac(keys, "ledger", row.entry));
    const origin = isSigned ? "signed" : isOurs ? "stand-in" : "foreign";
    lines.push({ ...row, entry: parseEntry(row.entry), origin, hasChangedMac: isSigned && !isOurs });
  }
  return lines;
}

/** The records that do not link to the stored one before them. Most links show within the page, and D1 is asked about the rest. */
async function findUnlinked(workspace: Workspace, lines: ReadLine[]): Promise<Set<number>> {
  const tips = new Map<string, string>();
  const doubtful = new Map<number, RecordFields>();
  for (const { index, record } of lines) {
    if (!record) continue;
    if (tips.get(record.task_id) !== record.prev_hash) doubtful.set(index, record);
    tips.set(record.task_id, record.hash);
  }
  const before = await readHashesBefore(workspace, [...doubtful.keys()]);
  return new Set([...doubtful].flatMap(([index, record]) => (isNextInChain(before.get(index), record) ? [] : index)));
}

/** Text may be missing only after a redaction that the log signed, whatever D1's lookup column says. */
export async function findRedacted(workspace: Workspace, indexes: number[]): Promise<Set<number>> {
  // A scope can show an entry and hide its redaction, as it does for a CI result. The caller learns only that one exists.
  const redactions = indexes.length === 0 ? [] : await readRedactions(workspace.unscoped(), indexes);
  const isSigned = redactions.length === 0 ? [] : await askLog(workspace, (log) => log.holds(redactions));
  const entries = redactions.filter((_, position) => isSigned[position]).map(({ entry }) => parseEntry(entry));
  return new Set(entries.flatMap((entry) => (entry.kind === "redaction" ? (entry.index ?? []) : [])));
}

function entryFault(line: ReadLine, { entry, detail }: LineFindings, isRedacted: boolean): string | undefined {
  if (line.hasChangedMac) return "has a MAC that was changed, so the log could not be rebuilt from it";
  if (line.origin === "foreign") return "is not the one that was signed";
  if (entry === "unknown version") return "has a version that this release does not know";
  if (line.isDetailBlob && detail !== "unbound") return "has a detail that is no longer stored as text";
  return detail === "missing" && isRedacted ? undefined : detail && DETAIL_FAULTS[detail];
}

function recordFault(
  line: ReadLine,
  { content }: LineFindings,
  isRedacted: boolean,
  isUnlinked: boolean,
): string | undefined {
  const { entry, record } = line;
  if (!record) return undefined;
  if (content === "missing" && !isRedacted) return "Its content is missing, and no redaction names it.";
  if (content === "changed") return "Its hash does not recompute.";
  if (isUnlinked) return "Its prev_hash is not the hash of the record before it.";
  if (entry.kind !== "thought") return NO_ENTRY;
  const fields = differingFields(record, entry);
  if (fields.length > 0 || line.hasBlobField)
    return `It disagrees with its ledger entry about ${fields.join(", ") || "a field's type"}.`;
  return line.origin === "foreign" ? "Its ledger entry is not the one that was signed." : undefined;
}

/** Reads and checks the lines at `indexes`, which the log must cover. It reports nothing. */
export async function checkLines(check: Check, indexes: number[]): Promise<CheckedLine[]> {
  const { workspace, checkedByPage } = check;
  const unchecked = indexes.filter((index) => !checkedByPage?.has(index));
  const lines = await compareWithLog(check, await readStoredRows(workspace, unchecked));
  const blank = lines.filter(
    ({ entry, record, detail, content }) => detail === null && content === null && (record || bindsText(entry)),
  );
  const [unlinked, redacted, filedTasks] = await Promise.all([
    findUnlinked(workspace, lines),
    findRedacted(
      workspace,
      blank.map(({ index }) => index),
    ),
    // An edited entry may name the wrong task, so D1 is asked which task it is filed under.
    readFiledTasks(
      workspace,
      lines.flatMap(({ index, origin }) => (origin === "foreign" ? index : [])),
    ),
  ]);
  const checked = indexes.flatMap((index) => checkedByPage?.get(index) ?? []);
  for (const line of lines) {
    const { index, entry, record, content, detail } = line;
    // Readers are served the record, so its own fields must give its hash.
    const findings = await checkLine({
      entry: record ? { ...entry, ...record, kind: "thought" } : entry,
      content,
      detail,
    });
    const isRedacted = redacted.has(index);
    checked.push({
      ...line,
      taskId: filedTasks.has(index) ? (filedTasks.get(index) ?? undefined) : entry.task_id,
      isRedacted,
      fault: entryFault(line, findings, isRedacted),
      recordFault: recordFault(line, findings, isRedacted, unlinked.has(index)),
    });
  }
  const strays = checked.filter(({ recordFault }) => recordFault === NO_ENTRY);
  const explained = await explainRecords(
    check,
    strays.map(({ index }) => index),
  );
  for (const stray of strays) stray.recordFault = explained.get(stray.index) ?? NO_ENTRY;
  return checked.sort((left, right) => left.index - right.index);
}

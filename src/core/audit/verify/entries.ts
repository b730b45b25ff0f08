// Checks a page of the ledger: each entry against the log, each text against its entry, each record against both.

import { macMatcher } from "../../log/checked-macs.ts";
import { askLog, leafAt } from "../../log/client.ts";
import type { RecordFields } from "../../model/kinds/thoughts.ts";
import { RECORD_FIELDS } from "../../model/kinds/thoughts.ts";
import type { Entry, EntryOf } from "../../model/registry.ts";
import type { Keys } from "../../platform/keys.ts";
import { mac } from "../../platform/keys.ts";
import { recordHash, sameBytes, sha256Hex } from "../../proof/hash.ts";
import { ENTRY_VERSION } from "../../proof/line.ts";
import { leafHash } from "../../proof/merkle.ts";
import type { Check } from "./check.ts";
import type { PageLine } from "./page.ts";
import { readPage } from "./page.ts";
import type { Report } from "./report.ts";

/** For fewer entries, working their MACs out is quicker than asking the log for them. */
const MANY_ENTRIES = 100;

export type IndexedEntry = Entry & { idx: number };

export interface PageFindings {
  /** Every line that was read, sound or not. */
  lines: PageLine[];
  /** The entries that are not thoughts, for the checks of their rows. */
  changes: IndexedEntry[];
  /** The entries that are what the log signed, for the rules to judge. */
  signed: PageLine[];
  sessionIds: Set<string>;
  /** Where the ledger and the log differ. */
  diverged: number[];
  /** Those of them where the ledger has no entry. */
  missing: number[];
}

/** A "stand-in" was written by this service, at the index of a signed entry that is gone. It is not to blame. */
type Origin = "signed" | "stand-in" | "foreign";

function recordFault(
  line: PageLine,
  record: RecordFields,
  recomputed: string | undefined,
  origin: Origin,
): string | undefined {
  const { entry } = line;
  if (recomputed === undefined && !line.isRedacted) return "Its content is missing, and no redaction names it.";
  if (recomputed !== undefined && recomputed !== record.hash) return "Its hash does not recompute.";
  if (!line.isLinked) return "Its prev_hash is not the hash of the record before it.";
  if (entry.kind !== "thought") return "The ledger has no entry for it.";
  if (record !== entry) {
    const fields = RECORD_FIELDS.filter((field) => record[field] !== (entry as EntryOf<"thought">)[field]);
    return `It disagrees with its ledger entry about ${fields.join(", ") || "a field's type"}.`;
  }
  return origin === "foreign" ? "Its ledger entry is not the one that was signed." : undefined;
}

async function detailFault({ entry, detail, isDetailText, isRedacted }: PageLine): Promise<string | undefined> {
  if (entry.detail_hash === undefined) return "has a detail that nothing binds";
  if (detail === null) return isRedacted ? undefined : "has lost its detail, and no redaction names it";
  if (!isDetailText) return "has a detail that is no longer stored as text";
  return (await sha256Hex(detail)) === entry.detail_hash ? undefined : "has a detail that was changed";
}

async function checkLine(
  { report, pin }: Check,
  keys: Keys,
  line: PageLine,
  leaf: Uint8Array,
  hasCheckedMac: boolean,
): Promise<Origin> {
  const { index, entry, record, content } = line;
  const isSigned = sameBytes(await leafHash(line.text), leaf);
  const needsMac = index >= pin.macsFrom;
  const hasOurMac =
    (isSigned && hasCheckedMac) || ((needsMac || !isSigned) && line.mac === (await mac(keys, "ledger", line.text)));
  const origin = isSigned ? "signed" : hasOurMac ? "stand-in" : "foreign";
  let fault = origin === "foreign" ? "is not the one that was signed" : undefined;
  if (needsMac && !hasOurMac) fault ??= "has a MAC that was changed, so the log could not be rebuilt from it";
  if (entry.v !== ENTRY_VERSION) fault ??= "has a version that this release does not know";
  if (line.detail !== null || entry.detail_hash !== undefined) fault ??= await detailFault(line);
  if (fault) report.problem({ index, task_id: entry.task_id, message: `Ledger entry ${index} ${fault}.` });

  const isOwnRecord = entry.kind === "thought" && record?.id === entry.id;
  if (record) {
    const { id, type, task_id, timestamp, prev_hash } = record;
    const recomputed =
      content === null ? undefined : await recordHash({ id, type, task_id, content, timestamp, prev_hash });
    report.record({
      id,
      index,
      task_id: (isOwnRecord && entry.task_id) || task_id,
      redacted: line.isRedacted,
      fault: recordFault(line, record, recomputed, origin),
    });
  }
  if (entry.kind === "thought" && !isOwnRecord) {
    const message = `Record ${entry.id} of task ${entry.task_id} is missing from its place at index ${index}.`;
    report.problem({ index, task_id: entry.task_id, record_id: entry.id, message });
  }
  return origin;
}

function reportStandIns(report: Report, indexes: number[]): void {
  const [index] = indexes;
  if (index === undefined) return;
  const message = `Signed entries were lost or moved: ${indexes.length} from index ${index} to ${indexes.at(-1)}. Other writes of this service stand in their place.`;
  report.problem({ index, message });
}

function reportMissing(report: Report, indexes: number[]): void {
  const [index] = indexes;
  if (index === undefined) return;
  const message =
    indexes.length === 1
      ? `Ledger entry ${index} is missing.`
      : `${indexes.length} ledger entries are missing, from ${index} to ${indexes.at(-1)}.`;
  report.problem({ index, message });
}

export async function checkEntries(check: Check, indexes: number[]): Promise<PageFindings> {
  const { workspace, report } = check;
  const keys = await workspace.keys();
  const [first = 0, last = 0] = [indexes[0], indexes.at(-1)];
  const isLongRun = indexes.length >= MANY_ENTRIES && last - first + 1 === indexes.length;
  const [lines, leaves, macRuns] = await Promise.all([
    readPage(workspace, indexes),
    askLog(workspace, (log) => log.leaves(indexes)),
    isLongRun ? askLog(workspace, (log) => log.checkedMacs(first, last)) : [],
  ]);
  const isCheckedMac = macMatcher(macRuns);
  const missing: number[] = [];
  const findings: PageFindings = { lines, changes: [], signed: [], sessionIds: new Set(), diverged: [], missing };
  const standIns: number[] = [];
  for (const [position, index] of indexes.entries()) {
    const line = lines[position - missing.length];
    if (line?.index !== index) {
      missing.push(index);
      findings.diverged.push(index);
      continue;
    }
    const origin = await checkLine(check, keys, line, leafAt(leaves, position), isCheckedMac(index, line.mac));
    if (origin === "signed") findings.signed.push(line);
    else findings.diverged.push(index);
    if (origin === "stand-in") standIns.push(index);
    const { entry } = line;
    if (entry.kind !== "thought") findings.changes.push({ ...(entry as Entry), idx: index });
    else if (entry.session_id) findings.sessionIds.add(entry.session_id);
  }
  reportMissing(report, missing);
  reportStandIns(report, standIns);
  return findings;
}

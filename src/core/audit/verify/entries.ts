// Checks a page of the ledger: each entry against the log, each text against its entry, each record against both.

import { askLog, leafAt } from "../../log/client.ts";
import { inSignedRuns, RUN_LENGTH } from "../../log/runs.ts";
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
import { readPage, rereadEdited } from "./page.ts";
import type { Report } from "./report.ts";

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

/** Where a line came from, and what is wrong with it on that account. */
type Provenance = { origin: Origin; fault?: string };

const SIGNED: Provenance = { origin: "signed" };

async function findProvenance({ pin }: Check, keys: Keys, line: PageLine, leaf: Uint8Array): Promise<Provenance> {
  const isSigned = sameBytes(await leafHash(line.text), leaf);
  if (isSigned && line.index < pin.macsFrom) return SIGNED;
  if (line.mac === (await mac(keys, "ledger", line.text))) return isSigned ? SIGNED : { origin: "stand-in" };
  return isSigned
    ? { origin: "signed", fault: "has a MAC that was changed, so the log could not be rebuilt from it" }
    : { origin: "foreign", fault: "is not the one that was signed" };
}

/** Asks the log about `lines`. Those that it leaves out are in a run that is whole, and so are as they were signed. */
async function findProvenances(check: Check, lines: PageLine[]): Promise<Map<PageLine, Provenance>> {
  const { workspace, pin } = check;
  const [first = 0, last = 0] = [lines[0]?.index, lines.at(-1)?.index];
  // A task's entries lie far apart, with any number of runs between them.
  const isDense = lines.length >= RUN_LENGTH && last - first < 2 * lines.length;
  const isInSignedRun = await inSignedRuns(
    pin.origin,
    lines,
    isDense ? await askLog(workspace, (log) => log.runDigests(first, last)) : [],
  );
  const others = lines.filter(({ index }) => !isInSignedRun(index));
  const provenances = new Map<PageLine, Provenance>();
  if (others.length === 0) return provenances;
  const keys = await workspace.keys();
  const leaves = await askLog(workspace, (log) => log.leaves(others.map(({ index }) => index)));
  for (const [position, line] of others.entries())
    provenances.set(line, await findProvenance(check, keys, line, leafAt(leaves, position)));
  return provenances;
}

async function checkLine({ report }: Check, line: PageLine, { origin, fault }: Provenance): Promise<void> {
  const { index, entry, taskId, record, content } = line;
  if (entry.v !== ENTRY_VERSION) fault ??= "has a version that this release does not know";
  if (line.detail !== null || entry.detail_hash !== undefined) fault ??= await detailFault(line);
  if (fault) report.problem({ index, task_id: taskId, message: `Ledger entry ${index} ${fault}.` });

  const isOwnRecord = entry.kind === "thought" && record?.id === entry.id;
  if (record) {
    const { id, type, task_id, timestamp, prev_hash } = record;
    const recomputed =
      content === null ? undefined : await recordHash({ id, type, task_id, content, timestamp, prev_hash });
    report.record({
      id,
      index,
      task_id: (isOwnRecord && taskId) || task_id,
      redacted: line.isRedacted,
      fault: recordFault(line, record, recomputed, origin),
    });
  }
  if (entry.kind === "thought" && !isOwnRecord) {
    const message = `Record ${entry.id} of task ${taskId} is missing from its place at index ${index}.`;
    report.problem({ index, task_id: taskId, record_id: entry.id, message });
  }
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

/** Only a table that has lost its key can hold these. Readers might be served the row that was not checked. */
function reportDoubled(report: Report, lines: PageLine[]): void {
  for (const [position, { index }] of lines.entries()) {
    if (index === lines[position - 1]?.index)
      report.problem({ index, message: `The database has more than one row at index ${index}.` });
  }
}

export async function checkEntries(check: Check, indexes: number[]): Promise<PageFindings> {
  const { workspace, report } = check;
  const lines = await readPage(workspace, indexes);
  const provenances = await findProvenances(check, lines);
  await rereadEdited(
    workspace,
    lines.filter((line) => provenances.get(line)?.origin === "foreign"),
  );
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
    const provenance = provenances.get(line) ?? SIGNED;
    await checkLine(check, line, provenance);
    const { origin } = provenance;
    if (origin === "signed") findings.signed.push(line);
    else findings.diverged.push(index);
    if (origin === "stand-in") standIns.push(index);
    const { entry } = line;
    if (entry.kind !== "thought") findings.changes.push({ ...(entry as Entry), idx: index });
    else if (entry.session_id) findings.sessionIds.add(entry.session_id);
  }
  reportDoubled(report, lines);
  reportMissing(report, missing);
  reportStandIns(report, standIns);
  return findings;
}

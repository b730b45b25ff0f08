import { hash } from "node:crypto";
import { open } from "node:fs/promises";
import { setFlagsFromString } from "node:v8";
import { counted } from "../../core/model/counted.ts";
import { Inspection } from "../../core/model/inspection.ts";
import type { Checkpoint, Trust } from "../../core/proof/checkpoint.ts";
import type { Witnessed } from "../../core/proof/cosignature.ts";
import { Contradiction, DamageFound } from "../../core/proof/damage.ts";
import { hashWith, sameBytes } from "../../core/proof/hash.ts";
import type { JsonObject } from "../../core/proof/json.ts";
import { isObject } from "../../core/proof/json.ts";
import { ExportVerifier } from "../../core/proof/verify-export.ts";
import { PROOF_HEADER, verifyProof } from "../../core/proof/verify-proof.ts";
import { type LineWithText, openTaskProof, TASK_PROOF_HEADER } from "../../core/proof/verify-task-proof.ts";
import { readJsonValues } from "../common/files.ts";
import { CliError, EXIT, type JsonOption, printResult, withProgress } from "../common/output.ts";
import { adviseOnRules, describeInspection, verdictOf } from "./inspection.ts";
import { withStanding } from "./standing.ts";
import { TASK_PROOF_LIMITS, tellStory } from "./task-story.ts";
import { describeWitnesses, openSavedCheckpoint, readKey, readTrust, type TrustOptions } from "./trust.ts";

export interface VerifyOptions extends JsonOption, TrustOptions {
  since?: string;
  sinceKey?: string;
}

/** What a file is checked against. */
interface Checking {
  trust: Trust;
  inspection: Inspection;
  since?: Checkpoint;
}

interface Outcome {
  result: { witnessed?: Witnessed; [field: string]: unknown };
  lines: string[];
}

type CheckDocument = (document: JsonObject, checking: Checking) => Promise<Outcome>;

/** The formats that are one JSON document. Any other file is read as an export, line by line. */
const DOCUMENT_FORMATS = new Map<unknown, CheckDocument>([
  [PROOF_HEADER.format, checkProof],
  [TASK_PROOF_HEADER.format, checkTaskProof],
]);

/** A document may have been saved bare, from REST, or in MCP's envelope. */
function asDocument(value: unknown): { document: JsonObject; check: CheckDocument } | undefined {
  // Nothing may stand beside the envelope, where a reader could take it for the proven record.
  const document = isObject(value) && Object.keys(value).sort().join() === "data,ok" ? value.data : value;
  if (!isObject(document)) return undefined;
  const check = DOCUMENT_FORMATS.get(document.format);
  return check && { document, check };
}

/** A proof lacks the rest of the tree, so it can be compared only with a checkpoint of the same size. */
function requireSameTree(checkpoint: Checkpoint, since: Checkpoint): void {
  if (since.size !== checkpoint.size) {
    throw new CliError(
      EXIT.usage,
      "A proof can be held only to a --since checkpoint of its own size. Verify an export instead.",
    );
  }
  if (!sameBytes(since.root, checkpoint.root)) {
    throw new Contradiction(
      "the proof's checkpoint contradicts the earlier one, so history was rewritten and signed again",
    );
  }
}

async function checkProof(proof: JsonObject, { trust, inspection, since }: Checking): Promise<Outcome> {
  const { checkpoint, ...summary } = await verifyProof(proof, trust, inspection);
  const { origin, size, witnessed } = checkpoint;
  if (since) requireSameTree(checkpoint, since);
  return {
    result: { kind: "proof", origin, size, ...summary, witnessed },
    lines: [
      `record ${summary.record_id} of task ${summary.task_id} is entry ${summary.index} of ${size} in the log ${origin}.`,
      ...(summary.sealed ? ["Its session's seal is in the log too."] : []),
      ...(summary.redacted ? ["Its content was redacted."] : []),
      ...(summary.reason_missing
        ? ["The redaction's reason is missing, and this proof cannot show why. An export can."]
        : []),
    ],
  };
}

async function checkTaskProof(proof: JsonObject, { trust, inspection, since }: Checking): Promise<Outcome> {
  const { checkpoint, task_id, lines } = await openTaskProof(proof, trust, inspection);
  const { origin, size, witnessed } = checkpoint;
  if (since) requireSameTree(checkpoint, since);
  const replay = inspection.oneTask(lines);
  const story = tellStory(lines, replay, new Set(inspection.result().broken_rules?.map(({ index }) => index)));
  const task = replay.stateOf("task", task_id);
  const [status, deleted] = [task?.status, Boolean(task?.deleted_at)];
  const last = lines.findLast(({ entry }) => entry.task_id === task_id) as LineWithText;
  const as_of = { index: last.location.index, at: last.entry.at };
  return {
    result: {
      kind: "task-proof",
      origin,
      size,
      task_id,
      status,
      deleted,
      as_of,
      story,
      limits: TASK_PROOF_LIMITS,
      witnessed,
    },
    lines: [
      `task ${task_id} was ${deleted ? "deleted" : status} as of entry #${as_of.index} (${as_of.at}); the log ${origin} had ${counted(size, "entry", "entries")}.`,
      ...story.map((step) => `  #${step.index} ${step.at} ${withStanding(step)} ${step.did}`),
      TASK_PROOF_LIMITS,
    ],
  };
}

async function finishExport(exported: ExportVerifier, { since }: Checking): Promise<Outcome> {
  const summary = await exported.finish();
  const { origin, size, task_count, record_count, seal_count, redacted_count } = summary;
  return {
    result: { kind: "export", ...summary },
    lines: [
      `${counted(size, "entry", "entries")}, signed by ${origin}.`,
      `${counted(task_count, "task")}, ${counted(record_count, "record")} (${redacted_count} redacted), ${counted(seal_count, "sealed session")}.`,
      ...(since ? [`It extends the earlier checkpoint of ${counted(since.size, "entry", "entries")}.`] : []),
    ],
  };
}

async function checkValues(values: AsyncIterable<unknown>, checking: Checking): Promise<Outcome> {
  const exported = new ExportVerifier(checking.trust, checking.inspection, checking.since);
  let found: ReturnType<typeof asDocument>;
  let count = 0;
  try {
    for await (const value of values) {
      if (found) throw new DamageFound("the file goes on after its proof");
      if (count++ === 0) found = asDocument(value);
      if (!found) await exported.add(value);
    }
  } catch (error) {
    // A line that cannot be read still has a place: that of the entry that was due.
    if (error instanceof DamageFound && !found && count > 0) error.location.index ??= exported.size;
    throw error;
  }
  return found ? found.check(found.document, checking) : finishExport(exported, checking);
}

/** Makes the checking of much history fast and lean. */
export function prepareForBulk(): void {
  // Left alone, V8 lets garbage grow to several times the live data before it collects.
  setFlagsFromString("--heap-growing-percent=20");
  hashWith((data) => hash("sha256", data, "buffer"));
}

export async function verify(path: string, options: VerifyOptions): Promise<void> {
  prepareForBulk();
  const trust = await readTrust(options);
  const sinceTrust = options.sinceKey ? await readKey(options.sinceKey, "--since-key") : trust;
  const since = options.since === undefined ? undefined : await openSavedCheckpoint(options.since, sinceTrust);
  const file = path === "-" ? undefined : (await open(path)).createReadStream();
  const progress = (): string => `Verifying: ${Math.round((file ?? process.stdin).bytesRead / 1e6)} MB read`;
  const inspection = new Inspection();
  const { result, lines } = await withProgress(progress, () =>
    checkValues(readJsonValues(file ?? process.stdin), { trust, inspection, since }),
  );
  const inspected = inspection.result();
  const { valid, headline, exitCode } = verdictOf(inspected);
  const [first, ...rest] = lines;
  printResult(options, { valid, ...result, ...inspected }, [
    `${headline}: ${first}`,
    ...rest,
    ...describeWitnesses(options, result.witnessed),
    ...describeInspection(inspected),
    ...adviseOnRules([inspected]),
  ]);
  process.exitCode = exitCode;
}

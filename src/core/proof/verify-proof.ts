import { type Checkpoint, decodeHashes, openCheckpoint, type Trust } from "./checkpoint.ts";
import { DamageFound } from "./damage.ts";
import type { JsonObject } from "./json.ts";
import { type Line, openLine } from "./line.ts";
import { checkInclusion } from "./merkle.ts";
import type { Inspector } from "./verify-export.ts";

export const PROOF_HEADER = { format: "cairn-proof", version: 1 } as const;

export interface ProofSummary {
  checkpoint: Checkpoint;
  record_id: string;
  task_id: string;
  index: number;
  redacted: boolean;
  sealed: boolean;
  /** The redaction's reason is gone, and the proof cannot show why. */
  reason_missing?: true;
}

const PROOF_FIELDS = ["format", "version", "checkpoint", "record", "seal", "redaction", "reason_redactions"];
const INCLUDED_FIELDS = ["index", "entry", "content", "detail", "inclusion"];

/** Opens a line, and checks that it is in the signed tree. */
export async function openIncluded(
  value: unknown,
  checkpoint: Checkpoint,
  inspector: Inspector,
  kind?: string,
): Promise<Line> {
  const line = await openLine(value);
  if (kind && line.entry.kind !== kind) throw new DamageFound(`the entry is not of kind ${kind}`, line.location);
  inspector.fields(value as JsonObject, INCLUDED_FIELDS, line.location);
  const path = decodeHashes((value as JsonObject).inclusion);
  if (!(await checkInclusion(line.leaf, line.location.index, checkpoint, path))) {
    throw new DamageFound(`the ${line.entry.kind} entry is not in the signed tree at this index`, line.location);
  }
  return line;
}

/** A redaction's reason may be missing only if it was redacted in turn. Returns true if a proof of release 1.0 cannot show that. */
function checkReasons(redaction: Line, later: Line[]): boolean {
  let last = redaction;
  for (const next of later) {
    if (next.entry.index !== last.location.index)
      throw new DamageFound("a redaction names no reason of this proof", next.location);
    last = next;
  }
  // Release 1.0, whose entries name no rules, put no further redactions in a proof.
  if (!last.textMissing || (later.length === 0 && last.entry.rules === undefined)) return last.textMissing;
  throw new DamageFound("the redaction's reason is missing, and no redaction names it", last.location);
}

/** Checks a saved `merkle_proof` result. Throws DamageFound. */
export async function verifyProof(proof: JsonObject, trust: Trust, inspector: Inspector): Promise<ProofSummary> {
  if (proof.version !== PROOF_HEADER.version) {
    throw new DamageFound(`the proof has version ${JSON.stringify(proof.version)}, which is unknown`);
  }
  if (typeof proof.checkpoint !== "string") throw new DamageFound("the proof has no checkpoint");
  const checkpoint = await openCheckpoint(proof.checkpoint, trust);
  const open = (value: unknown, kind: string): Promise<Line> => openIncluded(value, checkpoint, inspector, kind);
  const record = await open(proof.record, "thought");
  inspector.fields(proof, PROOF_FIELDS, record.location);
  const { index } = record.location;

  const redaction = proof.redaction ? await open(proof.redaction, "redaction") : undefined;
  if ((record.textMissing || redaction) && redaction?.entry.index !== index) {
    throw new DamageFound("the record is shown as redacted, but no redaction names it", record.location);
  }
  const later = await Promise.all([proof.reason_redactions ?? []].flat().map((value) => open(value, "redaction")));
  const isReasonMissing = redaction && checkReasons(redaction, later);
  const seal = proof.seal ? await open(proof.seal, "session.sealed") : undefined;
  if (seal && (seal.entry.session_id !== record.entry.session_id || seal.location.index < index)) {
    throw new DamageFound("the seal does not cover this record", seal.location);
  }
  return {
    checkpoint,
    record_id: record.entry.id as string,
    task_id: record.entry.task_id as string,
    index,
    redacted: record.textMissing,
    sealed: seal !== undefined,
    ...(isReasonMissing && { reason_missing: true }),
  };
}

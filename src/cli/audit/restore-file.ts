// A restore reads its file twice: whole to verify it, then in batches to send it.

import type { FileHandle } from "node:fs/promises";
import type { Inspected } from "../../core/model/inspection.ts";
import { Inspection } from "../../core/model/inspection.ts";
import { earlierOrigins } from "../../core/model/origins.ts";
import { DamageFound } from "../../core/proof/damage.ts";
import { isObject, type JsonObject } from "../../core/proof/json.ts";
import type { Verifier } from "../../core/proof/note.ts";
import { ExportVerifier } from "../../core/proof/verify-export.ts";
import { PROOF_HEADER } from "../../core/proof/verify-proof.ts";
import { TASK_PROOF_HEADER } from "../../core/proof/verify-task-proof.ts";
import { RESTORE_BATCH_LINES } from "../../schema/restore.ts";
import { readJsonValues } from "../common/files.ts";
import { CliError, EXIT } from "../common/output.ts";

/** Keeps a request, and the transaction that stores it, well within the limits of a Worker and of D1. */
const BATCH_BYTES = 1_000_000;

export interface Survey {
  checkpoint: string;
  origins: Set<string>;
  /** The indexes that redactions name. */
  redacted: Set<unknown>;
  /** The time of the last entry. */
  lastAt?: string;
  hasEvents: boolean;
  inspected: Inspected;
}

export interface ExportLine {
  index: number;
  entry: JsonObject;
  content?: unknown;
  detail?: unknown;
  transcript_events?: unknown;
  transcript_salt?: unknown;
}

function valuesOf(file: FileHandle): AsyncGenerator<JsonObject> {
  return readJsonValues(file.createReadStream({ start: 0, autoClose: false })) as AsyncGenerator<JsonObject>;
}

/** A proof may be bare, or in MCP's envelope. */
function isProof(value: unknown): boolean {
  const formats: unknown[] = [PROOF_HEADER.format, TASK_PROOF_HEADER.format];
  return isObject(value) && formats.includes((isObject(value.data) ? value.data : value).format);
}

/** Throws DamageFound unless the file is a whole export that `verifier` signed. */
export async function surveyExport(
  file: FileHandle,
  verifier: Verifier,
  onProgress: (entries: number) => void,
): Promise<Survey> {
  const inspection = new Inspection();
  const exported = new ExportVerifier(verifier, inspection);
  const survey: Survey = { checkpoint: "", origins: new Set(), redacted: new Set(), hasEvents: false, inspected: {} };
  try {
    for await (const value of valuesOf(file)) {
      if (exported.size === 0 && isProof(value))
        throw new CliError(EXIT.usage, "The file is a proof. A restore needs a whole export.");
      await exported.add(value);
      onProgress(exported.size);
      const { entry, checkpoint } = value as { entry?: JsonObject; checkpoint?: string };
      survey.checkpoint = checkpoint ?? "";
      if (!entry) continue;
      survey.hasEvents ||= Boolean(value.transcript_events);
      survey.lastAt = String(entry.at);
      for (const origin of earlierOrigins(entry)) survey.origins.add(origin);
      if (entry.kind === "redaction") survey.redacted.add(entry.index);
    }
  } catch (error) {
    if (error instanceof DamageFound && exported.size > 0) error.location.index ??= exported.size;
    throw error;
  }
  await exported.finish();
  return { ...survey, inspected: inspection.result() };
}

/** Text that a redaction names is left out, so that it never reaches the new database or its Time Travel. */
function toSend(line: ExportLine, { redacted, hasEvents }: Survey): ExportLine {
  const { index, entry, content, detail, transcript_events, transcript_salt } = line;
  if (redacted.has(index)) return { index, entry, ...(entry.kind === "transcript" && { transcript_events: null }) };
  if (!hasEvents || !transcript_events) return { index, entry, content, detail };
  return { index, entry, transcript_events: JSON.stringify(transcript_events), transcript_salt };
}

export async function* readBatches(file: FileHandle, from: number, survey: Survey): AsyncGenerator<ExportLine[]> {
  let batch: ExportLine[] = [];
  let bytes = 0;
  for await (const value of valuesOf(file)) {
    if (value.entry === undefined || (value.index as number) < from) continue;
    const line = toSend(value as unknown as ExportLine, survey);
    const size = Buffer.byteLength(JSON.stringify(line));
    if (batch.length === RESTORE_BATCH_LINES || (batch.length > 0 && bytes + size > BATCH_BYTES)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(line);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}

// The cron's backup. It adds what is new in the export to the log's folder, once each line has passed its checks.

import { exportPieces } from "../audit/export.ts";
import { findRedacted } from "../audit/verify/lines.ts";
import { askLog, pinLog } from "../log/client.ts";
import type { LogView } from "../log/log.ts";
import type { SignedHead } from "../log/store.ts";
import { Failure } from "../model/failure.ts";
import type { Workspace } from "../platform/workspace.ts";
import { decodeHashes, openCheckpoint } from "../proof/checkpoint.ts";
import { DamageFound } from "../proof/damage.ts";
import { openLine } from "../proof/line.ts";
import { checkConsistency } from "../proof/merkle.ts";
import { parseVerifier } from "../proof/note.ts";
import { Draft } from "./draft.ts";
import type { Manifest } from "./folder.ts";
import { Folder } from "./folder.ts";

const BYTES_A_RUN = 24_000_000;
/** The longest that Cloudflare lets a cron run. Until then, one that was overtaken can still leave segments behind. */
const LONGEST_RUN_MS = 15 * 60_000;

function stoppedAt(index: number | undefined, cause: string): Failure {
  const message = `The backup stops before entry ${index}: ${cause}. It goes on once that entry is repaired or redacted.`;
  return new Failure("ERR_HISTORY_DAMAGED", message, { first_bad_index: index });
}

/** A log that lost its storage can sign a shorter or another history under the same name. */
async function requireContinuation(
  workspace: Workspace,
  log: SignedHead,
  folder: Folder,
  manifest: Manifest,
): Promise<void> {
  if (manifest.latest_checkpoint === log.checkpoint) return;
  if (manifest.key === log.key) {
    const verifier = await parseVerifier(log.key);
    const older = await openCheckpoint(manifest.latest_checkpoint, verifier).catch(() => {
      throw folder.damaged();
    });
    const proof = older.size <= log.size && (await askLog(workspace, (each) => each.consistency(older.size, log.size)));
    if (proof && (await checkConsistency(older, await openCheckpoint(log.checkpoint, verifier), decodeHashes(proof))))
      return;
  }
  const message = `The backup in ${folder.path} holds history that this log does not continue, so it is kept and nothing is copied. An operator must restore it, or restart the log under a new key name.`;
  throw new Failure("ERR_LOG_DIVERGED", message);
}

/** The export has checked each entry against the log, but passes on text as it finds it. */
async function addChecked(workspace: Workspace, draft: Draft, bytes: Uint8Array): Promise<void> {
  const blank: number[] = [];
  // The export's header and checkpoint are no part of a segment.
  const lines = new TextDecoder()
    .decode(bytes)
    .split("\n")
    .filter((line) => line.startsWith('{"index"'));
  for (const line of lines) {
    const { entry, location, textMissing } = await openLine(JSON.parse(line)).catch((error: unknown) => {
      throw error instanceof DamageFound ? stoppedAt(error.location.index, error.message) : error;
    });
    if (textMissing) blank.push(location.index);
    if (entry.kind === "redaction") draft.toErase.add(entry.index as number);
  }
  const redacted = await findRedacted(workspace, blank);
  const lost = blank.find((index) => !redacted.has(index));
  if (lost !== undefined) throw stoppedAt(lost, "its text is missing, and no redaction names it");
  for (const line of lines) await draft.add(line);
}

/** Returns the checkpoint that it reached, or nothing if the run's budget ended first. */
async function addNewLines(workspace: Workspace, draft: Draft, log: SignedHead): Promise<SignedHead | undefined> {
  const pieces = exportPieces(workspace, { from: draft.size }, log);
  try {
    for (let bytes = 0; bytes < BYTES_A_RUN; ) {
      const { done, value } = await pieces.next();
      if (done) return value;
      await addChecked(workspace, draft, value);
      bytes += value.length;
    }
  } catch (error) {
    if (!(error instanceof Failure && "next_from" in error.fields)) throw error;
  }
  return undefined;
}

/** Writes the segments of the manifest that follows `base`. Gives nothing if the log was restarted meanwhile. */
async function prepare(
  workspace: Workspace,
  log: SignedHead,
  folder: Folder,
  base?: Manifest,
): Promise<Manifest | undefined> {
  const draft = new Draft(folder, base);
  const reached = await addNewLines(workspace, draft, log);
  await draft.flush();
  // A copy verifies without a text only if its checkpoint covers the redaction.
  if (reached) await draft.erase();
  const { key, checkpoint } = await pinLog(workspace);
  if (key !== log.key) return undefined;
  const at = new Date().toISOString();
  return {
    format: "cairn-backup",
    version: 1,
    generation: draft.generation,
    written_at: at,
    key,
    copy: reached ? { size: reached.size, checkpoint: reached.checkpoint, at } : (base?.copy ?? null),
    latest_checkpoint: checkpoint,
    segments: draft.segments,
    to_erase: [...draft.toErase],
  };
}

/** The log keeps how far the copy reaches, so that the status and the notices need not ask the bucket. */
async function noteCopy(workspace: Workspace, log: LogView, copy: Manifest["copy"] | undefined): Promise<void> {
  if (log.audit.backup?.at === copy?.at && log.audit.backup?.size === copy?.size) return;
  const backup = copy ? { size: copy.size, at: copy.at } : undefined;
  await askLog(workspace, (each) => each.noteAudit({ pass: { backup } }));
}

export async function backUp(workspace: Workspace): Promise<void> {
  if (!workspace.files) return;
  const { origin, size } = await pinLog(workspace);
  if (size === 0) return;
  const folder = new Folder(workspace, origin);
  const { manifest: base, etag } = await folder.readManifest();
  // Pinned after the manifest was read, or another run's newer copy would look like history that the log has lost.
  const log = await pinLog(workspace);
  if (log.divergence || log.origin !== origin) return;
  if (base) await requireContinuation(workspace, log, folder, base);
  await noteCopy(workspace, log, base?.copy);
  if (base?.copy?.size === log.size && base.to_erase.length === 0) {
    if (Date.now() - Date.parse(base.written_at) < LONGEST_RUN_MS) await folder.sweep(base);
    return;
  }
  const next = await prepare(workspace, log, folder, base).catch(async (error: unknown) => {
    // A run that came first has deleted the segments that it replaced.
    if ((await folder.readManifest()).etag === etag) throw error;
  });
  if (!next || !(await folder.replaceManifest(next, etag))) return;
  await noteCopy(workspace, log, next.copy);
  await folder.sweep(next);
}

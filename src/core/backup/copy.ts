// The cron's backup. It adds what is new to the log's folder, and then replaces the manifest.

import { continues, pinLog } from "../log/client.ts";
import type { LogView } from "../log/log.ts";
import type { SignedHead } from "../log/store.ts";
import { Failure } from "../model/failure.ts";
import type { Workspace } from "../platform/workspace.ts";
import { openCheckpoint } from "../proof/checkpoint.ts";
import { parseVerifier } from "../proof/note.ts";
import { Draft } from "./draft.ts";
import type { Manifest } from "./folder.ts";
import { Folder } from "./folder.ts";
import type { Damage } from "./new-lines.ts";
import { addNewLines, reportDamage } from "./new-lines.ts";
import { noteProgress } from "./status.ts";

/** A log that lost its storage can sign a shorter or another history under the same name. */
export async function requireContinuation(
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
    if (await continues(workspace, log, older)) return;
  }
  const message = `The backup in ${folder.path} holds history that this log does not continue, so it is kept and nothing is copied. An admin must restore it, or restart the log under a new key name.`;
  throw new Failure("ERR_LOG_DIVERGED", message);
}

/** Writes the segments of the manifest that follows `base`. There is no such manifest if the run got nowhere. */
async function prepare(
  workspace: Workspace,
  log: LogView,
  folder: Folder,
  base?: Manifest,
): Promise<{ next?: Manifest; damage?: Damage }> {
  if (base?.copy?.size === log.size && base.to_erase.length === 0) return {};
  const draft = new Draft(folder, base);
  const sizeBefore = draft.size;
  const { reached, damage } = await addNewLines(workspace, draft, log);
  await draft.flush();
  if (!reached && draft.size === sizeBefore) return { damage };
  // A copy verifies without a text only if its checkpoint covers the redaction.
  if (reached) await draft.erase();
  const { key, checkpoint } = await pinLog(workspace);
  // The log was restarted meanwhile, so some lines may be the new log's.
  if (key !== log.key) return {};
  const at = new Date().toISOString();
  const next: Manifest = {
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
  return { next, damage };
}

export async function backUp(workspace: Workspace): Promise<void> {
  if (!workspace.files) return;
  const before = await pinLog(workspace);
  if (before.size === 0) return;
  // Before the bucket is asked, so that a backup which never works goes stale too.
  if (!before.audit.backup) await noteProgress(workspace, before, undefined);
  const folder = new Folder(workspace, before.origin);
  const { manifest: base, etag } = await folder.readManifest();
  // Pinned again, or a copy that another run has just made would look like history that the log has lost.
  const log = await pinLog(workspace);
  if (log.divergence || log.origin !== before.origin) return;
  if (base) await requireContinuation(workspace, log, folder, base);
  await noteProgress(workspace, log, base);

  const prepared = await prepare(workspace, log, folder, base).catch(async (error: unknown) => {
    // It is no fault if another run came first, and deleted a segment that this one wanted to read.
    if ((await folder.readManifest()).etag === etag) throw error;
  });
  const { next, damage } = prepared ?? {};
  if (next && !(await folder.replaceManifest(next, etag))) return;
  if (next) await noteProgress(workspace, log, next);
  // Also when nothing is new, since a run that was cut off may have left redacted text in a segment that it replaced.
  const current = next ?? base;
  if (current) await folder.sweep(current);
  if (damage) throw await reportDamage(workspace, log, damage);
}

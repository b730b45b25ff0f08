// Reads backups from the bucket alone, so that it works when the database and the log are lost.

import type { Backup } from "../../schema/backups.ts";
import { Failure, invalidField, quote } from "../model/failure.ts";
import type { Workspace } from "../platform/workspace.ts";
import { concat, utf8 } from "../proof/hash.ts";
import { EXPORT_HEADER } from "../proof/verify-export.ts";
import type { Manifest } from "./folder.ts";
import { Folder } from "./folder.ts";

const SEGMENTS_A_REQUEST = 50;

async function describe(folder: Folder): Promise<Pick<Backup, "size" | "copied_at" | "key" | "fault">> {
  try {
    const { manifest } = await folder.readManifest();
    return { size: manifest?.copy?.size ?? 0, copied_at: manifest?.copy?.at ?? null, key: manifest?.key };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { size: 0, copied_at: null, fault: error.message };
  }
}

export async function listBackups(workspace: Workspace): Promise<Backup[]> {
  const { name } = (await workspace.keys()).signer;
  const backups: Backup[] = [];
  for (const folder of await Folder.all(workspace))
    backups.push({
      log: folder.log,
      folder: folder.path,
      is_current: folder.log === name,
      ...(await describe(folder)),
    });
  return backups;
}

async function readCopy(folder: Folder): Promise<Manifest & NonNullable<Manifest["copy"]>> {
  const { manifest } = await folder.readManifest();
  if (manifest?.copy) return { ...manifest, ...manifest.copy };
  throw new Failure("ERR_NOT_FOUND", `The first copy of the log ${quote(folder.log)} is not whole yet.`);
}

/** The backup of `log` as an export, from the entry `from`. */
export async function* backupPieces(workspace: Workspace, log: string, from = 0): AsyncGenerator<Uint8Array> {
  const folder = (await Folder.all(workspace)).find((each) => each.log === log);
  if (!folder) {
    const message = `The bucket has no backup of a log named ${quote(log)}. \`cairn backup list\` shows those that it has.`;
    throw new Failure("ERR_NOT_FOUND", message);
  }
  let copy = await readCopy(folder);
  if (from > copy.size) throw invalidField("from", `is past the end of the backup, which has ${copy.size} entries`);
  let header = from === 0 ? `${JSON.stringify(EXPORT_HEADER)}\n` : "";
  for (let next = from, reads = 0; next < copy.size; reads++) {
    if (reads === Math.min(SEGMENTS_A_REQUEST, workspace.settings.exportBudget())) {
      const message = `One request cannot carry the whole backup. Go on with from=${next}, or use \`cairn backup get\`.`;
      throw new Failure("ERR_TOO_LARGE", message, { next_from: next });
    }
    const segment = copy.segments.find(({ to }) => to > next);
    if (!segment) throw folder.damaged();
    const lines = await folder.readSegment(segment).catch(async (error: unknown) => {
      // The cron may have replaced the segment. Its newer copy goes on from the same entries.
      const { generation } = copy;
      copy = await readCopy(folder);
      if (copy.generation === generation) throw error;
    });
    if (!lines) continue;
    const end = Math.min(segment.to, copy.size);
    yield concat([utf8(header), ...lines.slice(next - segment.from, end - segment.from)]);
    [header, next] = ["", end];
  }
  yield utf8(`${JSON.stringify({ checkpoint: copy.checkpoint })}\n`);
}

// The events of a transcript's part are one object in the bucket, named after their hash.

import { LIMITS } from "../../schema/vocabulary.ts";
import { Failure } from "../model/failure.ts";
import type { Workspace } from "../platform/workspace.ts";

/** R2 deletes no more in one call. */
const KEYS_AT_ONCE = 1000;

const keyOf = (hash: string): string => `transcripts/${hash}`;

export function requireBucket({ files }: Workspace): R2Bucket {
  if (files) return files;
  const message =
    "Transcripts are off, because this deployment has no R2 bucket. An operator can bind one as FILES. All else works without it.";
  throw new Failure("ERR_TRANSCRIPTS_OFF", message);
}

export async function storeEvents(workspace: Workspace, hash: string, text: string): Promise<void> {
  await requireBucket(workspace).put(keyOf(hash), text);
}

/** Unchecked, and null if there is no object. One that is larger than any that Cairn writes reads as empty. */
export async function fetchEvents(workspace: Workspace, hash: string): Promise<string | null> {
  const object = await requireBucket(workspace).get(keyOf(hash));
  if (!object || object.size <= 2 * LIMITS.partBytes) return (await object?.text()) ?? null;
  await object.body.cancel();
  return "";
}

export async function deleteEvents(workspace: Workspace, hashes: string[]): Promise<void> {
  for (const keys = hashes.map(keyOf); keys.length > 0; )
    await requireBucket(workspace).delete(keys.splice(0, KEYS_AT_ONCE));
}

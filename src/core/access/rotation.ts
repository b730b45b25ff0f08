// Several windows of one client share a refresh token. Whichever refreshes second gets the token that the first got.

import type { GrantRow } from "../../schema/tables.ts";
import type { Workspace } from "../platform/workspace.ts";
import { sha256Hex } from "../proof/hash.ts";
import { decryptForRow, encryptForRow } from "./encryption.ts";

const REUSE_MS = 60_000;
const MAX_REPLACED = 50;

interface Rotation {
  newest: string;
  /** The last to be replaced comes first. */
  replaced: { hash: string; at: number }[];
}

function openRotation(workspace: Workspace, row: GrantRow): Promise<Rotation | undefined> {
  return decryptForRow<Rotation>(workspace, row.id, row.rotation);
}

/** The row's next `rotation`, in which `newest` takes the place of `presented`. */
export async function rotate(workspace: Workspace, row: GrantRow, newest: string, presented?: string): Promise<string> {
  const now = Date.now();
  const recent = (await openRotation(workspace, row))?.replaced.filter(({ at }) => at > now - REUSE_MS) ?? [];
  const replaced = presented ? [{ hash: await sha256Hex(presented), at: now }, ...recent].slice(0, MAX_REPLACED) : [];
  return encryptForRow(workspace, row.id, { newest, replaced } satisfies Rotation);
}

/**
 * The newest refresh token, if `presented` is the one before it or was replaced within the last minute.
 * The one before has no time limit, because a client whose reply was lost may not try again for hours.
 */
export async function successorOf(workspace: Workspace, row: GrantRow, presented: string): Promise<string | undefined> {
  const [rotation, presentedHash] = await Promise.all([openRotation(workspace, row), sha256Hex(presented)]);
  const isReusable = rotation?.replaced.some(
    ({ hash, at }, position) => hash === presentedHash && (position === 0 || at > Date.now() - REUSE_MS),
  );
  return isReusable ? rotation?.newest : undefined;
}

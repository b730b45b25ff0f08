import type { WitnessStatus } from "../../schema/witnesses.ts";
import { logObject } from "../ledger/followers.ts";
import { Failure } from "../model/failure.ts";
import type { RpcReply } from "../platform/rpc.ts";
import { callObject } from "../platform/rpc.ts";
import type { Workspace } from "../platform/workspace.ts";
import { type Checkpoint, decodeHashes, openCheckpoint } from "../proof/checkpoint.ts";
import { HASH_BYTES } from "../proof/hash.ts";
import { checkConsistency } from "../proof/merkle.ts";
import { parseVerifier } from "../proof/note.ts";
import { describeDivergence } from "./divergence.ts";
import type { Log, LogView } from "./log.ts";
import type { Divergence, SignedHead } from "./store.ts";

export function askLog<T>(workspace: Workspace, question: (log: Log) => Promise<RpcReply<T>>): Promise<T> {
  return callObject(() => question(logObject<Log>(workspace)));
}

/** One hash out of what `Log.leaves` returned. */
export function leafAt(leaves: Uint8Array, position: number): Uint8Array {
  return leaves.subarray(position * HASH_BYTES, (position + 1) * HASH_BYTES);
}

export function divergedFailure(divergence: Divergence, status?: number): Failure {
  const fields = { first_bad_index: divergence.index, ...(divergence.isWrongKey && { wrong_key: true }) };
  return new Failure("ERR_LOG_DIVERGED", describeDivergence(divergence), fields, status);
}

/** Has the log catch up with D1, and returns a snapshot of its state for a reader to check against. */
export function pinLog(workspace: Workspace, taskId?: string): Promise<LogView> {
  return callObject(
    () => logObject<Log>(workspace).pin(taskId),
    // The log of release 1.0 sends no audit notes.
    (view) => "audit" in view,
  );
}

/** The same, but throws if the two have diverged. */
export async function pinSoundLog(workspace: Workspace, status?: number): Promise<LogView> {
  const view = await pinLog(workspace);
  if (view.divergence) throw divergedFailure(view.divergence, status);
  return view;
}

/** Whether the tree of `head` begins with that of `older`, which may be an earlier log's. */
export async function continues(workspace: Workspace, head: SignedHead, older: Checkpoint): Promise<boolean> {
  if (older.size === 0 || older.size > head.size) return older.size === 0;
  const proof = decodeHashes(await askLog(workspace, (log) => log.consistency(older.size, head.size)));
  return checkConsistency(older, await openCheckpoint(head.checkpoint, await parseVerifier(head.key)), proof);
}

/** A checkpoint of at least `size` entries, with a quorum's cosignatures. Asks the witnesses if there is none yet. */
export function witnessedHead(workspace: Workspace, size: number): Promise<SignedHead> {
  return askLog(workspace, (log) => log.witnessed(size));
}

/** What each witness of the policy last answered. It asks none of them. */
export async function witnessStatuses(workspace: Workspace): Promise<WitnessStatus[]> {
  return workspace.settings.witnessPolicy() ? askLog(workspace, (log) => log.witnesses()) : [];
}

/** Has the log look at an entry that did not match it, and returns the failure to raise. */
export async function reportDivergence(workspace: Workspace, index: number): Promise<Failure> {
  const divergence = await askLog(workspace, (log) => log.suspect(index));
  return divergedFailure(divergence ?? { index, cause: "the entry changed while it was read" });
}

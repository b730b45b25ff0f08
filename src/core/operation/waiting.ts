// The Worker's side of `wait_seconds`. The waiting room only says when to look again, so whatever a waiter then reads
// or claims, it does as itself and in its own request.

import { waitUntil } from "cloudflare:workers";
import type { ClaimTask } from "../../schema/tasks.ts";
import { waitingRoomObject } from "../ledger/followers.ts";
import type { Principal } from "../model/roles.ts";
import { runChore } from "../platform/faults.ts";
import type { RpcReply } from "../platform/rpc.ts";
import { callObject } from "../platform/rpc.ts";
import type { Caller } from "./operation.ts";

/** After a wake-up that brought nothing, so that a busy ledger does not make a waiter spin. */
const REST_MS = 750;

export type WaitCondition =
  /** The ledger no longer has this many entries. */
  | { ledgerSize: number }
  /** A task is ready for such a claim. */
  | { claim: Pick<ClaimTask, "project_id" | "label" | "assignee" | "parent_id"> & Pick<Principal, "projects"> };

export interface Waiter {
  /** Names the seat, for leaving it early. */
  id: string;
  actor: string;
  wish: WaitCondition;
  ms: number;
}

/** Throws if the caller's token, grant or sign-in has ended. The token is looked up, however lately it was trusted. */
export async function confirmCaller({ workspace, principal, identify }: Caller): Promise<void> {
  const { trustedTokens } = workspace.caches;
  for (const [hash, trusted] of trustedTokens)
    if (trusted.identity.actor === principal.actor) trustedTokens.delete(hash);
  await identify();
}

interface Room {
  wait(waiter: Waiter): Promise<RpcReply<boolean>>;
  leave(id: string): Promise<void>;
}

/** True if the condition may now be met. A hang-up ends the wait at once, and frees the seat. */
async function takeSeat(
  { workspace, principal, hangUp }: Caller,
  wish: WaitCondition,
  ms: number,
): Promise<RpcReply<boolean>> {
  if (hangUp.aborted) return { value: false };
  // One stub for both calls, so that they arrive in order.
  const room = waitingRoomObject<Room>(workspace);
  const id = crypto.randomUUID();
  const gone = Promise.withResolvers<RpcReply<boolean>>();
  const leave = (): void => {
    // If the room cannot do this, as that of release 1.1 cannot, the seat is free when its time is up.
    waitUntil(runChore("leave_waiting_room", () => room.leave(id)));
    gone.resolve({ value: false });
  };
  hangUp.addEventListener("abort", leave);
  try {
    return await Promise.race([room.wait({ id, actor: principal.actor, wish, ms }), gone.promise]);
  } finally {
    hangUp.removeEventListener("abort", leave);
  }
}

async function isClientThere({ hangUp, probeClient }: Caller): Promise<boolean> {
  await probeClient?.();
  return !hangUp.aborted;
}

/** Yields whenever the condition may be met, and a last time when the seconds are up. Stops if the client hangs up. */
export async function* wakeUps(caller: Caller, seconds: number, wish: () => WaitCondition): AsyncGenerator<void> {
  const deadline = Date.now() + seconds * 1000;
  const left = (): number => Math.max(deadline - Date.now(), 0);
  for (let isWoken = seconds > 0 && (await isClientThere(caller)); isWoken; ) {
    isWoken = left() > 0 && (await callObject(() => takeSeat(caller, wish(), left())));
    if (!(await isClientThere(caller))) return;
    yield;
    if (isWoken) await scheduler.wait(Math.min(REST_MS, left()));
  }
}

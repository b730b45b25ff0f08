// The objects that read the ledger after a commit. No write fails for them, and the cron covers a lost call.
// The search index is not woken: it costs least in large batches, so it catches up by the cron and before an answer.

import { waitUntil } from "cloudflare:workers";
import { runChore } from "../platform/faults.ts";
import type { RpcReply } from "../platform/rpc.ts";
import { callObject } from "../platform/rpc.ts";
import type { Workspace } from "../platform/workspace.ts";

export const WAKE_INTERVAL_MS = 1000;
/** A writer sends no second wake-up within one interval, so a woken object reads the ledger just after that has passed. */
export const LOOK_AFTER_MS = WAKE_INTERVAL_MS + 100;
const ERASE_PATIENCE_MS = 3000;

interface Wakeable {
  wake(firstIndex?: number): Promise<void>;
}

export function logObject<Stub>(workspace: Workspace): Stub {
  return workspace.object<Stub>("LOG", "log");
}

export function searchObject<Stub>(workspace: Workspace): Stub {
  return workspace.object<Stub>("SEARCH_INDEX", "search");
}

export function waitingRoomObject<Stub>(workspace: Workspace): Stub {
  return workspace.object<Stub>("WAITING_ROOM", "waiting room");
}

export function notifierObject<Stub>(workspace: Workspace): Stub {
  return workspace.object<Stub>("NOTIFIER", "notifier");
}

/** A second notifier, with an alarm of its own, so that neither GitHub nor the notices' receiver can hold up the other. */
export function statusObject<Stub>(workspace: Workspace): Stub {
  return workspace.object<Stub>("NOTIFIER", "statuses");
}

/** `firstIndex` is the first entry of the commit. Notices that were only just turned on begin there. */
export function wakeFollowers(workspace: Workspace, firstIndex: number): void {
  const { caches, settings } = workspace;
  if (Date.now() - caches.lastWake < WAKE_INTERVAL_MS) return;
  caches.lastWake = Date.now();
  waitUntil(runChore("wake_log", () => logObject<Wakeable>(workspace).wake()));
  waitUntil(runChore("wake_waiters", () => waitingRoomObject<Wakeable>(workspace).wake()));
  if (settings.notifyUrl())
    waitUntil(runChore("wake_notifier", () => notifierObject<Wakeable>(workspace).wake(firstIndex)));
  if (settings.sendsStatuses())
    waitUntil(
      runChore("wake_statuses", () => statusObject<{ wakeStatuses(): Promise<void> }>(workspace).wakeStatuses()),
    );
}

/** Takes a redacted entry's words out of the search index. If this fails, the index does so when it reads the redaction. */
export async function eraseFromSearch(workspace: Workspace, index: number): Promise<void> {
  type Eraser = { erase(index: number): Promise<RpcReply<void>> };
  const erased = runChore("erase_from_search", () => callObject(() => searchObject<Eraser>(workspace).erase(index)));
  waitUntil(erased);
  await Promise.race([erased, scheduler.wait(ERASE_PATIENCE_MS)]);
}

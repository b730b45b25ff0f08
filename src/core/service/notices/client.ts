import { waitUntil } from "cloudflare:workers";
import type { NoticeStatus, StatusBacklog } from "../../../schema/notices.ts";
import { historySize } from "../../history/lines.ts";
import { notifierObject, statusObject } from "../../ledger/followers.ts";
import { runChore } from "../../platform/faults.ts";
import { callObject } from "../../platform/rpc.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { Notifier } from "./notifier.ts";

/** The cron's part. It covers lost wake-ups, and the troubles that come with no commit. */
export async function tendNotices(workspace: Workspace): Promise<void> {
  const notifier = notifierObject<Notifier>(workspace);
  await (workspace.settings.notifyUrl() ? notifier.wake(await historySize(workspace)) : notifier.turnOff());
}

export async function readNoticeStatus(workspace: Workspace): Promise<NoticeStatus> {
  if (!workspace.settings.notifyUrl()) return { state: "off", backlog: 0, oldest_at: null, paused_until: null };
  return callObject(() => notifierObject<Notifier>(workspace).status());
}

/** The cron's part for statuses. */
export async function tendStatuses(workspace: Workspace): Promise<void> {
  if (workspace.settings.sendsStatuses()) await statusObject<Notifier>(workspace).wakeStatuses();
}

export async function readStatusBacklog(workspace: Workspace): Promise<StatusBacklog> {
  if (!workspace.settings.sendsStatuses())
    return { state: "off", backlog: 0, oldest_at: null, paused_until: null, failures: [] };
  return callObject(() => statusObject<Notifier>(workspace).statusBacklog());
}

/** Notices and statuses link to pages, and only a request shows where this deployment is reached. Call it once the caller is known. */
export function noteOrigin(workspace: Workspace, requestUrl: string): void {
  const { caches, settings } = workspace;
  const senders = [
    ...(settings.notifyUrl() ? [notifierObject] : []),
    ...(settings.sendsStatuses() ? [statusObject] : []),
  ];
  if (caches.isOriginNoted || senders.length === 0) return;
  caches.isOriginNoted = true;
  for (const sender of senders)
    waitUntil(runChore("note_origin", () => sender<Notifier>(workspace).learnOrigin(new URL(requestUrl).origin)));
}

import { waitUntil } from "cloudflare:workers";
import type { NoticeStatus } from "../../../schema/notices.ts";
import { historySize } from "../../history/lines.ts";
import { notifierObject } from "../../ledger/followers.ts";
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

/** A notice links to a page, and only a request shows where this deployment is reached. Call it once the caller is known. */
export function noteOrigin(workspace: Workspace, requestUrl: string): void {
  const { caches, settings } = workspace;
  if (caches.isOriginNoted || !settings.notifyUrl()) return;
  caches.isOriginNoted = true;
  waitUntil(runChore("note_origin", () => notifierObject<Notifier>(workspace).learnOrigin(new URL(requestUrl).origin)));
}

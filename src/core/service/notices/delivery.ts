// Words, signs and posts one notice.

import { eq } from "drizzle-orm";
import { tasks } from "../../../schema/tables.ts";
import { describeError } from "../../platform/faults.ts";
import { logEvent } from "../../platform/logging.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { TROUBLES } from "./needs.ts";
import type { Notice } from "./outbox.ts";
import type { Target } from "./target.ts";

export const TIMEOUT_MS = 15_000;

export interface Reply {
  isTaken: boolean;
  /** The receiver answered 410, which asks for no more posts. */
  isGone?: boolean;
  retryAfterMs?: number;
}

/** Retry-After holds seconds or an HTTP date. */
export function retryAfterMs({ headers }: Response): number {
  const value = headers.get("Retry-After") ?? "";
  return (Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1000) || 0;
}

/** Slack reads mentions and links between angle brackets. A line break could pass off a title as a second notice. */
function forSlack(text: string): string {
  const line = text.replace(/[\p{Cc}\p{Bidi_Control}\s]+/gu, " ");
  return line.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

async function bodyOf(
  { db }: Workspace,
  { type, subject, sentence, found_at }: Notice,
  origin: string,
): Promise<string> {
  const task_id = TROUBLES.includes(type) ? undefined : subject;
  const task = task_id && (await db.select({ title: tasks.title }).from(tasks).where(eq(tasks.id, task_id)).get());
  const url = `${origin}/ui/${task_id ? `tasks/${encodeURIComponent(task_id)}` : "log"}`;
  const text = `${forSlack(task ? `${sentence}: ${task.title}` : `${sentence}.`)}\n${url}`;
  return JSON.stringify({ type, task_id, url, text, mrkdwn: false, timestamp: new Date(found_at).toISOString() });
}

/** `origin` is where people reach this deployment. */
export async function deliver(workspace: Workspace, target: Target, notice: Notice, origin: string): Promise<Reply> {
  const { id, type, failures } = notice;
  try {
    const body = await bodyOf(workspace, notice, origin);
    const now = new Date();
    const headers = {
      "Content-Type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      ...(target.signer && { "webhook-signature": target.signer.sign(id, now, body) }),
    };
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(target.url, { method: "POST", headers, body, signal, redirect: "manual" });
    await response.body?.cancel();
    if (!response.ok) logEvent("error", "notice_failed", { id, notice: type, failures, status: response.status });
    return { isTaken: response.ok, isGone: response.status === 410, retryAfterMs: retryAfterMs(response) };
  } catch (error) {
    logEvent("error", "notice_failed", { id, notice: type, failures, cause: describeError(error).type });
    return { isTaken: false };
  }
}

// No write is acknowledged that the log could not sign. Asking the log each time would double a write's trips,
// so the log leaves a permit in D1, and each commit checks it there.

import { ADVICE } from "../model/advice.ts";
import { Failure } from "../model/failure.ts";
import { messageOf } from "../platform/faults.ts";

import type { RpcReply } from "../platform/rpc.ts";
import { callObject } from "../platform/rpc.ts";
import { misconfigured } from "../platform/settings.ts";
import type { Workspace } from "../platform/workspace.ts";
import { logObject } from "./followers.ts";
import type { Plan } from "./plan.ts";

/** What the log said when it renewed the permit. */
export interface Permit {
  key: string;
  /** Why the log accepts no entries now, even under the right key. */
  objection?: string;
  /** The log itself has been given another key than its own. */
  isWrongKey?: true;
}

/** SQL for `value`, or for NULL without a permit for the key ?1. A NOT NULL column then aborts the commit, without an extra statement. */
export function ifPermitted(value: string, despite: Plan["despite"]): string {
  if (despite === "another key") return value;
  const isOpen = despite === "divergence" ? "" : "AND NOT halted";
  return `iif(EXISTS (SELECT 1 FROM write_permit WHERE key = ?1 ${isOpen}), ${value}, NULL)`;
}

export function lacksPermit(error: unknown): boolean {
  return /NOT NULL constraint failed: (ledger\.mac|idempotency_keys\.digest)/.test(messageOf(error));
}

/** Has the log write the permit afresh, and throws if it would still not cover this write. */
export async function renewPermit(workspace: Workspace, despite: Plan["despite"]): Promise<void> {
  const { key, objection, isWrongKey } = await callObject(() =>
    logObject<{ permit(): Promise<RpcReply<Permit>> }>(workspace).permit(),
  );
  if (key !== (await workspace.keys()).signer.verifierKey) {
    throw misconfigured(
      `CAIRN_SIGNING_KEY is not the key of this log (${key.split("+")[0]}), so nothing was stored`,
      ADVICE.putKeyBack,
      ADVICE.lostKey,
    );
  }
  if (objection && despite !== "divergence")
    throw new Failure(
      "ERR_LOG_DIVERGED",
      `Nothing was stored. ${objection}`,
      isWrongKey ? { wrong_key: true } : {},
      503,
    );
}

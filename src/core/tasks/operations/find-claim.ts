// Finds the task for a claim. The claim itself is planned in the task's writer: see plans/claim.ts.

import type { SQL } from "drizzle-orm";
import { and, eq } from "drizzle-orm";
import { tasks } from "../../../schema/tables.ts";
import type { ClaimTask } from "../../../schema/tasks.ts";
import type { ClaimResult } from "../../../schema/trail.ts";
import { findEarlier, isCallers } from "../../ledger/receipts.ts";
import { writeOnce } from "../../ledger/write.ts";
import { refusalFor } from "../../model/breach.ts";
import { type Failure, invalidField } from "../../model/failure.ts";
import { staleClaim } from "../../model/lease.ts";
import type { Call } from "../../operation/operation.ts";
import { confirmCaller, wakeUps } from "../../operation/waiting.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { CommandResult } from "../plans/commands.ts";
import { commandResult } from "../plans/commands.ts";
import type { Wanted } from "../reading/backlog.ts";
import { countNotReady, describeNotReady } from "../reading/backlog.ts";
import { readBriefing } from "../reading/briefing.ts";
import { taskConditions } from "../reading/filters.ts";
import { fitToCaller } from "../reading/view.ts";
import { changeTask, claimNext } from "../writer/client.ts";

/** For a claim that found no task: answers as its first request did, if it is a repeat. */
async function claimNothing(call: Call, refusal?: Failure): Promise<CommandResult | undefined> {
  const { index } = await writeOnce(call, async () => {
    if (refusal) throw refusal;
    return undefined;
  });
  return index === null ? undefined : commandResult(call.workspace, { taskId: "" }, { index });
}

async function findClaimed({ db }: Workspace, where: SQL | undefined): Promise<string | undefined> {
  return (
    await db.select({ id: tasks.id }).from(tasks).where(where).orderBy(tasks.claim_rank, tasks.log_index).limit(1).get()
  )?.id;
}

function wantedBy({ project_id, label, assignee, parent_id }: ClaimTask): Wanted {
  return { project_id, label, assignee, parent_id };
}

/** Nothing is stored while it waits, so the caller's idempotency key is still free for the claim that succeeds. */
async function claimOnceReady(
  call: Call,
  input: ClaimTask,
  claimAny: () => Promise<CommandResult | undefined>,
): Promise<CommandResult | undefined> {
  const { workspace, receipt } = call;
  if (!input.wait_seconds) return undefined;
  // A repeat has its answer already.
  if (isCallers(receipt) && (await findEarlier(workspace, [{ receipt }]))[0]) return undefined;
  const claim = { ...wantedBy(input), projects: call.principal.projects };
  for await (const _wakeUp of wakeUps(call, input.wait_seconds, () => ({ claim }))) {
    await confirmCaller(call);
    const taken = await claimAny();
    if (taken) return taken;
  }
  return undefined;
}

async function takeTask(call: Call, input: ClaimTask): Promise<CommandResult | undefined> {
  const { workspace, principal } = call;
  const command = { ...input, newClaimId: crypto.randomUUID() };
  const claim = (id: string): Promise<CommandResult> => changeTask(call, id, { type: "claim", input: command });
  if (input.id !== undefined) return claim(input.id);

  if (input.resume) {
    const own = taskConditions(
      { ...wantedBy(input), claimed_by: principal.actor, claim: "running" },
      new Date().toISOString(),
    );
    const held = await findClaimed(workspace, and(...own, eq(tasks.claim_agent_id, input.agent_id as string)));
    if (held !== undefined) return claim(held);
  }
  if (input.claim_id !== undefined) {
    const held = await findClaimed(workspace, eq(tasks.claim_id, input.claim_id));
    return held === undefined ? claimNothing(call, refusalFor(staleClaim())) : claim(held);
  }
  const claimAny = (): Promise<CommandResult | undefined> =>
    claimNext(call, { ...command, force: undefined, wanted: wantedBy(input) });
  const taken = (await claimAny()) ?? (await claimOnceReady(call, input, claimAny));
  // A client that hung up never saw the empty answer, so its idempotency key stays free for a retry.
  return taken || call.hangUp.aborted ? taken : claimNothing(call);
}

export async function claimTask(call: Call, input: ClaimTask): Promise<ClaimResult> {
  if (input.resume && (input.agent_id ?? call.principal.actor) === call.principal.actor) {
    throw invalidField(
      "agent_id",
      "must be set for resume, and differ from your token's name, since agents may share a token",
    );
  }
  const taken = await takeTask(call, input);
  if (taken?.entry?.kind !== "task.claimed") {
    const counts = await countNotReady(call.workspace, wantedBy(input));
    const reason = taken
      ? "This idempotency_key belongs to a claim that found nothing. Use a new key."
      : describeNotReady(counts);
    return { task: null, reason, ...counts };
  }
  const { claim_id, expires_at, renewed } = taken.entry;

  const result = { task: fitToCaller(call, taken.task), claim: { claim_id, expires_at }, ...(renewed && { renewed }) };
  return renewed && call.isBrief ? result : { ...result, ...(await readBriefing(call, taken.task)) };
}

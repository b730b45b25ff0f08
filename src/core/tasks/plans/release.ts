// Plans a release, which may park the task, and the end of a wait.

import type { SQL } from "drizzle-orm";
import type { ReleaseTask } from "../../../schema/tasks.ts";
import { LIMITS } from "../../../schema/vocabulary.ts";
import { readTrail } from "../../history/records.ts";
import { planEntry } from "../../ledger/plan.ts";
import { enforce } from "../../model/breach.ts";
import type { Verdict } from "../../model/ci/verdict.ts";
import { judgeResults } from "../../model/ci/verdict.ts";
import { validApproval } from "../../model/gates.ts";
import { judgeIndependence } from "../../model/independence.ts";
import { passLease } from "../../model/lease.ts";
import { needsOpen } from "../../model/moves.ts";
import type { EntryFields } from "../../model/registry.ts";
import { isOpen } from "../../model/subtasks.ts";
import { toUtc } from "../../model/time.ts";
import { needsPossibleWait } from "../../model/waiting.ts";
import type { TaskContext, TaskPlan } from "./context.ts";
import { joinFacts, policyFacts, readCi } from "./facts.ts";
import { planEndOfGateWait } from "./finish.ts";

type Wait = Pick<EntryFields<"task.released">, "wait_for" | "wait_until">;

async function readVerdict(context: TaskContext): Promise<{ status: Verdict["status"]; guards: SQL[] }> {
  const { workspace, task } = context;
  const { facts, guards } = joinFacts([await readCi(workspace, task.commit), policyFacts(context)]);
  const required = facts.policy?.required_checks ?? workspace.settings.requiredChecks();
  return { status: judgeResults(facts.ciResults ?? [], required).status, guards };
}

/** A wait whose end has come already does not begin. The guards see to it that none begins just after its end. */
async function chooseWait(
  context: TaskContext,
  { wait_for, wait_until }: ReleaseTask,
): Promise<{ wait?: Wait; guards?: SQL[] }> {
  const { workspace, task, at } = context;
  if (wait_for === undefined && wait_until === undefined) return {};
  enforce(needsOpen(task) ?? (wait_for && needsPossibleWait(task, wait_for)));
  const until = wait_until === undefined ? undefined : toUtc(wait_until);
  if (until !== undefined && until <= at) return {};

  if (wait_for === undefined) return { wait: { wait_for: "time", wait_until: until } };
  if (wait_for === "approval") {
    const trail = await readTrail(workspace, task);
    const approval = task.gates.includes("independent") ? judgeIndependence(task, trail) : validApproval(task, trail);
    const isApproved = typeof approval === "number";
    return isApproved ? {} : { wait: { wait_for, wait_until: until } };
  }
  const { status, guards } = await readVerdict(context);
  const inAnHour = new Date(Date.parse(at) + LIMITS.defaultCiWaitSeconds * 1000).toISOString();
  return status === "pending" ? { wait: { wait_for, wait_until: until ?? inAnHour }, guards } : {};
}

export async function planRelease(context: TaskContext, input: ReleaseTask): Promise<TaskPlan> {
  const { task, principal, at, entryKey } = context;
  const forced = passLease(task, principal, at, input);
  const { wait, guards } = await chooseWait(context, input);
  const { claim_id } = task;
  const { reason } = input;
  if (claim_id === null && !wait && (reason === undefined || !isOpen(task))) return undefined;
  const fields = { kind: "task.released" as const, ...entryKey, claim_id, ...forced, ...wait };
  return planEntry(context, task, { fields, prose: reason === undefined ? {} : { reason }, guards });
}

export async function planWake(context: TaskContext, _input: object): Promise<TaskPlan> {
  const { task, entryKey } = context;
  if (task.waiting?.for === "gates") return planEndOfGateWait(context);
  if (task.waiting?.for !== "ci" || task.commit === null) return undefined;
  const { status } = await readVerdict(context);
  if (status === "pending") return undefined;
  return planEntry(context, task, {
    fields: { kind: "task.woken", ...entryKey, commit: task.commit, verdict: status },
  });
}

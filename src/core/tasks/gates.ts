// What stands between a task and DONE: the writeback rule, and the gates that add to it.
import { type SQL, sql } from "drizzle-orm";
import type { Evidence } from "../../schema/entries.ts";
import type { TaskRow } from "../../schema/tables.ts";
import type { CiVerdict } from "../../schema/tasks.ts";
import type { Gate } from "../../schema/vocabulary.ts";
import { ciChangedSince, readCi } from "../ci/results.ts";
import { select } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure, quote } from "../errors.ts";
import type { Decision, Turn } from "./turn.ts";

export interface Unmet {
  field: Gate | "thought_record";
  cause: string;
  /** The call that would meet it. */
  remedy: string;
}

interface Facts {
  thought: number | null;
  reflection: number | null;
  approval: number | null;
}

function wroteThought(taskId: string, actor: SQL | string): SQL {
  return sql`EXISTS (SELECT 1 FROM thought_records WHERE task_id = ${taskId} AND actor = ${actor})`;
}

/** All of these are the task's own entries, so the `task_seq` guard keeps them true until the commit. */
async function readFacts(env: Env, { id, gates, rework_seq, approvals }: TaskRow): Promise<Facts> {
  const reflection = sql`SELECT max(log_index) FROM thought_records WHERE task_id = ${id} AND type = 'reflection'
    AND log_index > coalesce((SELECT idx FROM ledger WHERE task_id = ${id} AND task_seq = ${rework_seq}), -1)`;
  const approval = sql`SELECT max(idx) FROM json_each(${JSON.stringify(approvals)}) approval
    CROSS JOIN ledger ON task_id = ${id} AND task_seq = approval.value ->> 'task_seq'
    WHERE kind = 'task.approved' AND NOT ${wroteThought(id, sql`approval.value ->> 'actor'`)}`;
  const ifGated = (gate: Gate, fact: SQL): SQL => (gates.includes(gate) ? sql`(${fact})` : sql`NULL`);
  const [facts] = await select<Facts>(
    env,
    sql`SELECT (SELECT max(log_index) FROM thought_records WHERE task_id = ${id}) AS thought,
      ${ifGated("reflection", reflection)} AS reflection, ${ifGated("approval", approval)} AS approval`,
  );
  return facts as Facts;
}

function unmetCi(commit: string, { checks, missing_checks }: CiVerdict): Unmet {
  const names = (status: string): string[] => checks.filter((check) => check.status === status).map(({ name }) => name);
  const causes = Object.entries({
    failed: names("failure"),
    pending: names("pending"),
    "required but not passed": missing_checks,
  })
    .filter(([, list]) => list.length > 0)
    .map(([state, list]) => `${state}: ${list.slice(0, 10).map(quote).join(", ")}`);
  return {
    field: "ci",
    cause: `CI has not passed on ${commit.slice(0, 12)} (${causes.join("; ") || "no check has passed"}).`,
    remedy: "Wait for CI or rerun it, or push a fix and set the new commit with task_update.",
  };
}

export const NEEDS_THOUGHT: Unmet = {
  field: "thought_record",
  cause: "The task has no thought record.",
  remedy: "Call thought_record with what you decided and why.",
};

/** Judges DONE on `task` as it would stand. */
export async function judgeDone(
  env: Env,
  task: TaskRow,
): Promise<{ unmet: Unmet[]; evidence: Evidence; staleIf: SQL[] }> {
  const { thought, reflection, approval } = await readFacts(env, task);
  const unmet = thought === null ? [NEEDS_THOUGHT] : [];
  const evidence: Evidence = { gates: task.gates, thought: thought ?? -1 };
  const staleIf: SQL[] = [];

  if (reflection !== null) evidence.reflection = reflection;
  else if (task.gates.includes("reflection")) {
    const since = task.rework_seq === null ? "" : " since its last rework";
    unmet.push({
      field: "reflection",
      cause: `The task has no reflection${since}.`,
      remedy: 'Call thought_record with type "reflection".',
    });
  }

  if (task.gates.includes("ci") && task.commit === null) {
    unmet.push({
      field: "ci",
      cause: "The task names no commit.",
      remedy: "Call task_update with patch.commit, then let CI pass on it.",
    });
  } else if (task.gates.includes("ci") && task.commit !== null) {
    const { verdict, lastIndex } = (await readCi(env, [task.commit]))(task.commit);
    if (verdict.status !== "success") unmet.push(unmetCi(task.commit, verdict));
    evidence.ci = verdict.checks.map((check) => check.log_index);
    staleIf.push(ciChangedSince(task.commit, lastIndex));
  }

  if (approval !== null) evidence.approval = approval;
  else if (task.gates.includes("approval")) {
    const body = task.commit === null ? "" : ` with {"commit": "${task.commit}"}`;
    unmet.push({
      field: "approval",
      cause: "The task has no valid approval from a lead who wrote no thought on it.",
      remedy: `Ask one to approve in the web view, or to POST /v1/tasks/${task.id}/approval${body}.`,
    });
  }
  return { unmet, evidence, staleIf };
}

export function doneRefusal(taskId: string, unmet: Unmet[]): Failure {
  const message = `Task ${taskId} cannot be DONE yet. ${unmet.map(({ cause, remedy }) => `${cause} ${remedy}`).join(" ")}`;
  const fields = unmet.map(({ field }) => field);
  // Colibri's clients expect the writeback refusal to name exactly one field. `unmet` has the rest.
  return fields.includes("thought_record")
    ? new Failure("ERR_WRITEBACK_REQUIRED", message, { task_id: taskId, missing_fields: ["thought_record"], unmet })
    : new Failure("ERR_GATE_FAILED", message, { task_id: taskId, missing_fields: fields, unmet });
}

export async function judgeApproval(
  { env, task, principal }: Turn,
  commit: string | null,
): Promise<Decision | undefined> {
  const [author] = await select<{ wrote: number }>(env, sql`SELECT ${wroteThought(task.id, principal.actor)} AS wrote`);
  if (author?.wrote) {
    throw new Failure(
      "ERR_FORBIDDEN",
      `${principal.actor} wrote a thought on task ${task.id}, so another lead must approve it.`,
    );
  }
  // The approver names the commit, or an agent could swap it between the review and the approval.
  if (commit !== task.commit) {
    throw new Failure(
      "ERR_GATE_FAILED",
      task.commit === null
        ? `Task ${task.id} names no commit. Approve it without one, or have its commit set first.`
        : `An approval must name the task's current commit, which is ${task.commit}. Review it, and send it as "commit".`,
      { task_id: task.id, missing_fields: ["commit"], commit: task.commit },
    );
  }
  if (task.approvals.some(({ actor }) => actor === principal.actor)) return undefined;
  return { change: { kind: "task.approved", commit } };
}

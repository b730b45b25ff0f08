// `cairn claim`, `cairn think` and `cairn release`.

import { shellQuoted } from "../../core/model/shell.ts";
import type { Task } from "../../schema/tasks.ts";
import type { ClaimResult, ThoughtRecord } from "../../schema/trail.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import type { ServerOptions } from "../common/api.ts";
import { request, taskPath } from "../common/client.ts";
import { shortTime } from "../common/history.ts";
import type { JsonOption } from "../common/output.ts";
import { CliError, EXIT, printResult } from "../common/output.ts";
import type { HeldTaskOptions } from "./input.ts";
import { heldTask, textOrInput } from "./input.ts";
import { describeTask, quoted } from "./layout.ts";

type Options = ServerOptions & JsonOption;

export interface ClaimOptions extends Options, HeldTaskOptions {
  project?: string;
  label?: string;
  lease?: number;
  renew?: boolean;
}

export interface ThinkOptions extends Options {
  task?: string;
  type: string;
  supersedes?: string;
}

export interface ReleaseOptions extends Options, HeldTaskOptions {
  reason?: string;
  finish?: boolean;
  waitFor?: string;
  waitUntil?: string;
}

function contextLines({ recent_thoughts = [], context }: ClaimResult): string[] {
  const thoughts = [...(context?.decisions ?? []), ...recent_thoughts].map(({ content, type, ...record }) => ({
    ...record,
    text: content,
    what: type,
  }));
  const comments = (context?.comments ?? []).map((comment) => ({ ...comment, what: "comment" }));
  const distinct = new Map([...thoughts, ...comments].map((each) => [each.log_index, each]));
  return [...distinct.values()]
    .sort((left, right) => left.log_index - right.log_index)
    .flatMap(({ log_index, task_id, actor, what, text }) => [
      `#${log_index}  ${task_id}  ${what} by ${actor}`,
      ...quoted(text ?? REDACTED),
    ]);
}

export async function claimTask(id: string | undefined, options: ClaimOptions): Promise<void> {
  const { project: project_id, label, lease: lease_seconds, renew, force, claimId: claim_id } = options;
  const target = renew ? heldTask(id, options) : { id, claim_id, force };
  if (renew && !target.claim_id) throw new CliError(EXIT.usage, "To renew, pass --claim-id, or set CAIRN_CLAIM_ID.");
  const body = { ...target, project_id, label, lease_seconds, idempotency_key: crypto.randomUUID() };
  const result = await request<ClaimResult>(options, "POST", "/claims", body);
  const { task, claim, reason = "" } = result;
  if (!task || !claim) throw new CliError(EXIT.broken, reason, result);
  const until = shortTime(claim.expires_at);
  const handOver = [
    `It is yours until ${until}. For the other commands, run:`,
    `  export CAIRN_TASK=${shellQuoted(task.id)} CAIRN_CLAIM_ID=${claim.claim_id}`,
  ];
  printResult(
    options,
    result,
    result.renewed
      ? [`Renewed ${task.id} until ${until}.`]
      : [...describeTask(task), "", ...contextLines(result), "", ...handOver],
  );
}

export async function recordThought(words: string[], options: ThinkOptions): Promise<void> {
  const { id } = heldTask(options.task);
  const { type, supersedes } = options;
  const body = { type, supersedes, content: await textOrInput(words), idempotency_key: crypto.randomUUID() };
  const record = await request<ThoughtRecord>(options, "POST", `${taskPath(id)}/thoughts`, body);
  printResult(options, record, [`Recorded the ${record.type} ${record.id} on ${id}, as entry #${record.log_index}.`]);
}

export function describeOutcome({ id, status, waiting }: Task): string {
  if (waiting?.for === "gates") return `${id} becomes DONE once its gates are met.`;
  return `${id} is ${status === "DONE" ? status : `at ${status}`}${waiting ? `, and waits for ${waiting.for}` : ""}.`;
}

export async function releaseTask(named: string | undefined, options: ReleaseOptions): Promise<void> {
  const { id, ...lease } = heldTask(named, options);
  const { reason, finish, waitFor: wait_for, waitUntil: wait_until } = options;
  const body = { ...lease, reason, finish, wait_for, wait_until, idempotency_key: crypto.randomUUID() };
  const task = await request<Task>(options, "DELETE", `${taskPath(id)}/claim`, body);
  printResult(options, task, [`Released. ${describeOutcome(task)}`]);
}

// Gives back a task that the command left claimed, and asks a lead about one that keeps coming back.
import { randomUUID } from "node:crypto";
import type { Project } from "../../schema/projects.ts";
import type { Task } from "../../schema/tasks.ts";
import { readList, taskPath } from "../common/client.ts";
import type { Claimed } from "./briefing.ts";
import { insist } from "./outage.ts";
import type { Runner } from "./runner.ts";

export const MAX_ATTEMPTS = 3;

/** Where a project has a limit, the server asks. */
export async function lacksLimit({ server }: Runner, { project_id }: Task): Promise<boolean> {
  if (project_id === null) return true;
  const { items } = await readList<Project>(server, "/projects", "projects");
  return items.find(({ id }) => id === project_id)?.max_attempts === undefined;
}

export async function askLead(runner: Runner, { id }: Task, attempts: number): Promise<void> {
  const text = `This task is not finished after ${attempts} attempts. What should the next one do differently?`;
  await insist(runner, "POST", `${taskPath(id)}/comments`, { text, question: true, idempotency_key: randomUUID() });
}

export async function release(runner: Runner, { task, claim }: Claimed, reason: string): Promise<Task> {
  // An idle slot's call would claim the task again, and use up an attempt for nothing.
  if (runner.stopped.aborted) await runner.claiming;
  const body = { claim_id: claim.claim_id, reason, idempotency_key: randomUUID() };
  return insist(runner, "DELETE", `${taskPath(task.id)}/claim`, body);
}

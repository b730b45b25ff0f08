// Carries out a plan through the public API. Every step leaves a state from which the next run can go on.
import { hash } from "node:crypto";
import pMap from "p-map";
import { LIMITS } from "../../schema/vocabulary.ts";
import type { ServerOptions } from "../common/api.ts";
import { codeOf, request, taskPath } from "../common/client.ts";
import type { Notes } from "./item.ts";
import { ancestorsOf } from "./links.ts";
import { parkingReason } from "./parking.ts";
import { CONCURRENCY, otherFreeIds } from "./placement.ts";
import type { Work } from "./plan.ts";

/** What somebody else's work on a task can answer to closing or parking it. */
const REFUSALS = ["ERR_CLAIMED", "ERR_GATE_FAILED", "ERR_INVALID_TRANSITION"];

export interface Run {
  server: ServerOptions;
  project: string;
  notes: Notes;
  report(status: string): void;
}

/** The key only covers a retry, or a second run at the same time. A later run goes by the ledger. */
function add({ server }: Run, path: string, body: object, position = 0): Promise<unknown> {
  const idempotency_key = `import-${hash("sha256", JSON.stringify([path, body, position]))}`;
  return request(server, "POST", `${path}?view=brief`, { ...body, idempotency_key });
}

async function create(run: Run, { task, createAt }: Work): Promise<void> {
  const { id, fields, parent, blockers, item } = task;
  const body = { id, ...fields, project_id: run.project, status: createAt, depends_on: blockers.map(({ id }) => id) };
  try {
    await add(run, "/tasks", { ...body, parent_id: parent?.id });
  } catch (error) {
    // Links that people made since an earlier run can close a cycle. A new task without a parent closes none.
    if (!parent || codeOf(error) !== "INVALID_PARAMS") throw error;
    await add(run, "/tasks", body);
    run.notes.changed(item.name, `Its parent ${parent.item.name} was dropped: ${(error as Error).message}`);
  }
}

async function createUnderFreeId(run: Run, work: Work, plan: Work[]): Promise<void> {
  const { task } = work;
  const [plannedId, others] = [task.id, otherFreeIds(run.server, run.project, { ...task })];
  for (;;) {
    try {
      await create(run, work);
      break;
    } catch (error) {
      if (codeOf(error) !== "ERR_TASK_EXISTS") throw error;
      let next = await others.next();
      while (plan.some((other) => other.task.id === next.value)) next = await others.next();
      if (next.done) throw error;
      task.id = next.value;
    }
  }
  if (task.id !== plannedId) run.notes.changed(task.item.name, `Its id is ${task.id}, since ${plannedId} is taken.`);
}

async function park(run: Run, { task, park }: Work): Promise<void> {
  if (!park) return;
  const body = { wait_until: park.until, reason: parkingReason(task, `${park.summary}.`) };
  try {
    await request(run.server, "DELETE", `${taskPath(task.id)}/claim?view=brief`, body);
  } catch (error) {
    if (!REFUSALS.includes(codeOf(error) ?? "")) throw error;
    run.notes.changed(task.item.name, `Task ${task.id} was not parked after all: ${(error as Error).message}`);
  }
}

async function finish(run: Run, work: Work): Promise<void> {
  const { id, comments, closing, state, item } = work.task;
  const path = taskPath(id);
  for (const position of work.comments) await add(run, `${path}/comments`, { text: comments[position] }, position);
  if (!work.close) return;
  // Not a reflection, which would meet a gate, nor a decision, which claims would show as one.
  if (work.close.needsThought) await add(run, `${path}/thoughts`, { type: "analysis", content: closing });
  try {
    await request(run.server, "PATCH", `${path}?view=brief`, { status: state });
  } catch (error) {
    if (!REFUSALS.includes(codeOf(error) ?? "")) throw error;
    work.close = undefined;
    run.notes.changed(item.name, `Task ${id} was not closed: ${(error as Error).message}`);
  }
}

export async function writePlan(run: Run, plan: Work[]): Promise<void> {
  for (const work of plan) if (!work.createAt) await park(run, work);
  // One at a time, because claims go by the order of creation.
  const fresh = plan.filter(({ createAt }) => createAt);
  for (const [position, work] of fresh.entries()) {
    run.report(`Creating tasks: ${position} of ${fresh.length}`);
    await createUnderFreeId(run, work, plan);
    await park(run, work);
  }
  // From the deepest level up, because a parent ends after its subtasks.
  const unfinished = plan.filter(({ comments, close }) => close || comments.length > 0);
  let finished = 0;
  for (let depth = LIMITS.subtaskLevels - 1; depth >= 0; depth--) {
    const level = unfinished.filter(({ task }) => ancestorsOf(task).length === depth);
    const finishOne = async (work: Work): Promise<void> => {
      await finish(run, work);
      run.report(`Commenting and closing: ${++finished} of ${unfinished.length}`);
    };
    await pMap(level, finishOne, { concurrency: CONCURRENCY });
  }
}

// The rules for creating and patching a task.
import type { Prose, ProseField, TaskEntry, TaskFields } from "../../schema/entries.ts";
import type { TaskRow } from "../../schema/tables.ts";
import type { CreateTask, UpdateTask } from "../../schema/tasks.ts";
import { GATES, type Gate, STATES, type State } from "../../schema/vocabulary.ts";
import { requireRole } from "../access/principal.ts";
import type { Env } from "../env.ts";
import { Failure } from "../errors.ts";
import { defaultGates } from "../settings.ts";
import { checkNewDependencies } from "./dependencies.ts";
import { doneRefusal, judgeDone, NEEDS_THOUGHT } from "./gates.ts";
import { passLease } from "./lease.ts";
import { applyEntry, isFinal, isRework, TASK_FIELDS } from "./state.ts";
import type { Decision, Turn } from "./turn.ts";

function gateSet(gates: Gate[]): Gate[] {
  return GATES.filter((gate) => gates.includes(gate));
}

function allowedMoves(from: State, gates: Gate[]): State[] {
  const position = STATES.indexOf(from);
  if (!gates.includes("stepwise")) return STATES.filter((to, index) => index > position || isRework(from, to));
  return STATES.filter(
    (to, index) => index === position + 1 || to === "CANCELLED" || (isRework(from, to) && to === "GATHER"),
  );
}

export function requireOpen({ id, status }: TaskRow): void {
  if (!isFinal(status)) return;
  throw new Failure(
    "ERR_INVALID_TRANSITION",
    `Task ${id} is ${status}, which is final. It still takes thoughts. For more work, create a new task.`,
    { task_id: id, from: status, allowed: [] },
  );
}

function requireMove({ id, status: from }: TaskRow, to: State, gates: Gate[]): void {
  const allowed = allowedMoves(from, gates);
  if (allowed.includes(to)) return;
  const rule = gates.includes("stepwise") ? "its stepwise gate allows one step at a time" : "only VERIFY can go back";
  throw new Failure(
    "ERR_INVALID_TRANSITION",
    `Task ${id} cannot move from ${from} to ${to}: ${rule}. It can move to ${allowed.join(", ")}.`,
    { task_id: id, from, to, allowed },
  );
}

export async function judgeCreate(env: Env, input: CreateTask): Promise<Decision> {
  const { id, title, description, status = "INIT" } = input;
  const gates = gateSet([...defaultGates(env), ...(input.gates ?? [])]);
  if (status === "DONE") {
    throw doneRefusal(id, [{ ...NEEDS_THOUGHT, remedy: `Create it in an open state first. ${NEEDS_THOUGHT.remedy}` }]);
  }
  if (status !== "INIT" && gates.includes("stepwise")) {
    throw new Failure("ERR_INVALID_TRANSITION", "A task with the stepwise gate starts at INIT. Leave out status.");
  }
  const depends_on = [...new Set(input.depends_on)];
  const { project_id = null, priority = null, assignee = null } = input;
  const prose: Prose = description === undefined ? { title } : { title, description };
  const fields: TaskFields = { project_id, status, priority, assignee, depends_on, gates, commit: null };
  return {
    change: { kind: "task.created", ...fields, prose: Object.keys(prose) as ProseField[] },
    prose,
    staleIf: await checkNewDependencies(env, id, depends_on),
  };
}

type Update = Omit<Extract<TaskEntry, { kind: "task.updated" }>, "v" | "at" | "actor" | "task_id" | "task_seq">;

/** The part of `patch` that would change something, or undefined if none would. */
function difference(task: TaskRow, patch: UpdateTask["patch"]): { change: Update; prose: Prose } | undefined {
  const wanted = {
    ...patch,
    gates: patch.gates && gateSet(patch.gates),
    depends_on: patch.depends_on && [...new Set(patch.depends_on)],
  };
  const changed = [...TASK_FIELDS, "title" as const, "description" as const].filter(
    (field) => wanted[field] !== undefined && JSON.stringify(wanted[field]) !== JSON.stringify(task[field]),
  );
  if (changed.length === 0) return undefined;

  const change: Update = { kind: "task.updated" };
  const prose: Prose = {};
  for (const field of changed) {
    const isProse = (field === "title" || field === "description") && wanted[field] !== null;
    if (isProse) change.prose = [...(change.prose ?? []), field];
    Object.assign(isProse ? prose : change, { [field]: wanted[field] });
  }
  if (change.status) change.from_status = task.status;
  return { change, prose };
}

export async function judgeUpdate(turn: Turn, input: UpdateTask): Promise<Decision | undefined> {
  const { env, task, principal, at } = turn;
  const forced = passLease(turn, input);
  const patch = difference(task, input.patch);
  if (!patch) return undefined;
  requireOpen(task);

  const { change, prose } = patch;
  const stamp = { v: 1, at, actor: principal.actor, task_id: task.id, task_seq: task.task_seq + 1 } as const;
  const patched = applyEntry(task, { ...stamp, ...change }, prose);
  const dropped = task.gates.filter((gate) => !patched.gates.includes(gate));
  if (dropped.length > 0) requireRole(principal, "lead", `Removing a gate (${dropped.join(", ")})`);
  if (change.status) requireMove(task, change.status, patched.gates);

  const added = patched.depends_on.filter((id) => !task.depends_on.includes(id));
  const staleIf = await checkNewDependencies(env, task.id, added);
  if (change.status === "DONE") {
    const done = await judgeDone(env, patched);
    if (done.unmet.length > 0) throw doneRefusal(task.id, done.unmet);
    change.evidence = done.evidence;
    staleIf.push(...done.staleIf);
  }
  return { change: { ...change, ...forced }, prose, staleIf };
}

// Plans the creation of a task, a patch, and a deletion.

import type { ProjectRow, TaskRow } from "../../../schema/tables.ts";
import { gateSet, ofEachField, tidyFields } from "../../../schema/task-fields.ts";
import type { CreateTask, UpdateTask } from "../../../schema/tasks.ts";
import type { Gate } from "../../../schema/vocabulary.ts";
import { LIMITS } from "../../../schema/vocabulary.ts";
import { readEntry } from "../../history/lines.ts";
import type { Author } from "../../ledger/plan.ts";
import { planEntry } from "../../ledger/plan.ts";
import { enforce } from "../../model/breach.ts";
import { Failure, invalidField, quote } from "../../model/failure.ts";
import { judgeDone } from "../../model/gates.ts";
import type { Prose } from "../../model/kind.ts";
import { needsLegalPatch, patched } from "../../model/kinds/tasks.ts";
import { passLease } from "../../model/lease.ts";
import { mayTakeLiberty } from "../../model/liberties.ts";
import type { EntryFields } from "../../model/registry.ts";
import { needsRoomUnderParent } from "../../model/subtasks.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { checkLinks } from "../readiness/graph.ts";
import type { TaskContext, TaskPlan } from "./context.ts";
import type { GuardedFacts } from "./facts.ts";
import {
  currentTerms,
  joinFacts,
  noteSharing,
  policyFacts,
  readGates,
  readParent,
  readPolicy,
  subtaskFacts,
} from "./facts.ts";

type TaskProse = "title" | "description";
type Update = EntryFields<"task.updated">;

/** The gates that a task gets when it is made or reopened, with the setting that its entry must record. */
export function startingGates(
  { settings }: Workspace,
  own: Gate[],
  policy?: ProjectRow,
): { gates: Gate[]; default_gates?: Gate[] } {
  const default_gates = settings.defaultGates();
  return {
    gates: gateSet([...default_gates, ...(policy?.gates ?? []), ...own]),
    ...(default_gates.length > 0 && { default_gates }),
  };
}

export async function planCreation(
  author: Author,
  existing: TaskRow | undefined,
  entryKey: TaskContext["entryKey"],
  { title, description, ...input }: CreateTask,
): Promise<TaskPlan> {
  const { workspace, principal } = author;
  const parent = await readParent(workspace.seenBy(principal), input.parent_id ?? null);
  const onlyProject = principal.projects?.length === 1 ? principal.projects[0] : undefined;
  const project_id = input.project_id ?? parent.facts.parent?.project_id ?? onlyProject ?? null;
  const { facts, guards } = joinFacts([parent, await readPolicy(workspace, project_id)]);
  const fields = {
    ...ofEachField("empty"),
    ...tidyFields(input),
    project_id,
    priority: input.priority ?? parent.priority ?? null,
    ...startingGates(workspace, input.gates ?? [], facts.policy),
  };
  const prose = description === undefined ? { title } : { title, description };
  const plan = await planEntry(author, existing, {
    fields: { kind: "task.created", ...entryKey, ...fields, prose: Object.keys(prose) as TaskProse[] },
    prose,
    facts,
  });
  return {
    ...plan,
    guards: [
      ...guards,
      ...(await checkLinks(workspace.seenBy(principal), undefined, { id: entryKey.task_id, ...fields })),
    ],
  };
}

/** The patch, with each field of `clear` set to its empty value. */
function withCleared({ clear = [], ...patch }: UpdateTask["patch"]): Omit<UpdateTask["patch"], "clear"> {
  const both = clear.find((name) => patch[name] !== undefined);
  if (both) throw invalidField("patch.clear", `names ${both}, which the patch also sets`);
  const empty = { ...ofEachField("empty"), description: null };
  return { ...patch, ...Object.fromEntries(clear.map((name) => [name, empty[name]])) };
}

/** The patch, with its additions to and removals from a list applied to that list. */
function withListsEdited(task: TaskRow, patch: UpdateTask["patch"]): UpdateTask["patch"] {
  const edited = { ...patch };
  for (const [name, limit] of [
    ["labels", LIMITS.labels],
    ["depends_on", LIMITS.dependencies],
  ] as const) {
    const [added = [], removed = []] = [patch[`add_${name}`], patch[`remove_${name}`]];
    if (added.length + removed.length === 0) continue;
    const both = added.find((item) => removed.includes(item));
    if (both !== undefined)
      throw invalidField(`patch.remove_${name}`, `names ${quote(both)}, which the patch also adds`);
    const list = [...new Set([...(patch[name] ?? task[name]), ...added])].filter((item) => !removed.includes(item));
    if (list.length > limit) throw invalidField(`patch.add_${name}`, `would give the task more than ${limit}`);
    edited[name] = list;
  }
  return edited;
}

/** For a patch that cancels or rewrites the task, by someone who is no lead. */
async function readCreator(context: TaskContext): Promise<GuardedFacts> {
  const creator = (await readEntry(context.workspace, context.task.log_index))?.actor;
  return joinFacts([policyFacts(context, "formerPolicy"), { facts: { trail: { creator } }, guards: [] }]);
}

/** The part of `patch` that would change something, or undefined if none would. */
function difference(
  { task, entryKey }: TaskContext,
  patch: UpdateTask["patch"],
): { fields: Update; prose: Prose } | undefined {
  const wanted = { ...tidyFields(patch), title: patch.title, description: patch.description };
  const changed = Object.entries(wanted).filter(
    ([name, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(task[name as keyof TaskRow]),
  );
  if (changed.length === 0) return undefined;

  const { prose = [], plain = [] } = Object.groupBy(changed, ([name, value]) =>
    (name === "title" || name === "description") && value !== null ? "prose" : "plain",
  );
  const fields: Update = { kind: "task.updated", ...entryKey, ...Object.fromEntries(plain) };
  if (prose.length > 0) fields.prose = prose.map(([name]) => name as TaskProse);
  if (fields.status) fields.from_status = task.status;
  return { fields, prose: Object.fromEntries(prose) };
}

export function planUpdate(context: TaskContext, input: UpdateTask): Promise<TaskPlan> {
  const { commit, status } = input.patch;
  return planPatch(context, input).catch((error: unknown) => {
    // An agent would otherwise go on to wait for CI on a commit that the task does not name.
    if (!(error instanceof Failure) || status !== "DONE" || !commit || commit === context.task.commit) throw error;
    const message = `${error.message} Nothing was changed, so the commit was not set either: set it with a patch that has no status.`;
    throw new Failure(error.code, message, error.fields, error.status);
  });
}

async function planPatch(context: TaskContext, input: UpdateTask): Promise<TaskPlan> {
  const { workspace, task, principal, at } = context;
  const forced = passLease(task, principal, at, input);
  const patch = difference(context, withListsEdited(task, withCleared(input.patch)));
  if (!patch) return undefined;
  const fields = { ...patch.fields, ...forced, ...(await noteSharing(workspace, patch.fields.commit)) };
  enforce(needsLegalPatch(task, { ...fields, actor: principal.actor, at }, { principal }));

  const { project_id, gates } = patched(task, fields);
  const [isMoved, isDone] = [fields.project_id !== undefined, fields.status === "DONE"];
  const around = await Promise.all([
    isMoved ? readPolicy(workspace, project_id) : isDone && policyFacts(context),
    isMoved && policyFacts(context, "formerPolicy"),
    fields.parent_id !== undefined && readParent(workspace.seenBy(principal), fields.parent_id),
    (isDone || fields.status === "CANCELLED") && subtaskFacts(context),
    mayTakeLiberty(fields, principal) && readCreator(context),
  ]);
  if (mayTakeLiberty(fields, principal) && joinFacts(around).facts.trail?.creator !== principal.actor)
    fields.of_another = true;
  const joined = isMoved ? gateSet([...gates, ...(joinFacts(around).facts.policy?.gates ?? [])]) : gates;
  if (joined.length > gates.length) fields.gates = joined;

  const after = patched(task, fields);
  // A parent that the caller cannot see is refused before the graph is walked, which would tell of it.
  if (fields.parent_id !== undefined) enforce(needsRoomUnderParent(after, { principal, ...joinFacts(around).facts }));
  const linkGuards = await checkLinks(workspace.seenBy(principal), task, after);
  const { facts, guards } = joinFacts([...around, isDone && (await readGates(workspace, after))]);
  if (isDone) fields.evidence = judgeDone(after, facts, currentTerms(workspace)).evidence;
  return planEntry(context, task, { fields, prose: patch.prose, facts, guards: [...guards, ...linkGuards] });
}

export function planDeletion(context: TaskContext, _input: object): Promise<TaskPlan> {
  return planEntry(context, context.task, {
    fields: { kind: "task.deleted", ...context.entryKey },
    ...subtaskFacts(context),
  });
}

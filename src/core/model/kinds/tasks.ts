// Creating, patching and deleting a task.

import * as z from "zod";
import type { TaskRow } from "../../../schema/tables.ts";
import type { TaskFields } from "../../../schema/task-fields.ts";
import { fieldsOf, ofEachField } from "../../../schema/task-fields.ts";
import { GATES, REDACTED, STATES } from "../../../schema/vocabulary.ts";
import type { Breach } from "../breach.ts";
import type { Facts } from "../facts.ts";
import { EVIDENCE, judgeDone, NEEDS_THOUGHT, needsAllMet, needsTrueEvidence, untrueEvidence } from "../gates.ts";
import type { EntryWith, Placement, Prose, Stamp } from "../kind.ts";
import { defineKind, FLAG, OF_TASK, rulesOf } from "../kind.ts";
import { needsLease } from "../lease.ts";
import { libertiesOf, needsLibertyAllowed } from "../liberties.ts";
import { isFinal, isRework, needsLegalMove, needsOpen } from "../moves.ts";
import { needsLeadToMove, needsPolicyGates } from "../policy.ts";
import { revised } from "../revision.ts";
import { needsRole } from "../roles.ts";
import { isInScope } from "../scope.ts";
import type { Sentence } from "../sentence.ts";
import { listOf } from "../sentence.ts";
import { needsNoOpenSubtasks, needsParentsProject, needsRoomUnderParent } from "../subtasks.ts";
import { blankTask, defineTaskChange, ENDED, reworked, touched } from "../task.ts";
import { withoutWaitFor } from "../waiting.ts";

const FIELDS = z.object(ofEachField("value")).partial().shape;
const TASK_PROSE = ["title", "description"] as const;
/** Names the fields that the entry's detail holds. */
const proseNames = z.array(z.enum(TASK_PROSE));

const CREATED = {
  ...OF_TASK,
  ...FIELDS,
  prose: proseNames,
  /** The setting of that name, if it had any. */
  default_gates: z.array(z.enum(GATES)).optional(),
};
const UPDATED = {
  ...FIELDS,
  prose: proseNames.optional(),
  /** Present if the description was cleared. */
  description: z.null().optional(),
  from_status: z.enum(STATES).optional(),
  evidence: EVIDENCE.optional(),
  forced: FLAG,
  /** An agent cancelled or rewrote a task that somebody else made. */
  of_another: FLAG,
  /** Another task named the new commit already. It is a warning to readers, which no rule judges. */
  shared_commit: FLAG,
};

type WrittenFields = Partial<TaskFields> & { task_seq: number; prose?: z.infer<typeof proseNames> };
type Update = z.infer<z.ZodObject<typeof UPDATED>> & { task_seq: number };

function withFields(task: TaskRow, entry: WrittenFields, prose: Prose = {}): TaskRow {
  const next = { ...task, ...fieldsOf(entry) };
  if (entry.status && isFinal(entry.status)) next.finished_at = task.updated_at;
  for (const field of entry.prose ?? []) {
    next[field] = prose[field] ?? REDACTED;
    next[`${field}_seq`] = entry.task_seq;
  }
  return next;
}

/** The task as a patch would leave it. */
export function patched(task: TaskRow, entry: Update, prose?: Prose): TaskRow {
  let next = withFields(task, entry, prose);
  if (entry.description === null) next = { ...next, description: null, description_seq: null };
  if (isRework(task.status, next.status)) next = reworked(next, entry.task_seq);
  if (entry.commit !== undefined || entry.prose || entry.description === null) next = { ...next, approvals: [] };
  if (entry.commit !== undefined) next = withoutWaitFor(next, "ci", "gates");
  return isFinal(next.status) ? { ...next, ...ENDED } : next;
}

function needsFreeId(task: TaskRow | undefined, { principal }: Facts): Breach | undefined {
  return (
    task && {
      rule: "existence",
      code: "ERR_TASK_EXISTS",
      cause: `Task ${task.id} ${task.deleted_at && isInScope(principal, task.project_id) ? "was deleted, and keeps its id" : "already exists"}.`,
      remedy: "Choose another id, or leave it out.",
      fields: { task_id: task.id },
    }
  );
}

function needsLegalStart({ task_id, status = "INIT", gates = [] }: EntryWith<typeof CREATED>): Breach | undefined {
  if (status === "DONE") {
    return needsAllMet(task_id, [
      { ...NEEDS_THOUGHT, remedy: `Create it in an open state first. ${NEEDS_THOUGHT.remedy}` },
    ]);
  }
  if (status === "INIT" || !gates.includes("stepwise")) return undefined;
  const cause = "A task with the stepwise gate starts at INIT.";
  return { rule: "move", code: "ERR_INVALID_TRANSITION", cause, remedy: "Leave out status." };
}

/** An entry that names another state than the ledger's was judged on a row that somebody had edited. */
function needsTrueStart({ id, status }: TaskRow, { from_status = status }: Update): Breach | undefined {
  if (from_status === status) return undefined;
  const cause = `Task ${id} was moved as if it were at ${from_status}, and it was at ${status}.`;
  return { rule: "move", code: "ERR_INVALID_TRANSITION", cause };
}

function needsLeadToDropGates(before: TaskRow, after: TaskRow, { principal }: Facts): Breach | undefined {
  const dropped = before.gates.filter((gate) => !after.gates.includes(gate));
  return dropped.length > 0 ? needsRole(principal, "lead", `Removing a gate (${dropped.join(", ")})`) : undefined;
}

/** The part of a patch's rule that needs no facts, so that a writer can refuse before it reads any. */
export function needsLegalPatch(
  task: TaskRow,
  entry: Update & Pick<Stamp, "actor" | "at">,
  facts: Facts,
): Breach | undefined {
  const after = patched(task, entry);
  return (
    needsLease(task, entry, facts) ??
    needsOpen(task) ??
    needsTrueStart(task, entry) ??
    needsLeadToDropGates(task, after, facts) ??
    (entry.status && needsLegalMove(task, entry.status, after.gates))
  );
}

function needsDoneEarned(task: TaskRow, entry: Update & Pick<Stamp, "rules">, facts: Facts): Breach | undefined {
  if (entry.status !== "DONE") return undefined;
  const terms = { rules: rulesOf(entry), required_checks: entry.evidence?.required_checks ?? [] };
  const { unmet, evidence } = judgeDone(patched(task, entry), facts, terms);
  const untrue = untrueEvidence(entry.evidence, evidence, terms);
  const breach = needsAllMet(task.id, unmet) ?? needsTrueEvidence(task.id, untrue);
  const isOnlyCi = [...unmet.map(({ field }) => field), ...untrue].every((part) => part === "ci");
  const namesResults = Boolean(entry.evidence?.ci?.length);
  return breach && { ...breach, unlessThereIs: isOnlyCi && namesResults ? "CI result" : undefined };
}

/** Cairn itself changes a task in one way only. */
function needsAskedToFinish(task: TaskRow, entry: Update): Breach | undefined {
  const isOnlyDone = JSON.stringify(fieldsOf(entry)) === '{"status":"DONE"}' && libertiesOf(entry).length === 0;
  if (task.waiting?.for === "gates" && isOnlyDone) return undefined;
  const cause = `Cairn only sets DONE, and only on a task that waits for its gates. Task ${task.id} was changed otherwise.`;
  return { rule: "wait", code: "ERR_FORBIDDEN", cause };
}

function updated(task: TaskRow, entry: Update & Pick<Stamp, "actor" | "at">, prose?: Prose): TaskRow {
  const [after, [action]] = [patched(task, entry, prose), libertiesOf(entry)];
  if (!action) return after;
  // Where a lead or the task's maker does the same, they have seen what the agent left.
  return { ...after, unreviewed_change: entry.of_another ? { actor: entry.actor, at: entry.at, action } : null };
}

function needsLegalProjectAndParent(task: TaskRow, entry: Update, facts: Facts): Breach | undefined {
  const after = patched(task, entry);
  return (
    (entry.project_id === undefined ? undefined : (needsLeadToMove(facts) ?? needsPolicyGates(after, facts))) ??
    (entry.parent_id === undefined ? undefined : needsRoomUnderParent(after, facts)) ??
    (entry.status === "CANCELLED" ? needsNoOpenSubtasks(task, facts) : undefined)
  );
}

function describeUpdate(entry: Update): Sentence {
  const { status, ...fields } = fieldsOf(entry);
  const changes = Object.entries(fields).map(([name, value]): Sentence => {
    const shown = [value ?? []].flat().join(", ");
    if (shown === "") return ["cleared ", { is: "field", name }];
    const set: Sentence = ["set ", { is: "field", name }, " to "];
    if (name !== "commit") return [...set, shown];
    return [...set, { is: "commit", hash: shown }, entry.shared_commit && " (which another task named too)"];
  });
  return listOf([
    ...(status ? [[`moved it from ${entry.from_status} to ${status}`]] : []),
    ...changes,
    ...(entry.prose ?? []).map((name) => [`changed the ${name}`]),
    ...(entry.description === null ? [["cleared the description"]] : []),
  ]);
}

function created(entry: EntryWith<typeof CREATED>, { index, prose }: Placement): TaskRow {
  const blank = blankTask(entry.task_id, index);
  return revised(blank, withFields({ ...touched(blank, entry), created_at: entry.at }, entry, prose), entry);
}

export const taskCreated = defineKind({
  subject: "task",
  shape: CREATED,
  prose: [...TASK_PROSE],
  changesTask: true,
  describe: ({ status = "INIT", gates = [] }) => [
    `created the task at ${status}`,
    gates.length > 0 && `, with the gates ${gates.join(", ")}`,
  ],
  fold: (_task, entry, placement) => created(entry, placement),
  rule(existing, entry, facts) {
    const task = created(entry, { index: 0 });
    return (
      needsRole(facts.principal, "agent", "Creating a task") ??
      needsFreeId(existing, facts) ??
      needsLegalStart(entry) ??
      needsRoomUnderParent(task, facts) ??
      needsParentsProject(task, facts) ??
      needsPolicyGates(task, facts, entry.default_gates)
    );
  },
});

export const taskUpdated = defineTaskChange({
  shape: UPDATED,
  prose: [...TASK_PROSE],
  describe: describeUpdate,
  role: ["agent", "Changing a task"],
  bySystem: needsAskedToFinish,
  fold: (task, entry, { prose }) => updated(task, entry, prose),
  rule: (task, entry, facts) =>
    needsLegalPatch(task, entry, facts) ??
    needsLibertyAllowed(task, entry, facts) ??
    needsLegalProjectAndParent(task, entry, facts) ??
    needsDoneEarned(task, entry, facts),
});

export const taskDeleted = defineTaskChange({
  shape: {},
  prose: [],
  describe: () => ["deleted the task"],
  role: ["lead", "Deleting a task"],
  fold: (task, { at }) => ({ ...task, ...ENDED, deleted_at: at, unreviewed_change: null }),
  rule: (task, _entry, facts) => needsNoOpenSubtasks(task, facts),
});

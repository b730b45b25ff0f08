// A task's state, and what the kinds that change it have in common.

import type * as z from "zod";
import type { TaskRow } from "../../schema/tables.ts";
import { ofEachField } from "../../schema/task-fields.ts";
import type { Role } from "../../schema/vocabulary.ts";
import type { Breach } from "./breach.ts";
import { refusalFor } from "./breach.ts";
import type { Facts } from "./facts.ts";
import { type Failure, quote } from "./failure.ts";
import type { EntryWith, Kind, Placement, ProseField } from "./kind.ts";
import { OF_TASK, rulesOf } from "./kind.ts";
import { revised } from "./revision.ts";
import { needsRole, WAITS_ACTOR } from "./roles.ts";
import type { Sentence } from "./sentence.ts";
import { withoutWaitFor } from "./waiting.ts";

export const UNCLAIMED = { claim_id: null, claim_actor: null, claim_agent_id: null, claim_expires_at: null };

/** Finishing a task ends its claim, its wait and its question. */
export const ENDED = { ...UNCLAIMED, waiting: null, question: null };

const EMPTY_FIELDS = ofEachField("empty");

/** The row before its first entry is folded in. */
export function blankTask(id: string, log_index: number): TaskRow {
  return {
    log_index,
    id,
    title: "",
    description: null,
    ...EMPTY_FIELDS,
    approvals: [],
    ...ENDED,
    revision: null,
    created_at: "",
    updated_at: "",
    deleted_at: null,
    task_seq: -1,
    title_seq: -1,
    description_seq: null,
    rework_seq: null,
    usage: null,
    attempts: 0,
    unreviewed_change: null,
    started_at: null,
    finished_at: null,
  };
}

export function touched(task: TaskRow, { at, task_seq }: { at: string; task_seq: number }): TaskRow {
  return { ...task, task_seq, updated_at: at };
}

/** Rework voids approvals, and asks for a new reflection. */
export function reworked(task: TaskRow, task_seq: number): TaskRow {
  return withoutWaitFor({ ...task, rework_seq: task_seq, approvals: [] }, "approval", "gates");
}

export function isLive<Task extends Pick<TaskRow, "deleted_at">>(task: Task | undefined): task is Task {
  return task?.deleted_at === null;
}

export function noSuchTask(id: string): Breach {
  return {
    rule: "existence",
    code: "ERR_NOT_FOUND",
    cause: `There is no task ${quote(id)}, or it was deleted.`,
    remedy: "Find ids with task_list, or call task_create.",
    fields: { task_id: id },
  };
}

export function taskNotFound(id: string): Failure {
  return refusalFor(noSuchTask(id));
}

type WithTask<Shape extends z.ZodRawShape> = Shape & typeof OF_TASK;

interface TaskChange<Shape extends z.ZodRawShape> {
  shape: Shape;
  prose: ProseField[];
  describe(entry: EntryWith<WithTask<Shape>>): Sentence;
  /** The least role that may write it, and what a refusal calls doing so. */
  role: [least: Role, action: string];
  /** What Cairn itself may write of this kind, in place of a role. Earlier rules allowed it none. */
  bySystem?(task: TaskRow, entry: EntryWith<WithTask<Shape>>): Breach | undefined;
  fold(task: TaskRow, entry: EntryWith<WithTask<Shape>>, placement: Placement): TaskRow;
  rule(task: TaskRow, entry: EntryWith<WithTask<Shape>>, facts: Facts): Breach | undefined;
}

/** Declares a kind that changes a task which exists. Its fold gets the row with `task_seq` and `updated_at` moved on. */
export function defineTaskChange<Shape extends z.ZodRawShape>(
  change: TaskChange<Shape>,
): Kind<"task", WithTask<Shape>> {
  const ofTask = (entry: unknown): EntryWith<typeof OF_TASK> => entry as EntryWith<typeof OF_TASK>;
  return {
    subject: "task",
    shape: { ...change.shape, ...OF_TASK },
    prose: change.prose,
    changesTask: true,
    describe: change.describe,
    fold: (task, entry, placement) =>
      task && revised(task, change.fold(touched(task, ofTask(entry)), entry, placement), ofTask(entry)),
    rule(task, entry, facts) {
      const { actor, task_id, rules } = ofTask(entry);
      const bySystem = actor === WAITS_ACTOR && rulesOf({ rules }) >= 3 ? change.bySystem : undefined;
      const lacksRole = bySystem ? undefined : needsRole(facts.principal, ...change.role);
      if (lacksRole || !isLive(task)) return lacksRole ?? noSuchTask(task_id);
      return bySystem?.(task, entry) ?? change.rule(task, entry, facts);
    },
  };
}

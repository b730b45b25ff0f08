import * as z from "zod";
import type { TaskRow } from "../../../schema/tables.ts";
import type { ThoughtRecord } from "../../../schema/trail.ts";
import { THOUGHT_TYPES } from "../../../schema/vocabulary.ts";
import type { Breach } from "../breach.ts";
import type { Facts } from "../facts.ts";
import { quote } from "../failure.ts";
import { defineKind, OF_TASK } from "../kind.ts";
import { hasRole, needsRole } from "../roles.ts";
import { needsOwnSession } from "../scope.ts";
import { needsOpenSession } from "../session.ts";
import { isLive, noSuchTask } from "../task.ts";

/** A thought's row is these fields of its entry, with its content and its index. */
export const RECORD_FIELDS = [
  "id",
  "type",
  "task_id",
  "agent_id",
  "actor",
  "session_id",
  "timestamp",
  "prev_hash",
  "hash",
] as const;

export type RecordFields = Pick<ThoughtRecord, (typeof RECORD_FIELDS)[number]>;

export function differingFields(record: RecordFields, entry: Partial<Record<keyof RecordFields, unknown>>): string[] {
  return RECORD_FIELDS.filter((field) => record[field] !== (entry[field] ?? null));
}

function needsRightToSupersede(id: string, { principal, supersededAuthor }: Facts): Breach | undefined {
  if (!supersededAuthor) {
    const remedy = "history_search and thought_record_list show the ids.";
    return { rule: "existence", code: "ERR_NOT_FOUND", cause: `There is no record ${quote(id)} to supersede.`, remedy };
  }
  return hasRole(supersededAuthor, "lead") ? needsRole(principal, "lead", "Superseding a lead's record") : undefined;
}

/** The rule reads so little of the task that a writer need not fetch the rest. */
export function judgeThought(
  task: Pick<TaskRow, "deleted_at"> | undefined,
  { task_id, session_id, supersedes }: Pick<ThoughtRecord, "task_id" | "session_id" | "supersedes">,
  facts: Facts,
): Breach | undefined {
  const { principal, session } = facts;
  return (
    needsRole(principal, "agent", "Recording a thought") ??
    (isLive(task) ? undefined : noSuchTask(task_id)) ??
    (session_id === null
      ? undefined
      : (needsOwnSession(principal, session_id, session) ?? needsOpenSession(session_id, session))) ??
    (supersedes === undefined ? undefined : needsRightToSupersede(supersedes, facts))
  );
}

export const thoughtRecorded = defineKind({
  subject: "task",
  shape: {
    ...OF_TASK,
    id: z.string(),
    type: z.enum(THOUGHT_TYPES),
    agent_id: z.string(),
    session_id: z.string().nullable(),
    timestamp: z.string(),
    prev_hash: z.string(),
    hash: z.string(),
    supersedes: z.string().optional(),
    /** Who wrote that record. A verifier would otherwise have to remember the author of every record. */
    supersedes_actor: z.string().optional(),
  },
  // The content is bound by the record's hash, not by a detail.
  prose: [],
  // A thought adds a row of its own. Leaving the task's alone is what lets a writer append without reading.
  changesTask: false,
  describe: ({ type }) => ["recorded ", { is: "thought", type }],
  fold: (task) => task,
  rule: judgeThought,
});

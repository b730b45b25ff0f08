// Each plain field of a task, declared once. Inputs, entries, the fold and replies all follow from this.
// Title and description are not here: they are prose, which stands beside an entry instead of in it.
import * as z from "zod";
import * as field from "./fields.ts";
import { GATES, type Gate, LIMITS, STATES } from "./vocabulary.ts";

interface TaskField<Value> {
  /** As entries, rows and replies hold it. */
  value: z.ZodType<Value>;
  /** Its value on a task that never set it. */
  empty: NoInfer<Value>;
  /** Puts a sent value in the one form that is stored. Parsing must not, since retries are matched on what was sent. */
  tidy?(sent: NoInfer<Value>): NoInfer<Value>;
}

/** `create` and `patch` are the field's shapes in task_create and task_update. */
function declare<Value, Inputs extends { create?: z.ZodType; patch: z.ZodType }>(
  stored: TaskField<Value>,
  inputs: Inputs,
): TaskField<Value> & Inputs {
  return { ...stored, ...inputs };
}

function both<Input extends z.ZodType>(input: Input): Record<"create" | "patch", z.ZodOptional<Input>> {
  return { create: input.optional(), patch: input.optional() };
}

export function gateSet(gates: Gate[]): Gate[] {
  return GATES.filter((gate) => gates.includes(gate));
}

const TEXT: TaskField<string | null> = { value: z.string().nullable(), empty: null };
const LIST: TaskField<string[]> = { value: z.array(z.string()), empty: [], tidy: (items) => [...new Set(items)] };
const LABEL = { create: field.label.optional(), patch: field.label.nullish() };

export const TASK_FIELDS = {
  project_id: declare(TEXT, LABEL),
  status: declare({ value: z.enum(STATES), empty: "INIT" }, both(z.enum(STATES))),
  priority: declare(TEXT, { ...LABEL, create: LABEL.create.describe("critical, high, medium, low or P0-P4") }),
  assignee: declare(TEXT, LABEL),
  depends_on: declare(
    LIST,
    both(z.array(field.label).max(LIMITS.dependencies).describe("Tasks that must be DONE first")),
  ),
  gates: declare(
    { value: z.array(z.enum(GATES)), empty: [], tidy: gateSet },
    both(z.array(z.enum(GATES)).max(GATES.length).describe("Extra conditions for DONE")),
  ),
  parent_id: declare(TEXT, {
    ...LABEL,
    create: LABEL.create.describe("Makes it a subtask, with that task's project and priority"),
  }),
  labels: declare(LIST, both(z.array(field.label).max(LIMITS.labels))),
  commit: declare(TEXT, { patch: field.commit.nullish().describe("Full git hash, for the ci and approval gates") }),
};

type Declared = typeof TASK_FIELDS;
export type TaskFieldName = keyof Declared;
export type TaskFields = { [Name in TaskFieldName]: z.infer<Declared[Name]["value"]> };

export const TASK_FIELD_NAMES = Object.keys(TASK_FIELDS) as TaskFieldName[];

type EachField<Part extends string> = {
  [Name in TaskFieldName as Part extends keyof Declared[Name] ? Name : never]: Declared[Name][Part &
    keyof Declared[Name]];
};

/** One part of every declaration that has it, by the field's name. */
export function ofEachField<Part extends "value" | "empty" | "create" | "patch">(part: Part): EachField<Part> {
  const parts = Object.entries(TASK_FIELDS).map(([name, declared]) => [name, Reflect.get(declared, part)]);
  return Object.fromEntries(parts.filter(([, value]) => value !== undefined));
}

/** The task fields that `source` sets. */
export function fieldsOf<Source extends Partial<TaskFields>>(
  source: Source,
): Pick<Source, TaskFieldName & keyof Source> {
  const fields: Record<string, unknown> = {};
  for (const name of TASK_FIELD_NAMES) if (source[name] !== undefined) fields[name] = source[name];
  return fields as Pick<Source, TaskFieldName & keyof Source>;
}

/** The same for a caller's input, with each value in its stored form. */
export function tidyFields(sent: Partial<TaskFields>): Partial<TaskFields> {
  const fields = Object.entries(fieldsOf(sent)).map(([name, value]) => {
    const { tidy }: TaskField<unknown> = TASK_FIELDS[name as TaskFieldName];
    return [name, tidy ? tidy(value) : value];
  });
  return Object.fromEntries(fields);
}

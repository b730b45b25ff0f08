// The inputs of the operations that only the web view calls.
import * as z from "zod";
import * as field from "./fields.ts";
import { listTasks } from "./tasks.ts";
import { LIMITS, WAITS } from "./vocabulary.ts";

/** What a task can need from a lead, in the inbox's order. */
export const NEEDS = ["repair", "approval", "answer", "lapsed", "ci", "stalled", "changed", "merged"] as const;
export type Need = (typeof NEEDS)[number];

export const cardFilter = listTasks
  .pick({
    status: true,
    project_id: true,
    assignee: true,
    query: true,
    label: true,
    claimed_by: true,
    parent_id: true,
    claim: true,
  })
  .extend({ waiting: z.enum(["anything", ...WAITS]).optional(), need: z.enum(NEEDS).optional() });

export const listCards = z.strictObject({
  /** Each gives one list. */
  filters: z.array(cardFilter).max(10),
  limit: z.int().min(0).max(100),
  after: field.count.optional(),
  before: field.count.optional(),
  offset: field.count.optional(),
});

/** A place between two entries of a timeline: the next ledger index, and the next `task_seq`. */
const boundary = z.string().regex(/^c\d{1,15}-\d{1,15}$/, "is not a place in this timeline");

export const showTask = z.strictObject({
  id: field.label,
  /** At most one of these three. With none, the page has the latest entries. */
  cursor: boundary.optional(),
  before: boundary.optional(),
  entry: field.count.optional(),
});

export const showSession = z.strictObject({
  session_id: field.label,
  cursor: field.cursor,
  thorough: z.boolean().optional(),
});

export const showEntries = z.strictObject({ indexes: z.array(z.int()).max(LIMITS.pageItems) });

/** One project, or a page of them. */
export const showProjects = z.strictObject({ id: field.label.optional(), after: field.label.optional() });

export type CardFilter = z.infer<typeof cardFilter>;
export type ListCards = z.infer<typeof listCards>;
export type ShowTask = z.infer<typeof showTask>;
export type ShowSession = z.infer<typeof showSession>;

import * as z from "zod";
import * as field from "./fields.ts";
import { comment, task } from "./tasks.ts";
import { LIMITS, THOUGHT_TYPES } from "./vocabulary.ts";

const type = z.enum(THOUGHT_TYPES);

const newThought = z.strictObject({
  type,
  content: field.nonBlankText.describe("Your reasoning, up to 64 KiB. Stored exactly as sent."),
  agent_id: field.label.optional().describe("A label for you. Default: your token's name"),
  session_id: field.label
    .optional()
    .describe("From audit_session_start")
    .register(field.spelling, { refusesEmpty: true }),
  supersedes: field.label.optional().describe("The id of an earlier record that this one replaces"),
});

export const recordThought = newThought.extend({ task_id: field.label, ...field.idempotent });

export const recordBatch = z.strictObject({
  task_id: field.label,
  records: z
    .array(newThought.extend({ task_id: field.label.optional() }))
    .min(1)
    .max(LIMITS.batchRecords),
  ...field.idempotent,
});

export const listThoughts = z.strictObject({
  task_id: field.label.optional(),
  session_id: field.label.optional(),
  agent_id: field.label.optional(),
  actor: field.label.optional().describe("A token's name"),
  project_id: field.label.optional(),
  type: type.optional(),
  order: z.enum(["oldest", "newest"]).optional(),
  limit: field.limit,
  cursor: field.cursor,
});

export const record = z.object({
  id: z.string(),
  type,
  task_id: z.string(),
  agent_id: z.string(),
  content: z.string().nullable(),
  timestamp: z.string(),
  prev_hash: z.string(),
  hash: z.string(),
  session_id: z.string().nullable(),
  actor: z.string(),
  log_index: z.int(),
  supersedes: z.string().optional(),
  superseded_by: z.string().optional().describe("The latest record that replaces this one"),
});

export const records = z.object({ records: z.array(record) });
export const recordPage = records.extend(field.continued);

export const claimResult = z.object({
  task: task.nullable(),
  claim: z.object({ claim_id: z.string(), expires_at: z.string() }).optional(),
  recent_thoughts: z.array(record).optional(),
  recent_thoughts_omitted: z.int().optional().describe("How many of the last five did not fit"),
  context: z
    .object({
      comments: z.array(comment),
      decisions: z.array(record),
      omitted: z.int().describe("How many more there are. The count stops at 200 of each."),
    })
    .optional(),
  renewed: z.literal(true).optional(),
  reason: z.string().optional().describe("Why task is null"),
  blocked: z.int().optional(),
  waiting: z.int().optional(),
  claimed: z.int().optional(),
});

export type NewThought = z.infer<typeof newThought>;
export type ThoughtRecord = z.infer<typeof record>;
export type ClaimResult = z.infer<typeof claimResult>;

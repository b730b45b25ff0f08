import { z } from "zod";
import * as field from "./fields.ts";
import { task } from "./tasks.ts";
import { LIMITS, THOUGHT_TYPES } from "./vocabulary.ts";

const type = z.enum(THOUGHT_TYPES);

const newThought = z.strictObject({
  type,
  content: field.nonBlankText.describe("Your reasoning, up to 64 KiB. Stored exactly as sent."),
  agent_id: field.label.optional().describe("A label for you. Default: your token's name"),
  session_id: field.label.optional().describe("From audit_session_start"),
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
  type: type.optional(),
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
});

export const records = z.object({ records: z.array(record) });
export const recordPage = records.extend(field.continued);

export const claimResult = z.object({
  task: task.nullable(),
  claim: z.object({ claim_id: z.string(), expires_at: z.string() }).optional(),
  recent_thoughts: z.array(record).optional(),
});

export type NewThought = z.infer<typeof newThought>;
export type ThoughtRecord = z.infer<typeof record>;
export type ClaimResult = z.infer<typeof claimResult>;

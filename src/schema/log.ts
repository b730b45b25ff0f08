import * as z from "zod";
import * as field from "./fields.ts";

export const verifyChain = z.strictObject({
  task_id: field.label.optional(),
  cursor: z.string().max(8000).optional(),
});

const chainVerdict = z.object({
  valid: z.boolean().nullable(),
  broken_count: z.int(),
  record_count: z.int(),
  redacted_count: z.int(),
  first_broken_at: z.string().optional(),
});

const problem = z.object({
  message: z.string(),
  index: z.int(),
  task_id: z.string().optional(),
  record_id: z.string().optional(),
});

export const verification = chainVerdict.extend({
  complete: z.boolean(),
  next_cursor: z.string().nullable(),
  log_size: z.int(),
  first_bad_index: z.int().optional(),
  problem_count: z.int(),
  problems: z.array(problem),
  broken_records: z.array(problem),
  broken_rule_count: z.int(),
  broken_rules: z.array(problem.omit({ record_id: true }).extend({ rule: z.string() })),
  not_judged_count: z.int(),
  unchecked_transcript_parts: z
    .int()
    .optional()
    .describe("How many parts' events were not checked. Verifying one task checks its own."),
  wrong_key: z.literal(true).optional(),
  next_step: z.string().optional().describe("If there is damage or a wrong key: what to do, and who can do it"),
  by_task: z.array(chainVerdict.extend({ task_id: z.string() })).optional(),
  by_task_omitted: z.int().optional(),
});

const included = z.object({
  index: z.int(),
  entry: z.looseObject({ kind: z.string() }),
  content: z.string().nullish(),
  detail: z.looseObject({}).nullish(),
  inclusion: z.array(z.string()),
});

export const proof = z.object({
  format: z.string(),
  version: z.int(),
  checkpoint: z.string(),
  record: included,
  seal: included.nullable(),
  redaction: included.nullable(),
  reason_redactions: z.array(included).optional().describe("If the redaction's own reason was redacted, and so on"),
});

export const taskProof = z.object({
  format: z.string(),
  version: z.int(),
  task_id: z.string(),
  checkpoint: z.string(),
  entries: z.array(included).describe("Every entry of the task, with its text"),
  related: z
    .array(included)
    .describe("The tokens, policies and CI results that its rules relied on, and its pull requests"),
});

export const consistencyRange = z.strictObject({
  from: field.count,
  to: field.count.optional().describe("Default: the log's size"),
});
export const consistency = z.object({ from: z.int(), to: z.int(), proof: z.array(z.string()) });

export const exportRange = z.strictObject({
  from: field.count.optional().describe("Only to go on after an export that ended with next_from"),
  transcripts: z.boolean().optional().describe("false leaves out the events of transcripts"),
});

export const redact = z.strictObject({
  index: field.count,
  reason: field.nonBlankText,
  whole_transcript: z
    .boolean()
    .optional()
    .describe("If the entry is a transcript's part: redact all the parts that it has so far"),
  ...field.idempotent,
});
export const redaction = z.object({
  index: z.int(),
  log_index: z.int(),
  at: z.string(),
  actor: z.string(),
  warning: z.string().optional().describe("If backups of earlier logs can still hold the text"),
});

export const restarted = z.object({ origin: z.string(), key: z.string(), checkpoint: z.string(), log_index: z.int() });

export type Problem = z.infer<typeof problem>;
export type Verification = z.infer<typeof verification>;
export type TaskVerdict = NonNullable<Verification["by_task"]>[number];
export type Proof = z.infer<typeof proof>;

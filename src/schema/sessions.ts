import * as z from "zod";
import * as field from "./fields.ts";

export const startSession = z.strictObject({
  intent: field.nonBlankText.describe("What this stretch of work is for"),
  task_id: field.label.optional(),
  session_id: field.newId.optional().describe("Default: a UUID"),
  ...field.idempotent,
});

export const sessionId = z.strictObject({ session_id: field.label });
export const finalizeSession = sessionId.extend(field.idempotent);
export const listSessions = z.strictObject({ limit: field.limit, cursor: field.cursor });

export const startedSession = z.object({
  session_id: z.string(),
  intent: z.string(),
  task_id: z.string().nullable(),
  started_at: z.string(),
});

export const seal = z.object({
  session_id: z.string(),
  root: z.string(),
  record_count: z.int(),
  finalized_at: z.string(),
  algorithm: z.string(),
});

const session = startedSession.extend({
  actor: z.string(),
  log_index: z.int(),
  root: z.string().nullable(),
  record_count: z.int().nullable(),
  finalized_at: z.string().nullable(),
});

export const sessionPage = z.object({ sessions: z.array(session), ...field.continued });

export type Seal = z.infer<typeof seal>;
export type Session = z.infer<typeof session>;

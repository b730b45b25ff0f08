import * as z from "zod";
import * as field from "./fields.ts";
import { LIMITS } from "./vocabulary.ts";

/** Output that was cut or is binary can hold half a character. It is replaced, since to refuse it would lose the part. */
function wellFormed(value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (Array.isArray(value)) return value.map(wellFormed);
  if (typeof value === "number") return Number.isFinite(value) ? value : null;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name.toWellFormed(), wellFormed(inner)]));
}

const anyText = z.string().overwrite((text) => text.toWellFormed());

const said = z.strictObject({ at: field.exactTime, type: z.enum(["prompt", "message", "output"]), text: anyText });

const toolCall = z.strictObject({
  at: field.exactTime,
  type: z.enum(["tool"]),
  name: anyText,
  input: z.any().overwrite(wellFormed).describe("Text, or any JSON"),
  output: anyText.optional(),
  failed: z.boolean().optional(),
});

export const event = z.discriminatedUnion("type", [said, toolCall]);

// Low enough that the sums over a transcript stay exact.
const amount = field.count.max(100_000_000_000);

export const modelUsage = z.strictObject({
  model: field.label,
  input_tokens: amount.describe("Without the cached ones"),
  output_tokens: amount,
  cached_tokens: amount.optional(),
  cost_micros: amount.optional().describe("Millionths of a US dollar"),
  cost_estimated: z.boolean().optional().describe("The cost is from a price list, and not from the program"),
});

export const usage = z.object({
  input_tokens: z.int(),
  output_tokens: z.int(),
  cached_tokens: z.int(),
  cost_micros: z.int().optional(),
  cost_estimated: z.literal(true).optional().describe("Some of the cost is from a price list"),
  cost_incomplete: z.literal(true).optional().describe("Some of the tokens had no cost"),
});

export const addPart = z.strictObject({
  id: field.label,
  transcript_id: field.newId,
  part: field.count.max(LIMITS.transcriptParts - 1).describe("Counts from 0"),
  program: field.label,
  events: z.array(event).max(LIMITS.partEvents),
  usage: z.array(modelUsage).max(LIMITS.partModels).optional().describe("Of this part alone"),
  commits: z.array(field.commit).max(LIMITS.partCommits).optional().describe("That were made meanwhile"),
  ...field.idempotent,
});

export const addedPart = z.object({
  task_id: z.string(),
  transcript_id: z.string(),
  part: z.int(),
  log_index: z.int(),
});

export const listTranscripts = z.strictObject({ id: field.label, limit: field.limit, cursor: field.label.optional() });

export const transcript = z.object({
  transcript_id: z.string(),
  actor: z.string(),
  program: z.string(),
  parts: z.int(),
  events: z.int(),
  usage: z.array(usage.extend({ model: z.string() })),
  commits: z.array(z.string()),
  missing_parts: z.array(z.int()).optional().describe("Numbers below the highest that have not arrived"),
  log_index: z.int().describe("Of the first part that was stored"),
});

export const transcriptList = z.object({ transcripts: z.array(transcript), next_cursor: z.string().nullable() });

export const readTranscript = z.strictObject({
  id: field.label,
  transcript_id: field.label,
  limit: field.limit.describe("Events on a page. Default and most: 1,000"),
  cursor: z
    .string()
    .regex(/^c\d{1,15}-\d{1,15}$/, "must be the next_cursor of an earlier page")
    .optional(),
});

/** A part is `missing` if it never arrived, and `absent` if it was restored without its events. */
export const GAP_CAUSES = ["missing", "redacted", "absent"] as const;

export const eventPage = z.object({
  events: z.array(event),
  gaps: z
    .array(z.object({ part: z.int(), cause: z.enum(GAP_CAUSES), position: z.int() }))
    .optional()
    .describe("Parts without events. Each stands before the event at its position."),
  next_cursor: z.string().nullable(),
});

export type TranscriptEvent = z.infer<typeof event>;
export type ModelUsage = z.infer<typeof modelUsage>;
export type Usage = z.infer<typeof usage>;
export type AddPart = z.infer<typeof addPart>;
export type Transcript = z.infer<typeof transcript>;
export type ReadTranscript = z.infer<typeof readTranscript>;
export type EventPage = z.infer<typeof eventPage>;
export type Gap = NonNullable<EventPage["gaps"]>[number];

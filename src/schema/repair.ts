import * as z from "zod";
import * as field from "./fields.ts";

export const REPAIR_BATCH_LINES = 1000;
export const REPAIR_STAGES = ["entries", "tail", "texts", "rows", "receipts", "removals", "finish"] as const;
export const REMOVABLE = ["entry", "text", "record", "row", "receipt"] as const;

/** Each field is the very text that is hashed, so that the server need parse none before it has checked it. */
const offeredLine = z.strictObject({
  index: field.count,
  entry: z.string().optional().describe("In the stage `entries`: the entry's RFC 8785 form"),
  content: z.string().optional().describe("In the stage `texts`: a thought's content"),
  detail: z.string().optional().describe("In the stage `texts`: the detail's RFC 8785 form"),
  events: z.string().optional().describe("In the stage `texts`: the RFC 8785 form of a part's `{events, salt}`"),
});

export const step = z.strictObject({
  cursor: z.string().optional().describe("From the last reply. Leave it out to start."),
  lines: z
    .array(offeredLine)
    .max(2 * REPAIR_BATCH_LINES)
    .optional()
    .describe("What your copies have at the `wanted` indexes. An index may come more than once."),
  looked_below: field.count
    .optional()
    .describe("Your copies have no more for any wanted index below this. The repair then goes on without it."),
  ...field.idempotent,
});

const removal = z.object({
  what: z.enum(REMOVABLE),
  log_index: z.number().nullable().describe("Where it stood in the ledger, or pointed to"),
  stored: z.string().nullable().describe("What it was, without its text"),
  text: z.string().nullable().describe("Its text, which may be the last copy"),
});

const gap = z.object({ count: z.int(), first_index: z.int() });

const outcome = z.object({
  entries: z.int().describe("How many entries were put back"),
  texts: z.int().describe("At how many entries a text or a record was put back or erased"),
  rows: z.int().describe("How many rows were folded again"),
  repeated: z.int().describe("How many revocations and redactions were appended again"),
  removed: z.int(),
  lost_entries: gap.optional().describe("Signed entries that could not be put back"),
  lost_texts: gap.optional().describe("Entries whose text could not be put back"),
  log_index: z.int().nullable().describe("The entry that records the repair. There is none while entries are lost."),
  next_step: z.string().optional().describe("What to do about the damage that is left"),
});

export const progress = z.object({
  stage: z.enum(REPAIR_STAGES),
  index: z.int().describe("How far the stage has come"),
  cursor: z.string().nullable().describe("Null once the repair has finished"),
  wanted: z.array(z.int()).describe("The indexes at which the next step needs lines from a copy"),
  removed: z.array(removal).describe("In the stage `removals`: the next of all that the repair took out. Keep them."),
  outcome: outcome.nullable(),
});

export const stopped = z.object({ was_under_way: z.boolean() });

export type OfferedLine = z.infer<typeof offeredLine>;
export type RepairStep = z.infer<typeof step>;
export type Removal = z.infer<typeof removal>;
export type Gap = z.infer<typeof gap>;
export type RepairOutcome = z.infer<typeof outcome>;
export type RepairProgress = z.infer<typeof progress>;

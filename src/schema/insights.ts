import * as z from "zod";
import * as field from "./fields.ts";
import { usage } from "./transcripts.ts";

export const insightsPeriod = z.strictObject({
  project_id: field.label.optional(),
  since: field.time.optional().describe("A time or a date. Default: seven days before until"),
  until: field.time.optional().describe("Exclusive. Default: the end of today, in UTC"),
});

/** Picks out the tasks behind one of the numbers. */
export const insightTasks = insightsPeriod.extend({
  only: z.enum(["done", "cancelled", "reworked", "timed", "measured", "unmeasured", "open"]).optional(),
  /** Only those of no project. */
  unfiled: z.boolean().optional(),
  actor: field.label.optional(),
  model: field.label.optional(),
  offset: field.count.optional(),
  limit: z.int(),
});

const spent = usage.describe("Without cost_micros, the cost is unknown");
const counts = { done: z.int(), cancelled: z.int(), usage: spent };

export const insights = z.object({
  since: z.string(),
  until: z.string(),
  ...counts,
  reworked: z.int().describe("Those that were sent back or reopened at least once"),
  unmeasured: z.int().describe("Those whose transcripts, if any, reported no usage"),
  cycle_seconds: z
    .object({ median: z.number().nullable(), p90: z.number().nullable() })
    .describe("From the first claim to DONE"),
  by_day: z.array(z.object({ date: z.string(), ...counts })).describe("Only days on which a task finished"),
  by_project: z.array(z.object({ project_id: z.string().nullable(), ...counts })),
  by_actor: z
    .array(z.object({ actor: z.string(), ...counts }))
    .describe("A task counts for whoever held it last, and usage for whoever reported it"),
  by_model: z.array(z.object({ model: z.string(), usage: spent })),
  open_usage: spent.describe("What the tasks that are open now have used so far"),
});

export type InsightsPeriod = z.infer<typeof insightsPeriod>;
export type InsightTasks = z.infer<typeof insightTasks>;
export type Insights = z.infer<typeof insights>;

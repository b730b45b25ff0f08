import * as z from "zod";
import * as field from "./fields.ts";

export const RESTORE_BATCH_LINES = 1000;

/** Every step names its export, so that two restores cannot mix. */
export const source = z.strictObject({
  checkpoint: z.string().max(100_000).describe("The checkpoint on the export's last line"),
  key: z.string().trim().max(2000).describe("The verifier key that signed it"),
  ...field.idempotent,
});

export const start = source.extend({
  earlier_origins: z
    .array(z.string().max(2000))
    .max(1000)
    .optional()
    .describe("The names of keys from before the export's own restarts, so that reusing one is refused at once"),
});

export const batch = source.extend({
  lines: z.array(z.unknown()).min(1).max(RESTORE_BATCH_LINES).describe("Consecutive entry lines of the export"),
});

export const progress = z.object({
  size: z.int().describe("How many entries the export has"),
  stored: z.int().describe("How many of them are stored, which is the index to send next"),
  checked: z.int().optional().describe("While finishing: how many of them the log has hashed"),
  restarted: z
    .object({ origin: z.string(), key: z.string(), checkpoint: z.string(), log_index: z.int() })
    .nullable()
    .describe("The new log, once the restore is done"),
});

export type Source = z.infer<typeof source>;
export type Progress = z.infer<typeof progress>;

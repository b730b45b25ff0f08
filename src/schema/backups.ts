import * as z from "zod";
import * as field from "./fields.ts";

export const backupStatus = z.object({
  /** `off` without a bucket. */
  state: z.enum(["off", "on", "stale"]),
  size: z.int(),
  copied_at: z.string().nullable(),
  /** How long the oldest entry that the backup lacks has waited. */
  age_seconds: z.int().nullable(),
});

const backup = z.object({
  log: z.string().describe("The name of the log's key"),
  folder: z.string().describe("Its place in the bucket"),
  is_current: z.boolean().describe("Whether this deployment's key has that name"),
  size: z.int().describe("How many entries can be restored. 0 until the first copy is whole."),
  copied_at: z.string().nullable(),
  key: z.string().optional().describe("The verifier key, by the bucket's own word"),
  fault: z.string().optional().describe("Why the manifest cannot be read"),
});

export const backupList = z.object({ backups: z.array(backup) });

export const backupRange = z.strictObject({
  log: z.string().describe("A log's name, from the list of backups"),
  from: field.count.optional().describe("Only to go on after a reply that ended with next_from"),
});

export type BackupStatus = z.infer<typeof backupStatus>;
export type Backup = z.infer<typeof backup>;

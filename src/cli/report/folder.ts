// What a report's folder holds.

import { hash } from "node:crypto";
import * as z from "zod";
import type { TaskRow } from "../../schema/tables.ts";

export const FILES = { page: "index.html", table: "tasks.csv", manifest: "report.json", proofs: "proofs" } as const;

export const REPORT_HEADER = { format: "cairn-report", version: 1 } as const;

/** All that the page and the table say which no proof does. Nothing signs it. */
export const MANIFEST = z.strictObject({
  format: z.literal(REPORT_HEADER.format),
  version: z.literal(REPORT_HEADER.version),
  /** The release that wrote it. Another may word the page and the table differently. */
  cairn: z.string(),
  project_id: z.string(),
  since: z.iso.datetime({ precision: 3 }),
  until: z.iso.datetime({ precision: 3 }),
  /** Present if it was made from an export. */
  export: z.strictObject({ size: z.int(), last_entry_at: z.string().nullable() }).optional(),
  too_large: z.array(z.string()),
});
export type Manifest = z.infer<typeof MANIFEST>;

export type Coverage = Pick<Manifest, "project_id" | "since" | "until">;

export function covers(
  coverage: Coverage,
  { project_id, finished_at }: Pick<TaskRow, "project_id" | "finished_at">,
): boolean {
  if (project_id !== coverage.project_id || finished_at === null) return false;
  return finished_at >= coverage.since && finished_at < coverage.until;
}

/** Safe in a path and in a link. The hash keeps ids apart that a file system would not, like "a" and "A". */
export function nameOf(id: string): string {
  return `${id.replace(/[^A-Za-z0-9-]/g, "_").slice(0, 60)}-${hash("sha256", id).slice(0, 12)}`;
}

export const proofPath = (id: string): string => `${FILES.proofs}/${nameOf(id)}.json`;

export function describePeriod({ since, until }: Coverage): string {
  const [from, before] = [since, until].map((time) => time.replace("T00:00:00.000Z", ""));
  return `from ${from} and before ${before} (UTC)`;
}

export function describeCompleteness({ export: source }: Manifest): string {
  if (!source)
    return "A server listed these tasks, and it could have left one out. For a complete report, make it from an export.";
  return `This report was made from an export of ${source.size} entries, the last at ${source.last_entry_at ?? "no time"}, and is complete up to there. The proofs alone cannot show that: to confirm it, make the report again from the export.`;
}

// Parts that wait for the server. A part is never changed once it may have been sent, so sending it again is safe.
import { rmSync, statSync } from "node:fs";
import type { AddPart, TranscriptEvent } from "../../../schema/transcripts.ts";
import { LIMITS } from "../../../schema/vocabulary.ts";
import { keep, namesIn, statePath } from "../../common/user-files.ts";

export type Content = Required<Pick<AddPart, "events" | "usage" | "commits">>;

export interface SpooledPart {
  url: string;
  taskId: string;
  body: Omit<AddPart, "id">;
}

/** Under the server's limit of 1 MB, with room for the rest of the body. */
const MAX_EVENT_BYTES = 950_000;
const MAX_SPOOL_BYTES = 100_000_000;
export const KEEP_MS = 14 * 24 * 60 * 60 * 1000;

function countFitting(events: TranscriptEvent[]): number {
  let bytes = 0;
  const tooMany = events.findIndex((event, position) => {
    bytes += Buffer.byteLength(JSON.stringify(event)) + 1;
    return position === LIMITS.partEvents || (position > 0 && bytes > MAX_EVENT_BYTES);
  });
  return tooMany === -1 ? events.length : tooMany;
}

/** Empties the lists, and yields their content in pieces that each fit a part. */
export function* drain({ events, usage, commits }: Content): Generator<Content> {
  while (events.length + usage.length + commits.length > 0) {
    yield {
      events: events.splice(0, countFitting(events)),
      usage: usage.splice(0, LIMITS.partModels),
      commits: commits.splice(0, LIMITS.partCommits),
    };
  }
}

export function spool(key: string, part: SpooledPart): void {
  keep(statePath("spool", `${key}.${part.body.transcript_id}.${String(part.body.part).padStart(6, "0")}.json`), part);
}

/** The paths of the parts whose session's key starts with `prefix`, in order. */
export function spooled(prefix = ""): string[] {
  const names = namesIn(statePath("spool")).filter((name) => name.startsWith(prefix));
  return names.sort().map((name) => statePath("spool", name));
}

/** Deletes the parts that are too old, and the oldest beyond the spool's size. Returns their paths. */
export function trimSpool(): string[] {
  const parts = spooled().flatMap((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? { path, size: stats.size, keptAt: stats.mtimeMs } : [];
  });
  let bytes = 0;
  const dropped = parts
    .sort((left, right) => right.keptAt - left.keptAt)
    .filter(({ size, keptAt }) => {
      bytes += size;
      return bytes > MAX_SPOOL_BYTES || Date.now() - keptAt > KEEP_MS;
    });
  for (const { path } of dropped) rmSync(path, { force: true });
  return dropped.map(({ path }) => path);
}

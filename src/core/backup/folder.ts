// One log's folder in the bucket: segments of export lines, which never change, and a manifest that names them.

import { hex } from "@scure/base";
import * as z from "zod";
import { Failure } from "../model/failure.ts";
import type { Workspace } from "../platform/workspace.ts";
import { concat, sha256 } from "../proof/hash.ts";

const ROOT = "backups/";
const MANIFEST = "manifest.json";
const NEWLINE = 10;

/** It holds the entries from `from` and below `to`, in `length` bytes. */
const segment = z.object({ name: z.string(), from: z.int(), to: z.int(), length: z.int(), sha256: z.string() });

const manifestShape = z.object({
  format: z.literal("cairn-backup"),
  version: z.literal(1),
  /** Counts the manifests of this folder. A segment's name starts with the generation that it was written for. */
  generation: z.int(),
  written_at: z.string(),
  key: z.string(),
  /** The last whole copy. Segments reach past it while a backlog is worked off. */
  copy: z.object({ size: z.int(), checkpoint: z.string(), at: z.string() }).nullable(),
  /** A checkpoint that covers all the segments. */
  latest_checkpoint: z.string(),
  segments: z.array(segment),
  /** Redacted entries whose text may still be in a segment. */
  to_erase: z.array(z.int()),
});

export type Segment = z.infer<typeof segment>;
export type Manifest = z.infer<typeof manifestShape>;

function requireBucket({ files }: Workspace): R2Bucket {
  if (files) return files;
  const message =
    "The backup is off, because this deployment has no R2 bucket. An operator can bind one as FILES. Until then, run `cairn export` on a schedule.";
  throw new Failure("ERR_BACKUP_OFF", message);
}

/** Each line with its newline. Lines stay bytes, because strings of them can take several times the memory. */
export function splitLines(bytes: Uint8Array): Uint8Array[] {
  const lines: Uint8Array[] = [];
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    lines.push(bytes.subarray(start, end));
  }
  return lines;
}

/** Nothing for a folder that Cairn did not name, such as a copy that someone made in the dashboard. */
function logOf(path: string): string | undefined {
  const name = path.slice(ROOT.length, -1);
  const log = new URLSearchParams(`log=${name}`).get("log") ?? "";
  return encodeURIComponent(log) === name ? log : undefined;
}

async function* listPages(bucket: R2Bucket, prefix: string): AsyncGenerator<R2Objects> {
  let cursor: string | undefined;
  do {
    const page = await bucket.list({ prefix, cursor, delimiter: "/" });
    yield page;
    cursor = page.truncated ? page.cursor : undefined;
  } while (cursor);
}

export class Folder {
  readonly path: string;
  private readonly bucket: R2Bucket;

  constructor(
    workspace: Workspace,
    readonly log: string,
  ) {
    this.bucket = requireBucket(workspace);
    this.path = `${ROOT}${encodeURIComponent(log)}/`;
  }

  static async all(workspace: Workspace): Promise<Folder[]> {
    const paths: string[] = [];
    for await (const page of listPages(requireBucket(workspace), ROOT)) paths.push(...page.delimitedPrefixes);
    return paths.flatMap((path) => logOf(path) ?? []).map((log) => new Folder(workspace, log));
  }

  async readManifest(): Promise<{ manifest?: Manifest; etag?: string }> {
    const object = await this.bucket.get(this.path + MANIFEST);
    if (!object) return {};
    const text = await object.text();
    try {
      return { manifest: manifestShape.parse(JSON.parse(text)), etag: object.etag };
    } catch {
      throw this.damaged(MANIFEST);
    }
  }

  /** False if the manifest is no longer the one with `etag`, because another run came first. */
  async replaceManifest(manifest: Manifest, etag: string | undefined): Promise<boolean> {
    const onlyIf = etag === undefined ? { etagDoesNotMatch: "*" } : { etagMatches: etag };
    return (await this.bucket.put(this.path + MANIFEST, JSON.stringify(manifest), { onlyIf })) !== null;
  }

  async readSegment(segment: Segment): Promise<Uint8Array[]> {
    const object = await this.bucket.get(this.path + segment.name);
    const bytes = object && new Uint8Array(await object.arrayBuffer());
    if (!bytes || hex.encode(await sha256(bytes)) !== segment.sha256) throw this.damaged(segment.name);
    return splitLines(bytes);
  }

  /** The name comes from the content, so runs that keep failing overwrite one file and do not fill the bucket. */
  async writeSegment(generation: number, from: number, lines: Uint8Array[]): Promise<Segment> {
    const bytes = concat(lines);
    const hash = hex.encode(await sha256(bytes));
    const name = `${generation}-${from}-${hash.slice(0, 16)}.jsonl`;
    await this.bucket.put(this.path + name, bytes);
    return { name, from, to: from + lines.length, length: bytes.length, sha256: hash };
  }

  /** Deletes the segments that were replaced, or left by a run that failed. Those of a later generation may be a running one's. */
  async sweep({ generation, segments }: Manifest): Promise<void> {
    const named = new Set(segments.map(({ name }) => name));
    const isStray = (name: string): boolean => Number.parseInt(name, 10) <= generation && !named.has(name);
    for await (const { objects } of listPages(this.bucket, this.path)) {
      const strays = objects.map(({ key }) => key).filter((key) => isStray(key.slice(this.path.length)));
      if (strays.length > 0) await this.bucket.delete(strays);
    }
  }

  damaged(name = MANIFEST): Failure {
    const message = `The backup's file ${this.path}${name} is missing or was changed. If this is the current log and it verifies, an operator can delete that whole folder, and the cron makes a new copy.`;
    return new Failure("ERR_HISTORY_DAMAGED", message);
  }
}

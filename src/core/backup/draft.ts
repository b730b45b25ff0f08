// The segments of the next manifest. Nothing that is written here counts until that manifest is.

import { sameBytes, utf8 } from "../proof/hash.ts";
import type { JsonObject } from "../proof/json.ts";
import type { Folder, Manifest, Segment } from "./folder.ts";

/** A segment passes it by one line at most. */
const SEGMENT_BYTES = 4_000_000;
const ERASED_SEGMENTS_A_RUN = 10;

export function parseLine(line: Uint8Array): JsonObject & { index?: number; entry: JsonObject } {
  return JSON.parse(new TextDecoder().decode(line));
}

/** The line as an export gives it after its redaction. */
function withoutText(bytes: Uint8Array): Uint8Array {
  const { transcript_salt: _salt, ...line } = parseLine(bytes);
  for (const field of ["content", "detail"]) if (field in line) line[field] = null;
  if (line.entry.kind === "transcript") line.transcript_events = null;
  return utf8(`${JSON.stringify(line)}\n`);
}

export class Draft {
  readonly generation: number;
  readonly segments: Segment[];
  readonly toErase: Set<number>;
  private unwritten: Uint8Array[] = [];
  private unwrittenLength = 0;

  constructor(
    private readonly folder: Folder,
    base: Manifest | undefined,
  ) {
    this.generation = (base?.generation ?? 0) + 1;
    this.segments = [...(base?.segments ?? [])];
    this.toErase = new Set(base?.to_erase);
  }

  /** How many entries the written segments hold. */
  get size(): number {
    return this.segments.at(-1)?.to ?? 0;
  }

  async add(line: Uint8Array): Promise<void> {
    this.unwritten.push(line);
    this.unwrittenLength += line.length;
    if (this.unwrittenLength >= SEGMENT_BYTES) await this.flush();
  }

  /**
   * Writes the added lines as a segment, merged with any before it that are at most twice as long.
   * That keeps segments few, and a line is rewritten only when its segment grows by half.
   */
  async flush(): Promise<void> {
    let [lines, length] = [this.unwritten, this.unwrittenLength];
    if (lines.length === 0) return;
    [this.unwritten, this.unwrittenLength] = [[], 0];
    for (let last = this.segments.at(-1); last; last = this.segments.at(-1)) {
      if (last.length > 2 * length || last.length + length > SEGMENT_BYTES) break;
      lines = [...(await this.folder.readSegment(last)), ...lines];
      length += last.length;
      this.segments.pop();
    }
    this.segments.push(await this.folder.writeSegment(this.generation, this.size, lines));
  }

  /** Rewrites the segments that hold redacted text, as many as one run may. */
  async erase(): Promise<void> {
    let left = ERASED_SEGMENTS_A_RUN;
    for (const [position, segment] of this.segments.entries()) {
      const due = new Set([...this.toErase].filter((index) => index >= segment.from && index < segment.to));
      if (due.size === 0) continue;
      if (left-- === 0) return;
      const before = await this.folder.readSegment(segment);
      const after = before.map((line, offset) => (due.has(segment.from + offset) ? withoutText(line) : line));
      if (after.some((line, offset) => !sameBytes(line, before[offset] as Uint8Array)))
        this.segments[position] = await this.folder.writeSegment(this.generation, segment.from, after);
      for (const index of due) this.toErase.delete(index);
    }
    this.toErase.clear();
  }
}

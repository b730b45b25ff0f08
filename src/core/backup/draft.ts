// The segments of the next manifest. Nothing that is written here counts until that manifest is.

import type { JsonObject } from "../proof/json.ts";
import type { Folder, Manifest, Segment } from "./folder.ts";

/** In characters. A segment passes it by one line at most. */
const SEGMENT_LENGTH = 4_000_000;
const ERASED_SEGMENTS_A_RUN = 10;

/** The line as an export gives it after its redaction. */
function withoutText(text: string): string {
  const { transcript_salt: _salt, ...line } = JSON.parse(text) as JsonObject & { entry: JsonObject };
  for (const field of ["content", "detail"]) if (field in line) line[field] = null;
  if (line.entry.kind === "transcript") line.transcript_events = null;
  return JSON.stringify(line);
}

export class Draft {
  readonly generation: number;
  readonly segments: Segment[];
  readonly toErase: Set<number>;
  private unwritten: string[] = [];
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

  async add(line: string): Promise<void> {
    this.unwritten.push(line);
    this.unwrittenLength += line.length + 1;
    if (this.unwrittenLength >= SEGMENT_LENGTH) await this.flush();
  }

  /** Takes in the last segments while they are of a like size. So segments stay few, and a line is rewritten only some times. */
  async flush(): Promise<void> {
    let [lines, length] = [this.unwritten, this.unwrittenLength];
    if (lines.length === 0) return;
    [this.unwritten, this.unwrittenLength] = [[], 0];
    for (let last = this.segments.at(-1); last; last = this.segments.at(-1)) {
      if (last.length > 2 * length || last.length + length > SEGMENT_LENGTH) break;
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
      if (after.some((line, offset) => line !== before[offset]))
        this.segments[position] = await this.folder.writeSegment(this.generation, segment.from, after);
      for (const index of due) this.toErase.delete(index);
    }
    this.toErase.clear();
  }
}

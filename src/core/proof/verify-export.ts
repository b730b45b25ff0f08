import { base64 } from "@scure/base";
import { type Checkpoint, openCheckpoint, type Trust } from "./checkpoint.ts";
import type { Witnessed } from "./cosignature.ts";
import type { Location } from "./damage.ts";
import { Contradiction, DamageFound, ShorterExport } from "./damage.ts";
import { sameBytes } from "./hash.ts";
import type { JsonObject } from "./json.ts";
import { isObject } from "./json.ts";
import type { Line } from "./line.ts";
import { openLine } from "./line.ts";
import type { HistoryCounts } from "./links.ts";
import { LinkChecker } from "./links.ts";
import { TreeBuilder } from "./merkle.ts";

export const EXPORT_HEADER = { format: "cairn-export", version: 1 } as const;

export interface ExportSummary extends HistoryCounts {
  origin: string;
  size: number;
  witnessed?: Witnessed;
}

/** Told of each part of a file whose bytes have passed, for the checks that need to know what entries mean. */
export interface Inspector {
  /** `known` are the fields that the format gives `value`. */
  fields(value: JsonObject, known: readonly string[], location?: Location): void;
  entry(line: Line): void;
}

const LINE_FIELDS = ["index", "entry", "content", "detail", "transcript_events", "transcript_salt", "leaf_hash"];

/** Checks the bytes of an export, one JSON value at a time. Feed it with `add`, then call `finish`. Both throw DamageFound. */
export class ExportVerifier {
  private readonly tree = new TreeBuilder();
  private readonly history = new LinkChecker();
  private sawHeader = false;
  private note: string | undefined;
  private rootAtSince: Uint8Array | undefined;
  /** Where a line's `leaf_hash` first disagreed. It is unsigned, so it only locates damage that a check has shown. */
  private suspect: Location | undefined;

  constructor(
    private readonly trust: Trust,
    private readonly inspector: Inspector,
    private readonly since?: Checkpoint,
  ) {}

  /** How many entries have passed. */
  get size(): number {
    return this.tree.size;
  }

  async add(value: unknown): Promise<void> {
    const due = { index: this.tree.size };
    if (!isObject(value)) throw new DamageFound("a line is not a JSON object", due);
    if (!this.sawHeader) {
      if (value.format !== EXPORT_HEADER.format) throw new DamageFound("the file has no cairn-export header");
      if (value.version !== EXPORT_HEADER.version) {
        throw new DamageFound(`the export has version ${JSON.stringify(value.version)}, which is unknown`);
      }
      this.inspector.fields(value, Object.keys(EXPORT_HEADER));
      this.sawHeader = true;
      return;
    }
    if (this.note !== undefined) throw new DamageFound("the file goes on after its checkpoint", due);
    if (isObject(value.error)) throw new DamageFound(`the server cut the export short: ${value.error.message}`, due);
    if (this.tree.size === this.since?.size) this.rootAtSince = await this.tree.root();
    if (typeof value.checkpoint === "string" && value.entry === undefined) {
      this.inspector.fields(value, ["checkpoint"]);
      this.note = value.checkpoint;
      return;
    }

    const line = await openLine(value);
    if (line.location.index !== due.index) {
      throw new DamageFound(`entry ${line.location.index} stands here, so lines were dropped, added or moved`, due);
    }
    if (value.leaf_hash !== undefined && value.leaf_hash !== base64.encode(line.leaf)) this.suspect ??= line.location;
    await this.history.add(line).catch((error: unknown) => {
      // A rule between entries breaks at the later one, which may not be the one that was changed.
      throw error instanceof DamageFound && this.suspect ? new DamageFound(error.message, this.suspect) : error;
    });
    this.inspector.fields(value, LINE_FIELDS, line.location);
    this.inspector.entry(line);
    await this.tree.append(line.leaf);
  }

  async finish(): Promise<ExportSummary> {
    const { size } = this.tree;
    if (!this.sawHeader) throw new DamageFound("the file is empty");
    if (this.note === undefined) {
      throw new DamageFound("the file ends with no checkpoint, so it was cut short", { index: size });
    }
    const checkpoint = await openCheckpoint(this.note, this.trust);
    if (checkpoint.size !== size) {
      throw new DamageFound(`the checkpoint covers ${checkpoint.size} entries but the file has ${size}`, {
        index: Math.min(size, checkpoint.size),
      });
    }
    if (!sameBytes(checkpoint.root, await this.tree.root())) {
      throw new DamageFound("the entries do not hash to the signed root, so one was changed", this.suspect);
    }
    const counts = this.history.finish();
    if (this.since) this.checkSince(this.since);
    const { origin, witnessed } = checkpoint;
    return { origin, size, ...counts, ...(witnessed && { witnessed }) };
  }

  private checkSince(since: Checkpoint): void {
    if (!this.rootAtSince) {
      throw new ShorterExport(
        `the earlier checkpoint covers ${since.size} entries and this export only ${this.tree.size}: it is older, or history was rolled back`,
        { index: this.tree.size },
      );
    }
    if (!sameBytes(this.rootAtSince, since.root)) {
      throw new Contradiction(
        `the first ${since.size} entries are not those of the earlier checkpoint, so history was rewritten and signed again`,
      );
    }
  }
}

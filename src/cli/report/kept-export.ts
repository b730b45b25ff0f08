// Verifies an export, and keeps what it takes to prove any of its entries. Lines go to a scratch file, to spare memory.

import { createReadStream, readSync, writeFileSync } from "node:fs";
import { base64 } from "@scure/base";
import type { Entry } from "../../core/model/registry.ts";
import { fold, subjectOf } from "../../core/model/registry.ts";
import { isWellFormed } from "../../core/model/replay.ts";
import type { Subject } from "../../core/model/subjects.ts";
import type { Trust } from "../../core/proof/checkpoint.ts";
import { HASH_BYTES } from "../../core/proof/hash.ts";
import type { JsonObject } from "../../core/proof/json.ts";
import type { Line } from "../../core/proof/line.ts";
import { proveInclusion, type Subtree, TreeBuilder } from "../../core/proof/merkle.ts";
import { ExportVerifier } from "../../core/proof/verify-export.ts";
import type { TaskRow } from "../../schema/tables.ts";
import { readJsonValues } from "../common/files.ts";

const HASHES_PER_BLOCK = 4096;

export interface KeptLine {
  index: number;
  entry: Entry;
  content: unknown;
  detail: unknown;
}

export class KeptExport {
  readonly tasks = new Map<string, TaskRow>();
  /** The names of the pull requests that ever had each commit as their head. */
  readonly pullsAt = new Map<string, Set<string>>();
  checkpoint = "";
  lastEntryAt: string | null = null;
  private readonly tree = new TreeBuilder();
  private readonly blocks = new Map<string, Buffer>();
  private readonly indexes = new Map<string, number[]>();
  /** Where each line starts in the scratch file, and where the last one ends. */
  private readonly offsets = [0];

  /** `scratch` is the descriptor of an empty file, open for reading and writing. */
  constructor(private readonly scratch: number) {}

  get size(): number {
    return this.tree.size;
  }

  async load(path: string, trust: Trust): Promise<void> {
    const passed: Line[] = [];
    const verifier = new ExportVerifier(trust, { fields() {}, entry: (line) => passed.push(line) });
    for await (const value of readJsonValues(path === "-" ? process.stdin : createReadStream(path))) {
      await verifier.add(value);
      const [line, fields] = [passed.pop(), value as JsonObject];
      if (line) await this.keep(line, fields);
      else if (typeof fields.checkpoint === "string") this.checkpoint = fields.checkpoint;
    }
    await verifier.finish();
  }

  indexesOf(subject: Subject, keys: Iterable<string>): number[] {
    return [...new Set(keys)].flatMap((key) => this.indexes.get(`${subject} ${key}`) ?? []);
  }

  bytesOf(index: number): number {
    return (this.offsets[index + 1] as number) - (this.offsets[index] as number);
  }

  line(index: number): KeptLine {
    const bytes = Buffer.alloc(this.bytesOf(index));
    readSync(this.scratch, bytes, { position: this.offsets[index] });
    return JSON.parse(bytes.toString());
  }

  async inclusion(index: number): Promise<string[]> {
    const path = await proveInclusion(index, this.size, (subtree) => this.slotOf(subtree));
    return path.map((hash) => base64.encode(hash));
  }

  /** Hashes share large buffers, since one apiece would take several times the memory. */
  private slotOf({ level, position }: Subtree): Buffer {
    const key = `${level} ${Math.floor(position / HASHES_PER_BLOCK)}`;
    const block = this.blocks.get(key) ?? Buffer.alloc(HASHES_PER_BLOCK * HASH_BYTES);
    this.blocks.set(key, block);
    const start = (position % HASHES_PER_BLOCK) * HASH_BYTES;
    return block.subarray(start, start + HASH_BYTES);
  }

  private async keep({ entry, leaf, location }: Line, { content = null, detail = null }: JsonObject): Promise<void> {
    const { index, task_id } = location;
    const bytes = Buffer.from(JSON.stringify({ index, entry, content, detail }));
    writeFileSync(this.scratch, bytes);
    this.offsets.push((this.offsets[index] as number) + bytes.length);
    await this.tree.append(leaf, (subtree, hash) => this.slotOf(subtree).set(hash));
    this.lastEntryAt = String(entry.at);

    if (task_id !== undefined) this.file("task", task_id, index);
    if (!isWellFormed(entry)) return;
    const { subject, key } = subjectOf(entry);
    if (task_id === undefined) this.file(subject, key, index);
    else if (subject === "task") {
      const task = fold(this.tasks.get(task_id), entry, { index });
      if (task) this.tasks.set(task_id, task);
    }
    if (entry.kind === "pull_request")
      this.pullsAt.set(entry.head, (this.pullsAt.get(entry.head) ?? new Set<string>()).add(entry.name));
  }

  private file(subject: Subject, key: string | undefined, index: number): void {
    const known = this.indexes.get(`${subject} ${key}`);
    if (known) known.push(index);
    else this.indexes.set(`${subject} ${key}`, [index]);
  }
}

import { hex } from "@scure/base";
import { leafHash, TreeBuilder } from "./merkle.ts";

export const SEAL_ALGORITHM = "rfc6962-sha256";

const RECORD_HASH = /^[0-9a-f]{64}$/;

/** All that it takes to go on with a tree: its size, and the last complete subtree of each level. */
export interface TreeSoFar {
  size: number;
  peaks: Uint8Array[];
}

/** A session's tree: its leaf data are the records' 32-byte hashes, in insertion order. */
export class SessionTree {
  private readonly tree: TreeBuilder;
  private readonly peaks: Uint8Array[];

  constructor({ size, peaks }: TreeSoFar = { size: 0, peaks: [] }) {
    this.peaks = [...peaks];
    this.tree = TreeBuilder.resume(size, ({ level }) => peaks[level] as Uint8Array);
  }

  soFar(): TreeSoFar {
    return { size: this.size, peaks: [...this.peaks] };
  }

  get size(): number {
    return this.tree.size;
  }

  async add(recordHash: string): Promise<void> {
    // A damaged hash must spoil the root, not stop the check that would report it.
    const leaf = await leafHash(RECORD_HASH.test(recordHash) ? hex.decode(recordHash) : "");
    await this.tree.append(leaf, ({ level }, hash) => {
      this.peaks[level] = hash;
    });
  }

  async isSealedBy({ record_count, root }: { record_count?: unknown; root?: unknown }): Promise<boolean> {
    return record_count === this.size && root === (await this.root());
  }

  async root(): Promise<string> {
    return hex.encode(await this.tree.root());
  }
}

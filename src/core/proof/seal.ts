import { hex } from "@scure/base";
import { leafHash, TreeBuilder } from "./merkle.ts";

export const SEAL_ALGORITHM = "rfc6962-sha256";

const RECORD_HASH = /^[0-9a-f]{64}$/;

/** A session's tree: its leaf data are the records' 32-byte hashes, in insertion order. */
export class SessionTree {
  private readonly tree = new TreeBuilder();

  get size(): number {
    return this.tree.size;
  }

  async add(recordHash: string): Promise<void> {
    // A damaged hash must spoil the root, not stop the check that would report it.
    await this.tree.append(await leafHash(RECORD_HASH.test(recordHash) ? hex.decode(recordHash) : ""));
  }

  async root(): Promise<string> {
    return hex.encode(await this.tree.root());
  }
}

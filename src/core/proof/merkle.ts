// RFC 6962 Merkle trees. Sizes can pass 2^32, so this file divides where others would shift.
import { type Bytes, borrowedUtf8, concat, HASH_BYTES, sameBytes, sha256, utf8 } from "./hash.ts";

/** The complete subtree over leaves [position * 2^level, (position + 1) * 2^level). */
export interface Subtree {
  level: number;
  position: number;
}

export type ReadSubtree = (subtree: Subtree) => Uint8Array;

/** The leaves [start, end). Each hash of a proof is the root of one span. */
type Span = readonly [start: number, end: number];

export function leafHash(data: Uint8Array | string): Promise<Bytes> {
  return sha256(typeof data === "string" ? borrowedUtf8(`\0${data}`) : concat([[0], data]));
}

// Reused, like `borrowedUtf8`.
const nodeInput = new Uint8Array(1 + 2 * HASH_BYTES).fill(1);

function nodeHash(left: Uint8Array, right: Uint8Array): Promise<Bytes> {
  if (left.length !== HASH_BYTES || right.length !== HASH_BYTES)
    throw new RangeError("a tree node must be a SHA-256 hash");
  nodeInput.set(left, 1);
  nodeInput.set(right, 1 + HASH_BYTES);
  return sha256(nodeInput);
}

/** The size of the left child of a tree of `size` > 1 leaves. */
function leftSize(size: number): number {
  let power = 1;
  while (power * 2 < size) power *= 2;
  return power;
}

function subtreesOf([start, end]: Span): Subtree[] {
  const subtrees: Subtree[] = [];
  for (let next = start; next < end; ) {
    let level = 0;
    while (2 ** (level + 1) <= end - next) level++;
    subtrees.push({ level, position: next / 2 ** level });
    next += 2 ** level;
  }
  return subtrees;
}

async function joinSubtrees(hashes: Uint8Array[]): Promise<Uint8Array> {
  let root = hashes.at(-1) ?? (await sha256(utf8("")));
  for (const left of hashes.slice(0, -1).reverse()) root = await nodeHash(left, root);
  return root;
}

/** A growing tree in O(log n) memory: it keeps only the complete subtrees on its right edge. */
export class TreeBuilder {
  size = 0;
  private edge: Uint8Array[] = [];

  static resume(size: number, read: ReadSubtree): TreeBuilder {
    const tree = new TreeBuilder();
    tree.size = size;
    tree.edge = subtreesOf([0, size]).map(read);
    return tree;
  }

  /** Adds a leaf hash. `onSubtree` sees each subtree that this completes, the leaf included. */
  async append(leaf: Uint8Array, onSubtree?: (subtree: Subtree, hash: Uint8Array) => void): Promise<void> {
    let hash = leaf;
    for (let level = 0, position = this.size; ; level++, position = (position - 1) / 2) {
      onSubtree?.({ level, position }, hash);
      if (position % 2 === 0) break;
      hash = await nodeHash(this.edge.pop() as Uint8Array, hash);
    }
    this.edge.push(hash);
    this.size++;
  }

  root(): Promise<Uint8Array> {
    return joinSubtrees(this.edge);
  }
}

/** Walks from the root towards leaf `index` until `stop`. Returns where it stopped and the siblings, lowest first. */
function descend(index: number, size: number, stop: (span: Span) => boolean): { reached: Span; siblings: Span[] } {
  const siblings: Span[] = [];
  let [start, end] = [0, size];
  while (!stop([start, end])) {
    const middle = start + leftSize(end - start);
    if (index < middle) {
      siblings.unshift([middle, end]);
      end = middle;
    } else {
      siblings.unshift([start, middle]);
      start = middle;
    }
  }
  return { reached: [start, end], siblings };
}

/** RFC 6962 section 2.1.1. */
function inclusionSpans(index: number, size: number): Span[] {
  return descend(index, size, ([start, end]) => end - start === 1).siblings;
}

/** RFC 6962 section 2.1.2. A proof leaves out the span that is the old tree itself. */
function consistencySpans(oldSize: number, newSize: number): Span[] {
  const { reached, siblings } = descend(oldSize - 1, newSize, ([, end]) => end === oldSize);
  return reached[0] === 0 ? siblings : [reached, ...siblings];
}

function hashSpans(spans: Span[], read: ReadSubtree): Promise<Uint8Array[]> {
  return Promise.all(spans.map((span) => joinSubtrees(subtreesOf(span).map(read))));
}

/** Needs 0 <= index < size. Costs O(log size) reads. */
export function proveInclusion(index: number, size: number, read: ReadSubtree): Promise<Uint8Array[]> {
  return hashSpans(inclusionSpans(index, size), read);
}

/** Needs 0 < oldSize <= newSize. Costs O(log newSize) reads. */
export function proveConsistency(oldSize: number, newSize: number, read: ReadSubtree): Promise<Uint8Array[]> {
  return hashSpans(consistencySpans(oldSize, newSize), read);
}

export interface TreeHead {
  size: number;
  root: Uint8Array;
}

function fitsSpans(proof: Uint8Array[], spans: Span[]): boolean {
  return proof.length === spans.length && proof.every((hash) => hash.length === HASH_BYTES);
}

export async function checkInclusion(
  leaf: Uint8Array,
  index: number,
  tree: TreeHead,
  proof: Uint8Array[],
): Promise<boolean> {
  if (![index, tree.size].every(Number.isSafeInteger) || index < 0 || index >= tree.size) return false;
  const spans = inclusionSpans(index, tree.size);
  if (leaf.length !== HASH_BYTES || !fitsSpans(proof, spans)) return false;
  let root = leaf;
  for (const [step, [start]] of spans.entries()) {
    const sibling = proof[step] as Uint8Array;
    root = await (start > index ? nodeHash(root, sibling) : nodeHash(sibling, root));
  }
  return sameBytes(root, tree.root);
}

/** False for an empty old tree: every tree extends it, so such a proof would show nothing. */
export async function checkConsistency(older: TreeHead, newer: TreeHead, proof: Uint8Array[]): Promise<boolean> {
  if (![older.size, newer.size].every(Number.isSafeInteger) || older.size < 1 || older.size > newer.size) return false;
  const spans = consistencySpans(older.size, newer.size);
  if (!fitsSpans(proof, spans) || (spans.length > 0 && older.root.length !== HASH_BYTES)) return false;
  let [oldRoot, newRoot] = [older.root, older.root];
  for (const [step, [start, end]] of spans.entries()) {
    const hash = proof[step] as Uint8Array;
    if (end === older.size) [oldRoot, newRoot] = [hash, hash];
    else if (start >= older.size) newRoot = await nodeHash(newRoot, hash);
    else [oldRoot, newRoot] = [await nodeHash(hash, oldRoot), await nodeHash(hash, newRoot)];
  }
  return sameBytes(oldRoot, older.root) && sameBytes(newRoot, newer.root);
}

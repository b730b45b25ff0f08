// The log keeps one digest of each run of entries that it has signed, with their MACs. If a run in D1 still has that
// digest, verification is spared a leaf hash and a MAC for each entry. Any other entry is checked by itself.

import { sha256Hex } from "../proof/hash.ts";

/** A run starts at a multiple of this. Part of the stored format. */
export const RUN_LENGTH = 64;

export type RunDigest = { first: number; digest: string };

/**
 * A signed entry or MAC holds no line feed, so no other lines give the same text. The origin ties the digest to one
 * log, because a restart under release 1.0 leaves the digests of the earlier log in place.
 */
function digestOfRun(origin: string, lines: { text: string; mac: string }[]): Promise<string> {
  return sha256Hex([origin, ...lines.map(({ text, mac }) => `${text}\n${mac}`)].join("\n"));
}

/** `rows` ascend, and each is signed and has the right MAC. */
export async function digestWholeRuns(
  origin: string,
  rows: { idx: number; entry: string; mac: string }[],
): Promise<RunDigest[]> {
  const digests: RunDigest[] = [];
  for (const [first, run] of Map.groupBy(rows, ({ idx }) => idx - (idx % RUN_LENGTH))) {
    // A count is not enough: in a table that has lost its key, one row can stand twice.
    if (run.length !== RUN_LENGTH || run.some(({ idx }, offset) => idx !== first + offset)) continue;
    const lines = run.map(({ entry, mac }) => ({ text: entry, mac }));
    digests.push({ first, digest: await digestOfRun(origin, lines) });
  }
  return digests;
}

/** Returns a test of whether an index is in a run that `lines` hold whole and unchanged. The lines ascend by index. */
export async function inSignedRuns(
  origin: string,
  lines: { index: number; text: string; mac: string }[],
  digests: RunDigest[],
): Promise<(index: number) => boolean> {
  const expected = new Map(digests.map(({ first, digest }) => [first, digest]));
  const intact = new Set<number>();
  for (const [position, { index }] of lines.entries()) {
    if (!expected.has(index) || lines[position + RUN_LENGTH - 1]?.index !== index + RUN_LENGTH - 1) continue;
    if ((await digestOfRun(origin, lines.slice(position, position + RUN_LENGTH))) === expected.get(index))
      intact.add(index);
  }
  return (index) => intact.has(index - (index % RUN_LENGTH));
}

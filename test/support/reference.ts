// RFC 6962 and the record hash, written straight from their definitions, to check the product against.
import { createHash } from "node:crypto";

export const sha256 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();

export function merkleRoot(leaves) {
  if (leaves.length === 0) return sha256();
  if (leaves.length === 1) return sha256(Buffer.of(0), leaves[0]);
  const split = 2 ** Math.ceil(Math.log2(leaves.length) - 1);
  return sha256(Buffer.of(1), merkleRoot(leaves.slice(0, split)), merkleRoot(leaves.slice(split)));
}

export const sessionRoot = (records) => merkleRoot(records.map(({ hash }) => Buffer.from(hash, "hex"))).toString("hex");

/** RFC 8785, for values whose keys are not integers. */
export const canonical = (value) =>
  JSON.stringify(value, (_key, inner) =>
    inner && typeof inner === "object" && !Array.isArray(inner)
      ? Object.fromEntries(Object.entries(inner).sort(([left], [right]) => (left < right ? -1 : 1)))
      : inner,
  );

export const hashOf = ({ id, type, task_id, content, timestamp, prev_hash }) =>
  sha256(canonical({ id, type, task_id, content, timestamp, prev_hash })).toString("hex");

import type { Prose } from "../model/kind.ts";
import { canonicalJson, randomHex, sha256Hex } from "../proof/hash.ts";

/** An entry that is ready to be stored, and lacks only its index. */
export interface Draft {
  /** The entry's RFC 8785 form: the bytes that the log will sign. */
  text: string;
  mac: string;
  detail?: string;
  /** For a thought: what goes into its record. */
  content?: string;
}

/** Prose goes in a salted detail, which the entry binds by its hash. */
export async function bindProse(prose: Prose): Promise<{ detail?: string; detail_hash?: string }> {
  if (Object.keys(prose).length === 0) return {};
  const detail = canonicalJson({ ...prose, salt: randomHex(16) });
  return { detail, detail_hash: await sha256Hex(detail) };
}

// C2SP tlog-checkpoint v1.0.0.
import { base64 } from "@scure/base";
import { requireQuorum, type Witnessed } from "./cosignature.ts";
import { DamageFound, OtherKey } from "./damage.ts";
import type { TreeHead } from "./merkle.ts";
import { findSignature, openNote, type Signer, signNote, splitNote, type Verifier } from "./note.ts";
import type { Policy } from "./policy.ts";

/** A SHA-256 hash in canonical base64. */
export const BASE64_HASH = /^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/;

export interface Checkpoint extends TreeHead {
  origin: string;
  /** Present if it was opened under a policy that asks for witnesses. */
  witnessed?: Witnessed;
}

/** Whose word a checkpoint needs: one log's, or that of a policy's logs and witnesses. */
export type Trust = Verifier | Policy;

export function signCheckpoint({ size, root }: TreeHead, signer: Signer): Promise<string> {
  return signNote(`${signer.name}\n${size}\n${base64.encode(root)}\n`, signer);
}

async function openUnderKey(note: string, verifier: Verifier): Promise<Checkpoint> {
  const [origin, size = "", root = ""] = (await openNote(note, verifier)).split("\n");
  if (!/^(0|[1-9]\d{0,14})$/.test(size) || !BASE64_HASH.test(root)) {
    throw new DamageFound("the signed note is not a checkpoint of origin, size and root");
  }
  if (origin !== verifier.name) throw new DamageFound("the checkpoint's origin is not the name of its key");
  return { origin, size: Number(size), root: base64.decode(root) };
}

export async function openCheckpoint(note: string, trust: Trust): Promise<Checkpoint> {
  if (!("logs" in trust)) return openUnderKey(note, trust);
  const { text, signatures } = splitNote(note);
  const log = trust.logs.find((key) => text.startsWith(`${key.name}\n`) && findSignature(signatures, key));
  if (!log) {
    const names = trust.logs.map(({ name }) => name).join(", ");
    throw new OtherKey(`the checkpoint is not signed by a log of the policy (${names})`);
  }
  const checkpoint = await openUnderKey(note, log);
  const witnessed = await requireQuorum(text, signatures, trust);
  return { ...checkpoint, ...(witnessed && { witnessed }) };
}

/** Decodes a proof's hashes from their JSON form. */
export function decodeHashes(encoded: unknown): Uint8Array[] {
  if (!Array.isArray(encoded) || !encoded.every((hash) => typeof hash === "string" && BASE64_HASH.test(hash))) {
    throw new DamageFound("a proof is not a list of base64 SHA-256 hashes");
  }
  return encoded.map((hash) => base64.decode(hash));
}

// C2SP tlog-cosignature v1, with Ed25519 keys.
import { DamageFound, Unwitnessed } from "./damage.ts";
import { findSignature, isSignedBy, type SignatureLine, type Verifier } from "./note.ts";
import { type Policy, quorumTime, type Witness } from "./policy.ts";

const TIME_BYTES = 8;
/** The end of the year 9999. The format allows later times than a date can show. */
const LAST_SECOND = 253_402_300_799;

export interface Cosignature {
  /** The signature line, with no newline. */
  line: string;
  /** Unix seconds, by the witness's clock. */
  time: number;
}

/** What a quorum's cosignatures show, as `cairn verify --json` prints it. */
export interface Witnessed {
  existed_by: string;
  witnesses: { name: string; time: string }[];
}

export function isoTime(seconds: number): string {
  return new Date(seconds * 1000).toISOString();
}

/** Undefined unless `key` cosigned `text`, at a time that says something: zero means "no time". */
export async function openCosignature(
  text: string,
  { line, signature }: SignatureLine,
  key: Verifier,
): Promise<Cosignature | undefined> {
  if (signature.length < TIME_BYTES) return undefined;
  const time = Number(new DataView(signature.buffer, signature.byteOffset).getBigUint64(0));
  if (time === 0 || time > LAST_SECOND) return undefined;
  const message = `cosignature/v1\ntime ${time}\n${text}`;
  return (await isSignedBy(key, message, signature.slice(TIME_BYTES))) ? { line, time } : undefined;
}

/** Throws DamageFound unless the policy's quorum cosigned `text`. Undefined if the policy asks for none. */
export async function requireQuorum(
  text: string,
  signatures: SignatureLine[],
  policy: Policy,
): Promise<Witnessed | undefined> {
  if (!policy.quorum) return undefined;
  const times = new Map<Witness, number>();
  for (const witness of policy.witnesses) {
    const claimed = findSignature(signatures, witness.key);
    if (!claimed) continue;
    const cosignature = await openCosignature(text, claimed, witness.key);
    if (!cosignature)
      throw new DamageFound(`the cosignature of witness ${witness.name} is not valid for the checkpoint`);
    times.set(witness, cosignature.time);
  }
  const time = quorumTime(policy, (witness) => times.get(witness));
  if (time === undefined) {
    const missing = policy.witnesses.filter((witness) => !times.has(witness)).map(({ name }) => name);
    throw new Unwitnessed(
      `the checkpoint lacks the policy's quorum of witnesses, as it has no cosignature of ${missing.join(", ")}. Only a file made with --witnessed or ?witnessed=true has cosignatures`,
    );
  }
  const witnesses = [...times].map(([{ name }, seconds]) => ({ name, time: isoTime(seconds) }));
  return { existed_by: isoTime(time), witnesses };
}

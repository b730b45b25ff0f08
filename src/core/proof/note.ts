// C2SP signed-note v1.0.0, with Ed25519 keys.
import { base64, base64urlnopad, hex } from "@scure/base";
import { DamageFound, OtherKey } from "./damage.ts";
import { type Bytes, concat, sameBytes, sha256, utf8 } from "./hash.ts";

const ED25519 = { name: "Ed25519" };
/** A key's first byte. Both are Ed25519: a log signs a note's text, and a witness signs it together with a time. */
const KEY_TYPES = { log: 1, witness: 4 } as const;
const KEY_ID_BYTES = 4;
// WebCrypto imports a bare seed only inside this PKCS #8 wrapper (RFC 8410).
const PKCS8_PREFIX = hex.decode("302e020100300506032b657004220420");
const KEY_NAME = /^[^\p{White_Space}\p{Cc}+]+$/u;
const KEY_TEXT = /^([^+]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})$/;
const PRIVATE_PREFIX = "PRIVATE+KEY+";
const SIGNATURE_LINE = /^— (\S+) ((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)$/u;

export type KeyUse = keyof typeof KEY_TYPES;

export interface Verifier {
  name: string;
  id: Uint8Array;
  key: CryptoKey;
  /** The public key as text: name+id+base64. */
  verifierKey: string;
}

/** Its `key` is the private one. */
export type Signer = Verifier;

export interface SignatureLine {
  /** The line as it was written, with no newline. */
  line: string;
  name: string;
  id: Uint8Array;
  signature: Bytes;
}

async function keyId(name: string, publicKey: Uint8Array, use: KeyUse = "log"): Promise<Uint8Array> {
  return (await sha256(concat([utf8(`${name}\n`), [KEY_TYPES[use]], publicKey]))).slice(0, KEY_ID_BYTES);
}

function formatKey(name: string, id: Uint8Array, material: Uint8Array): string {
  return `${name}+${hex.encode(id)}+${base64.encode(concat([[KEY_TYPES.log], material]))}`;
}

function splitKey(text: string, use: KeyUse = "log"): { name: string; id: Uint8Array; material: Bytes } {
  const [, name = "", id = "", encoded = ""] = KEY_TEXT.exec(text) ?? [];
  const bytes = base64.decode(encoded);
  if (!KEY_NAME.test(name)) throw new Error("it is not an Ed25519 key of the form name+id+base64");
  if (bytes[0] !== KEY_TYPES[use]) {
    throw new Error(`it is not an Ed25519 key of a ${use}, which has type ${KEY_TYPES[use]}, but has type ${bytes[0]}`);
  }
  return { name, id: hex.decode(id), material: bytes.slice(1) };
}

function requireId(stated: Uint8Array, computed: Uint8Array): void {
  if (!sameBytes(stated, computed)) throw new Error("its id does not match its name and key, so it was miscopied");
}

async function signerFromSeed(name: string, seed: Uint8Array): Promise<Signer> {
  const key = await crypto.subtle.importKey("pkcs8", concat([PKCS8_PREFIX, seed]), ED25519, true, ["sign"]);
  const { x } = (await crypto.subtle.exportKey("jwk", key)) as { x: string };
  const publicKey = base64urlnopad.decode(x);
  const id = await keyId(name, publicKey);
  return { name, id, key, verifierKey: formatKey(name, id, publicKey) };
}

export async function generateKey(name: string): Promise<{ signingKey: string; verifierKey: string }> {
  if (!KEY_NAME.test(name)) throw new Error("a key name must be non-empty, with no spaces and no plus sign");
  const seed = crypto.getRandomValues(new Uint8Array(32));
  const { id, verifierKey } = await signerFromSeed(name, seed);
  return { signingKey: PRIVATE_PREFIX + formatKey(name, id, seed), verifierKey };
}

export async function parseSigner(text: string): Promise<Signer> {
  if (!text.startsWith(PRIVATE_PREFIX)) throw new Error(`it does not start with ${PRIVATE_PREFIX}`);
  const { name, id, material } = splitKey(text.slice(PRIVATE_PREFIX.length));
  const signer = await signerFromSeed(name, material);
  requireId(id, signer.id);
  return signer;
}

export async function parseVerifier(text: string, use: KeyUse = "log"): Promise<Verifier> {
  if (text.startsWith(PRIVATE_PREFIX)) throw new Error("it is the private key, and verifying needs the public one");
  const { name, id, material } = splitKey(text, use);
  requireId(id, await keyId(name, material, use));
  const key = await crypto.subtle.importKey("raw", material, ED25519, false, ["verify"]);
  return { name, id, key, verifierKey: text };
}

/** `text` must end in a newline. */
export async function signNote(text: string, signer: Signer): Promise<string> {
  const signature = new Uint8Array(await crypto.subtle.sign(ED25519, signer.key, utf8(text)));
  return `${text}\n— ${signer.name} ${base64.encode(concat([signer.id, signature]))}\n`;
}

export function parseSignatureLine(line: string): SignatureLine | undefined {
  const [, name, encoded] = SIGNATURE_LINE.exec(line) ?? [];
  if (name === undefined || encoded === undefined) return undefined;
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  return { line, name, id: bytes.slice(0, KEY_ID_BYTES), signature: bytes.slice(KEY_ID_BYTES) };
}

/** Takes a note apart, and verifies nothing. */
export function splitNote(note: string): { text: string; signatures: SignatureLine[] } {
  const split = note.lastIndexOf("\n\n");
  if (split < 0 || !note.endsWith("\n")) throw new DamageFound("the checkpoint is not a signed note");
  const lines = note.slice(split + 2, -1).split("\n");
  const signatures = lines.map(parseSignatureLine).filter((signature) => signature !== undefined);
  if (signatures.length < lines.length) throw new DamageFound("the checkpoint has a malformed signature line");
  return { text: note.slice(0, split + 1), signatures };
}

/** The first line that claims to be `verifier`'s. */
export function findSignature(signatures: SignatureLine[], verifier: Verifier): SignatureLine | undefined {
  return signatures.find(({ name, id }) => name === verifier.name && sameBytes(id, verifier.id));
}

export async function isSignedBy(verifier: Verifier, message: string, signature: Bytes): Promise<boolean> {
  return signature.length === 64 && crypto.subtle.verify(ED25519, verifier.key, signature, utf8(message));
}

/** Returns the note's text if `verifier` signed it. Signatures of other keys, such as witnesses, are skipped. */
export async function openNote(note: string, verifier: Verifier): Promise<string> {
  const { text, signatures } = splitNote(note);
  const found = findSignature(signatures, verifier);
  if (!found) throw new OtherKey(`the checkpoint is not signed by the given key (${verifier.name})`);
  if (await isSignedBy(verifier, text, found.signature)) return text;
  throw new DamageFound("the checkpoint's signature does not match its text");
}

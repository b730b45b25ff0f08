import { hex } from "@scure/base";
import canonicalize from "canonicalize";

export type Bytes = Uint8Array<ArrayBuffer>;

export const HASH_BYTES = 32;

/** The `prev_hash` of a chain's first record. */
export const GENESIS_HASH = "0".repeat(64);

const encoder = new TextEncoder();

export function utf8(text: string): Bytes {
  return encoder.encode(text) as Bytes;
}

// Allocating a buffer costs as much as hashing it. WebCrypto copies its input before it returns, so one can be reused.
const scratch = new Uint8Array(16 * 1024);

/** Like `utf8`, but valid only until the next call: pass it straight to WebCrypto. */
export function borrowedUtf8(text: string): Bytes {
  if (text.length * 3 > scratch.length) return utf8(text);
  return scratch.subarray(0, encoder.encodeInto(text, scratch).written);
}

export function concat(parts: ArrayLike<number>[]): Bytes {
  const joined = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

/** Not constant-time: for public values only. */
export function sameBytes(left: Uint8Array, right: Uint8Array): boolean {
  if (left.length !== right.length) return false;
  for (let position = 0; position < left.length; position++) if (left[position] !== right[position]) return false;
  return true;
}

export function randomHex(byteCount: number): string {
  return hex.encode(crypto.getRandomValues(new Uint8Array(byteCount)));
}

type Digest = (data: Bytes) => Promise<ArrayBuffer> | Uint8Array;

let digest: Digest = (data) => crypto.subtle.digest("SHA-256", data);

/** For Node, whose WebCrypto sends every digest to a thread and back. `sameSha256` must be done with `data` on return. */
export function hashWith(sameSha256: Digest): void {
  digest = sameSha256;
}

export async function sha256(data: Bytes): Promise<Bytes> {
  return new Uint8Array(await digest(data));
}

export async function sha256Hex(text: string): Promise<string> {
  return hex.encode(new Uint8Array(await digest(borrowedUtf8(text))));
}

/** RFC 8785. Throws on a lone surrogate, which has no canonical form. */
export function canonicalJson(value: object): string {
  return canonicalize(value) as string;
}

export interface HashedFields {
  id: string;
  type: string;
  task_id: string;
  content: string;
  timestamp: string;
  prev_hash: string;
}

/** Colibri's record hash. For strings under sorted keys, JSON.stringify is RFC 8785, and much the faster. */
export function recordHash({ content, id, prev_hash, task_id, timestamp, type }: HashedFields): Promise<string> {
  return sha256Hex(JSON.stringify({ content, id, prev_hash, task_id, timestamp, type }));
}

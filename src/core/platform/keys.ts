import { base64url, base64urlnopad } from "@scure/base";
import { borrowedUtf8, utf8 } from "../proof/hash.ts";
import type { Signer } from "../proof/note.ts";
import { parseSigner } from "../proof/note.ts";
import { misconfigured } from "./settings.ts";

/** Each purpose has its own key, so a MAC made for one is worthless in another. The names are part of stored data. */
const PURPOSES = [
  "ledger",
  "idempotency",
  "admin",
  "cursor",
  "cookie",
  "form",
  "grant",
  "receipt",
  "transcript",
  "sign-in",
] as const;
type Purpose = (typeof PURPOSES)[number];

export interface Keys {
  signer: Signer;
  macKeys: Record<Purpose, CryptoKey>;
}

export async function deriveKeys(signingKey: string): Promise<Keys> {
  const signer = await parseSigner(signingKey).catch((error: Error) => {
    throw misconfigured(`CAIRN_SIGNING_KEY is unusable: ${error.message}. Make one with \`cairn keygen\``);
  });
  const source = await crypto.subtle.importKey("raw", utf8(signingKey), "HKDF", false, ["deriveKey"]);
  const derive = async (purpose: Purpose): Promise<[Purpose, CryptoKey]> => [
    purpose,
    await crypto.subtle.deriveKey(
      { name: "HKDF", hash: "SHA-256", salt: new Uint8Array(), info: utf8(`cairn/${purpose}`) },
      source,
      { name: "HMAC", hash: "SHA-256", length: 256 },
      false,
      ["sign"],
    ),
  ];
  return { signer, macKeys: Object.fromEntries(await Promise.all(PURPOSES.map(derive))) as Keys["macKeys"] };
}

export async function mac(keys: Keys, purpose: Purpose, text: string): Promise<string> {
  const signature = await crypto.subtle.sign("HMAC", keys.macKeys[purpose], borrowedUtf8(text));
  // The padded coder is native, and several times faster. 32 bytes always end in one "=".
  return base64url.encode(new Uint8Array(signature)).slice(0, -1);
}

/** Constant-time for texts of one length. To hide the length too, compare digests. */
export function sameSecret(left: string, right: string): boolean {
  const [leftBytes, rightBytes] = [utf8(left), utf8(right)];
  return leftBytes.length === rightBytes.length && crypto.subtle.timingSafeEqual(leftBytes, rightBytes);
}

export async function hasMac(keys: Keys, purpose: Purpose, text: string, claimed: string): Promise<boolean> {
  return sameSecret(await mac(keys, purpose, text), claimed);
}

/** Hands a value out in a form that its holder can read but not change. */
export async function signValue(keys: Keys, purpose: Purpose, value: object): Promise<string> {
  const payload = base64urlnopad.encode(utf8(JSON.stringify(value)));
  return `${payload}.${await mac(keys, purpose, payload)}`;
}

export async function openValue<T>(keys: Keys, purpose: Purpose, signed: string): Promise<T | undefined> {
  const payload = signed.slice(0, signed.indexOf("."));
  if (!(await hasMac(keys, purpose, payload, signed.slice(payload.length + 1)))) return undefined;
  return JSON.parse(new TextDecoder().decode(base64urlnopad.decode(payload))) as T;
}

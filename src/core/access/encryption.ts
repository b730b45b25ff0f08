// Encrypts secrets that are stored in a grant's or a consent's row, so that reading the database does not reveal them.

import { base64urlnopad } from "@scure/base";
import { mac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { concat, utf8 } from "../proof/hash.ts";

const IV_BYTES = 12;

/** A key for each row, so that a value copied into another does not open. */
async function keyFor(workspace: Workspace, id: string): Promise<CryptoKey> {
  const secret = base64urlnopad.decode(await mac(await workspace.keys(), "grant", `rotation key:${id}`));
  return crypto.subtle.importKey("raw", new Uint8Array(secret), "AES-GCM", false, ["encrypt", "decrypt"]);
}

export async function encryptForRow(workspace: Workspace, id: string, value: unknown): Promise<string> {
  const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
  const key = await keyFor(workspace, id);
  const encrypted = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, utf8(JSON.stringify(value)));
  return base64urlnopad.encode(concat([iv, new Uint8Array(encrypted)]));
}

/** Undefined also if it was edited, or encrypted under another signing key. */
export async function decryptForRow<Value>(
  workspace: Workspace,
  id: string,
  encrypted: string | null,
): Promise<Value | undefined> {
  if (encrypted === null) return undefined;
  const key = await keyFor(workspace, id);
  try {
    const bytes = base64urlnopad.decode(encrypted);
    const iv = bytes.slice(0, IV_BYTES);
    return JSON.parse(
      new TextDecoder().decode(await crypto.subtle.decrypt({ name: "AES-GCM", iv }, key, bytes.slice(IV_BYTES))),
    );
  } catch {
    return undefined;
  }
}

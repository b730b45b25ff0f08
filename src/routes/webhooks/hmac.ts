import { type Bytes, utf8 } from "../../core/proof/hash.ts";

const BLOCK_BYTES = 64;
const INNER_PAD = 0x36;
const OUTER_PAD = 0x5c;

export interface Hmac {
  update(bytes: Bytes): Promise<void>;
  finish(): Promise<Bytes>;
}

/** HMAC-SHA256 (RFC 2104) of `prefix` and what follows it. WebCrypto's own needs the whole message in memory. */
export async function startHmac(key: Uint8Array, prefix = ""): Promise<Hmac> {
  const block = new Uint8Array(BLOCK_BYTES);
  block.set(key.length > BLOCK_BYTES ? new Uint8Array(await crypto.subtle.digest("SHA-256", key)) : key);
  const padded = (pad: number, message: Uint8Array): Bytes =>
    Uint8Array.from([...block.map((byte) => byte ^ pad), ...message]);
  const inner = new crypto.DigestStream("SHA-256");
  const writer = inner.getWriter();
  await writer.write(padded(INNER_PAD, utf8(prefix)));
  return {
    update: (bytes) => writer.write(bytes),
    async finish() {
      await writer.close();
      const outer = padded(OUTER_PAD, new Uint8Array(await inner.digest));
      return new Uint8Array(await crypto.subtle.digest("SHA-256", outer));
    },
  };
}

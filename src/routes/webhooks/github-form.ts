// GitHub can send its JSON as a form with the one field `payload`. URLSearchParams would need all of it at once.

import { concat, sameBytes, utf8 } from "../../core/proof/hash.ts";

const FIELD = utf8("payload=");
const [PERCENT, PLUS, AMPERSAND] = utf8("%+&");
const SPACE = 0x20;
const HEX_VALUES = Array.from({ length: 256 }, (_, byte) => Number.parseInt(String.fromCharCode(byte), 16));

/** Returns a function that takes a body piece by piece, form or not, and passes its JSON on. */
export function unwrapForm(take: (json: Uint8Array) => void): (chunk: Uint8Array) => void {
  let state: "start" | "json" | "form" | "ended" = "start";
  /** The last piece's end, if it stopped within the field's name or within an escape. */
  let held: Uint8Array = new Uint8Array();
  return (chunk) => {
    let bytes = held.length > 0 ? concat([held, chunk]) : chunk;
    held = new Uint8Array();
    if (state === "start") {
      const start = bytes.subarray(0, FIELD.length);
      if (!sameBytes(start, FIELD.subarray(0, start.length))) state = "json";
      else if (start.length < FIELD.length) held = bytes;
      else [state, bytes] = ["form", bytes.subarray(FIELD.length)];
    }
    if (state === "json") take(bytes);
    if (state !== "form") return;

    const decoded = new Uint8Array(bytes.length);
    let length = 0;
    for (let position = 0; position < bytes.length; position++) {
      const byte = bytes[position] as number;
      if (byte === AMPERSAND) state = "ended";
      if (byte === PERCENT && position + 2 >= bytes.length) held = bytes.subarray(position);
      if (state === "ended" || held.length > 0) break;
      const escaped = byte === PERCENT ? hexPair(bytes, position + 1) : Number.NaN;
      if (Number.isNaN(escaped)) decoded[length++] = byte === PLUS ? SPACE : byte;
      else [decoded[length++], position] = [escaped, position + 2];
    }
    take(decoded.subarray(0, length));
  };
}

/** NaN unless two hex digits stand at `position`. */
function hexPair(bytes: Uint8Array, position: number): number {
  return 16 * (HEX_VALUES[bytes[position] as number] as number) + (HEX_VALUES[bytes[position + 1] as number] as number);
}

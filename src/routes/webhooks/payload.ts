// A delivery can be 25 MB, and Cairn reads a few short fields of it. The bulk is dropped as it streams past.

import { Failure } from "../../core/model/failure.ts";
import { parseJson, shapeGuard } from "../../core/operation/json-body.ts";
import { utf8 } from "../../core/proof/hash.ts";

const VALUE_BYTES = 256 * 1024;
const KEPT_BYTES = 2 * 1024 * 1024;

const [QUOTE, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY] = utf8('"\\[]');
const [SPACE, TAB, LINE_FEED, RETURN] = utf8(" \t\n\r");
const NULL = utf8("null");

/** JSON as it was sent, but with null for each string or array over VALUE_BYTES, and runs of white space cut short. */
export class Payload {
  private readonly kept: Uint8Array;
  /** During a long value it can run past the end of `kept`. */
  private length = 0;
  /** Where the outermost string or array that is still open began. */
  private valueStart = 0;
  private openArrays = 0;
  private inString = false;
  private isEscaped = false;
  private isAfterSpace = false;

  /** `bodyBytes` is NaN if the sender did not say. */
  constructor(bodyBytes: number) {
    this.kept = new Uint8Array(Math.min(bodyBytes || KEPT_BYTES, KEPT_BYTES));
  }

  add(bytes: Uint8Array): void {
    for (let position = 0; position < bytes.length; position++) {
      const byte = bytes[position] as number;
      const isSpace = !this.inString && (byte === SPACE || byte === LINE_FEED || byte === TAB || byte === RETURN);
      if (isSpace && this.isAfterSpace) continue;
      this.isAfterSpace = isSpace;
      const wasInValue = this.isInValue();
      if (!wasInValue) this.valueStart = this.length;
      if (this.length < this.kept.length) this.kept[this.length] = byte;
      this.length++;
      this.follow(byte);
      if (wasInValue && !this.isInValue() && this.length - this.valueStart > VALUE_BYTES) this.dropValue();
    }
  }

  /** Only for a delivery whose sender has been checked. */
  parse(): unknown {
    if (this.length > this.kept.length)
      throw new Failure("ERR_TOO_LARGE", `Without its long strings and lists, the event is over ${KEPT_BYTES} bytes.`);
    const bytes = this.kept.subarray(0, this.length);
    shapeGuard()(bytes);
    return parseJson(bytes);
  }

  private isInValue(): boolean {
    return this.inString || this.openArrays > 0;
  }

  private follow(byte: number): void {
    if (this.isEscaped) this.isEscaped = false;
    else if (byte === QUOTE) this.inString = !this.inString;
    else if (this.inString) this.isEscaped = byte === BACKSLASH;
    else if (byte === OPEN_ARRAY) this.openArrays++;
    else if (byte === CLOSE_ARRAY) this.openArrays--;
  }

  private dropValue(): void {
    this.length = this.valueStart + NULL.length;
    if (this.length <= this.kept.length) this.kept.set(NULL, this.valueStart);
  }
}

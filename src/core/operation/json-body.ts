import { LIMITS } from "../../schema/vocabulary.ts";
import { Failure, invalidField } from "../model/failure.ts";

const [QUOTE, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = new TextEncoder().encode('"\\[]{}');
/** Two bytes of JSON make an object of over fifty, so size alone does not bound what parsing costs. */
const MAX_CONTAINERS = 100_000;
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

/** Returns a function that takes JSON piece by piece, and throws as soon as it is nested too deeply or has too many parts. */
export function shapeGuard(): (bytes: Uint8Array) => void {
  let [depth, containers, inString, escaped] = [0, 0, false, false];
  return (bytes) => {
    for (let position = 0; position < bytes.length; position++) {
      // Most of a body is plain text in strings, which this passes over without touching the state.
      if (inString && !escaped)
        while (position < bytes.length - 1 && bytes[position] !== QUOTE && bytes[position] !== BACKSLASH) position++;
      const byte = bytes[position];
      if (escaped) escaped = false;
      else if (byte === QUOTE) inString = !inString;
      else if (inString) escaped = byte === BACKSLASH;
      else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) depth--;
      else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
        if (++depth > LIMITS.jsonDepth)
          throw new Failure(
            "ERR_TOO_LARGE",
            `The JSON is nested more than ${LIMITS.jsonDepth} levels deep. Flatten it.`,
          );
        if (++containers > MAX_CONTAINERS)
          throw new Failure(
            "ERR_TOO_LARGE",
            `The JSON has over ${MAX_CONTAINERS} objects and arrays. Send less at a time.`,
          );
      }
    }
  };
}

export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(decoder.decode(bytes));
  } catch (error) {
    const cause = error instanceof SyntaxError ? `JSON (${error.message})` : "UTF-8";
    throw invalidField("", `The body is not valid ${cause}`);
  }
}

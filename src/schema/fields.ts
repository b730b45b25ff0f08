// The Zod shapes of single fields, with the limits that every surface shares.
import * as z from "zod";
import { LIMITS } from "./vocabulary.ts";

const encoder = new TextEncoder();
const VISIBLE = /[^\p{White_Space}\p{Default_Ignorable_Code_Point}]/u;

/** How operation/input.ts reads a field that real clients spell in more than one way. */
export const spelling = z.registry<{
  /** A whole number stands for its digits, as when a model sends the id 42. */
  takesInteger?: true;
  /** A client that must fill in every field sends 0 for "none". */
  zeroIsUnset?: true;
  /** Elsewhere an empty string that the field cannot hold means "unset". Here that would do harm unnoticed. */
  refusesEmpty?: true;
  /** Of an object: where this key is present, null, "" and [] in its other fields mean "leave as is". */
  blanksAreUnsetBeside?: string;
}>();

function unicode(): z.ZodString {
  return z.string().refine((value) => value.isWellFormed(), "holds a lone surrogate, which is not valid Unicode");
}

function atMostCharacters(limit: number): z.ZodString {
  // A character is one or two UTF-16 units, so only lengths between the bounds need counting.
  const fits = (value: string): boolean =>
    value.length <= limit || (value.length <= 2 * limit && [...value].length <= limit);
  return unicode().refine(fits, `must be at most ${limit} characters`);
}

function nonBlank(schema: z.ZodString): z.ZodString {
  return schema.refine((value) => VISIBLE.test(value), "must be non-empty, and more than white space");
}

export const text = unicode().refine(
  (value) => value.length * 3 <= LIMITS.textBytes || encoder.encode(value).length <= LIMITS.textBytes,
  `must be at most ${LIMITS.textBytes} bytes (64 KiB) of UTF-8`,
);
export const nonBlankText = nonBlank(text);
export const title = nonBlank(atMostCharacters(LIMITS.titleCharacters));
export const searchText = atMostCharacters(LIMITS.titleCharacters);
export const label = nonBlank(atMostCharacters(LIMITS.labelCharacters)).register(spelling, { takesInteger: true });
export const url = atMostCharacters(LIMITS.urlCharacters);

/** An id that the caller is choosing. To name something that exists, a `label` is enough. */
export const newId = label.regex(
  /^[A-Za-z0-9][A-Za-z0-9._-]*$/,
  "must start with a letter or digit, and hold only letters, digits, '.', '_' and '-'",
);

export const commit = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^(?:[0-9a-f]{40}|[0-9a-f]{64})$/, "must be a full commit hash of 40 or 64 hex digits");

export const count = z.int().min(0);
export const limit = z.int().min(1).optional().register(spelling, { zeroIsUnset: true });
export const waitSeconds = z.int().min(0).max(25).optional();
export const exactTime = z.iso.datetime({
  offset: true,
  error: "must be an ISO time with a zone, like 2030-01-31T12:00:00Z",
});
/** A date stands for its start in UTC. */
export const time = z
  .string()
  .overwrite((text) => (/^\s*\d{4}-\d\d-\d\d\s*$/.test(text) ? `${text.trim()}T00:00:00Z` : text))
  .refine(
    (text) => exactTime.safeParse(text).success,
    "must be an ISO time with a zone, like 2030-01-31T12:00:00Z, or a date",
  );
/** Cursors start with a letter, because some clients turn a string of digits into a number. */
export const cursor = z
  .string()
  .regex(/^c\d{1,15}$/, "must be the next_cursor of an earlier page")
  .optional();

/** Spread into the input of every write. */
export const idempotent = { idempotency_key: label.optional().describe("Any unique string. Makes a retry safe.") };

/** Spread into the reply of a write that names a project, a label or a check. */
export const warned = {
  warnings: z.array(z.string()).optional().describe("Only after a write: new names that look like slips"),
};

/** The fields that every list adds to say that `limit` was cut down. */
export const clamped = { clamped_limit: z.int().nullable() };
export const continued = { next_cursor: z.string().nullable(), ...clamped };

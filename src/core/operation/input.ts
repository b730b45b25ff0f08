// The one place that reads an operation's input, however a real client chose to spell it.

import * as z from "zod";
import { spelling } from "../../schema/fields.ts";
import type { Issue } from "../model/failure.ts";
import { invalidParams, quote } from "../model/failure.ts";
import { utf8 } from "../proof/hash.ts";
import type { JsonObject } from "../proof/json.ts";
import { isObject } from "../proof/json.ts";
import { shapeGuard } from "./json-body.ts";

const MAX_ISSUES = 10;

/** What some clients add to a tool's arguments for their own use: Gemini CLI the first, n8n the second. */
const CLIENTS_OWN_FIELDS = ["wait_for_previous", "toolCallId"];

function decodeString(text: string): unknown {
  shapeGuard()(utf8(text));
  try {
    return JSON.parse(/^\s*(true|false)\s*$/i.test(text) ? text.toLowerCase() : text);
  } catch {
    return text;
  }
}

function isBlank(value: unknown): boolean {
  return value === null || value === "" || (Array.isArray(value) && value.length === 0);
}

/** Only what the field would refuse counts, so nothing that once parsed to a value now parses to another. */
function meansUnset(optional: z.ZodOptional, value: unknown): boolean {
  const { zeroIsUnset, refusesEmpty } = spelling.get(optional) ?? {};
  // Where null clears a field, "" may have been meant to as well, so it must not pass for "leave as is".
  const isClearable = optional.unwrap() instanceof z.ZodNullable;
  const isPlaceholder =
    value === null || (value === "" && !refusesEmpty && !isClearable) || (value === 0 && zeroIsUnset === true);
  return isPlaceholder && !optional.safeParse(value).success;
}

function normaliseFields(schema: z.ZodObject, sent: JsonObject): JsonObject {
  const { blanksAreUnsetBeside: marker } = spelling.get(schema) ?? {};
  const dropsBlanks = marker !== undefined && Object.hasOwn(sent, marker);
  const { shape } = schema;
  const fields: [string, unknown][] = [];
  for (const [name, field] of Object.entries(sent)) {
    if (Object.hasOwn(shape, name)) {
      const value = normalise(shape[name], field);
      if (value !== undefined && !(dropsBlanks && isBlank(value))) fields.push([name, value]);
    } else if (!CLIENTS_OWN_FIELDS.includes(name)) fields.push([name, field]);
  }
  return Object.fromEntries(fields);
}

/** Rewrites what is unambiguous and leaves the rest for Zod to refuse. Text is never reinterpreted. */
function normalise(schema: z.core.$ZodType, sent: unknown): unknown {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if (def.type === "any") return sent;
  if (def.type === "nullable") return sent === null ? null : normalise(def.innerType, sent);
  if (def.type === "optional") {
    const value = sent === undefined ? undefined : normalise(def.innerType, sent);
    return meansUnset(schema as z.ZodOptional, value) ? undefined : value;
  }
  if (def.type === "string")
    return Number.isSafeInteger(sent) && spelling.get(schema)?.takesInteger ? String(sent) : sent;
  if (def.type === "enum") {
    const wanted = typeof sent === "string" ? sent.trim().toLowerCase() : undefined;
    return Object.values(def.entries).find((option) => String(option).toLowerCase() === wanted) ?? sent;
  }

  const value = typeof sent === "string" ? decodeString(sent) : sent;
  if (def.type === "array" && Array.isArray(value)) {
    // Zod would check every item before it looks at the length, however many there are.
    const maximum = (schema as z.ZodArray)._zod.def.checks?.find((check) => check._zod.def.check === "max_length");
    const enough = ((maximum as z.core.$ZodCheckMaxLength | undefined)?._zod.def.maximum ?? value.length) + 1;
    return value.slice(0, enough).map((item) => normalise(def.element, item));
  }
  if (def.type === "union" && isObject(value)) {
    const option = (def.options as z.ZodObject[]).find(({ shape }) => shape.type.options.includes(value.type));
    return option ? normaliseFields(option, value) : value;
  }
  return def.type === "object" && isObject(value) ? normaliseFields(schema as z.ZodObject, value) : value;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") {
    const known = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape).join(", ") : "";
    return `unknown field ${issue.keys.slice(0, MAX_ISSUES).map(quote).join(", ")} (the fields are: ${known || "none"})`;
  }
  if (issue.code === "invalid_value") return `must be one of ${issue.values.join(", ")}`;
  return issue.code === "invalid_type" && issue.input === undefined ? "is required" : undefined;
}

export function parseInput<Schema extends z.ZodType>(schema: Schema, sent: unknown): z.output<Schema> {
  const parsed = schema.safeParse(normalise(schema, sent), { error: explain });
  if (parsed.success) return parsed.data;
  const issues = parsed.error.issues
    .slice(0, MAX_ISSUES)
    .map(({ code, path, message }): Issue => ({ code, path, message: message.replace(/^Invalid input: /, "") }));
  throw invalidParams(issues);
}

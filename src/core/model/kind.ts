// What the declaration of an entry kind must say. The declarations are in kinds/, and registry.ts lists them.

import * as z from "zod";
import type { Breach } from "./breach.ts";
import type { Facts } from "./facts.ts";
import type { Sentence } from "./sentence.ts";
import type { States, Subject } from "./subjects.ts";

type ForgeProse = "author" | "merged_by" | "reviewer" | "review_url";
export type ProseField =
  "title" | "description" | "intent" | "reason" | "url" | "text" | "comment" | "subject" | "email" | ForgeProse;

/** The text beside an entry, which redaction can erase. */
export type Prose = Partial<Record<ProseField, string>>;

/**
 * The rules that judge what is written now. Raise it when a release would judge an entry differently, keep the old
 * rules for the entries that name them, and add a trigger that refuses a return to those.
 */
export const RULES = 3;

/** An entry that names no rules was judged by the first. */
export function rulesOf({ rules = 1 }: Pick<Stamp, "rules">): number {
  return rules;
}

/** What every entry has. */
export interface Stamp {
  v: 1;
  at: string;
  actor: string;
  rules?: number;
  detail_hash?: string;
}

/** What an entry of a task also has. */
export const OF_TASK = { task_id: z.string(), task_seq: z.int() };

/** What a new kind of no task also has, since the log refuses an entry that is identical to an earlier one. */
export const NONCE = { nonce: z.string() };

/** A field that is true or absent. */
export const FLAG = z.literal(true).optional();

/** What a fold knows beyond the entry. Prose is absent where it was redacted, or is of no interest. */
export interface Placement {
  index: number;
  prose?: Prose;
}

export type EntryWith<Shape extends z.ZodRawShape> = Stamp & z.infer<z.ZodObject<Shape>>;

/** `before` is undefined until the subject's first entry. Fold and rule are pure. */
export interface Kind<About extends Subject, Shape extends z.ZodRawShape> {
  subject: About;
  /** These fields are hashed and signed: add to them, never change them. See docs/reference/formats.md. */
  shape: Shape;
  /** What its detail may hold. */
  prose: ProseField[];
  /** False for a kind of no task, and for one that only adds to its task's history. A reader of a task's state skips those. */
  changesTask: boolean;
  describe(entry: EntryWith<Shape>): Sentence;
  /** For a stored entry the result must never change. */
  fold(before: States[About] | undefined, entry: EntryWith<Shape>, placement: Placement): States[About] | undefined;
  rule(before: States[About] | undefined, entry: EntryWith<Shape>, facts: Facts): Breach | undefined;
}

export function defineKind<About extends Subject, Shape extends z.ZodRawShape>(
  kind: Kind<About, Shape>,
): Kind<About, Shape> {
  return kind;
}

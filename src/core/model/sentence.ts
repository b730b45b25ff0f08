// How an entry reads after its actor's name. Each kind gives its sentence as data, which pages and the terminal render.

import type { CheckStatus, ThoughtType } from "../../schema/vocabulary.ts";

/** Plain words, or a value that a page shows as a link, a badge or in the reader's own terms. */
export type Part =
  | string
  | { is: "time"; at: string }
  | { is: "commit"; hash: string }
  | { is: "pull"; label: string }
  | { is: "field"; name: string }
  | { is: "thought"; type: ThoughtType }
  | { is: "session"; id: string }
  | { is: "transcript"; id: string }
  | { is: "entry"; index: number }
  /** The claim that the entry ends. */
  | { is: "claim" }
  | { is: "check"; name: string; status: CheckStatus; conclusion: string };

/** A part that is false or undefined is left out. */
export type Sentence = (Part | false | undefined)[];

/** "a, b and c" */
export function listOf(clauses: Sentence[]): Sentence {
  const joint = (position: number): string => (position === clauses.length - 1 ? " and " : ", ");
  return clauses.flatMap((clause, position) => (position === 0 ? clause : [joint(position), ...clause]));
}

// What the sources' words for a status mean in Cairn.
import type { State } from "../../schema/vocabulary.ts";
import { asKeyword, type Hold } from "./item.ts";

const WORDS: [State, string[]][] = [
  ["INIT", ["", "open", "pending", "todo", "new", "backlog", "draft"]],
  ["APPLY", ["inprogress", "hooked", "doing"]],
  ["VERIFY", ["review", "inreview"]],
  ["DONE", ["done", "closed", "completed", "complete"]],
  ["CANCELLED", ["cancelled", "canceled", "wontdo", "wontfix"]],
];

const ON_HOLD = ["deferred", "blocked", "onhold"];

export function holdsNamed(status: string): Hold[] {
  return ON_HOLD.includes(asKeyword(status)) ? [{ cause: `its status is ${status}` }] : [];
}

/** Undefined for a word such as "deferred", which has no state of its own. */
export function stateNamed(status: string): State | undefined {
  return WORDS.find(([, words]) => words.includes(asKeyword(status)))?.[0];
}

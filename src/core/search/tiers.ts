// The groups that matches fall into, best first, as FTS5 expressions.

import type { Term } from "./words.ts";
import { wordsIn } from "./words.ts";

const PHRASE_WORDS = 6;
/** Three letters or more. A number is no beginning of a longer one, and unspaced scripts match anywhere already. */
const CAN_BEGIN = /^\p{L}\S{2,}$/u;

export interface Tier {
  expression: string;
  /** What FTS5 cannot tell: strings that a document's words must contain, all of them or any. */
  contains?: { strings: string[]; operator: Operator };
}

type Operator = "AND" | "OR";

export function expressionOf(term: Term): string {
  return `(${term.map((spelling) => `"${spelling}"`).join(" OR ")})`;
}

function joined(terms: Term[], operator: Operator): string {
  return `(${terms.map(expressionOf).join(` ${operator} `)})`;
}

/** FTS5 finds the literals' words in a row. The punctuation and the words' endings are left to `contains`. */
function exactly(expression: string, literals: string[]): Tier[] {
  if (literals.length === 0) return [];
  const phrases = literals.map((literal) => wordsIn(literal).slice(0, PHRASE_WORDS)).filter(({ length }) => length > 1);
  return [
    {
      expression: [`(${expression})`, ...phrases.map((words) => `"${words.join(" ")}"`)].join(" AND "),
      contains: { strings: literals.map((literal) => ` ${literal} `), operator: "AND" },
    },
  ];
}

/**
 * The stems of the words that may start with `word`. A stem can be shorter than that ("authenti" starts a word whose
 * stem is "authent"), so only the first letters are sought, up to any y that stemming would turn into i.
 */
function stemsFor([word]: Term): string {
  const letters = [...word.replace(/(?<=[aeiou].*)y.*/, "")];
  const three = letters.slice(0, 3).join("");
  return `("${letters.slice(0, 4).join("")}"* OR "${three}" OR "${three}e")`;
}

function beginning(terms: Term[], operator: Operator, condition: string): Tier[] {
  if (terms.length === 0) return [];
  const expression = `(${terms.map(stemsFor).join(` ${operator} `)}) ${condition}`;
  return [{ expression, contains: { strings: terms.map(([word]) => ` ${word}`), operator } }];
}

/** Lazy, since most searches fill their page before they need to know which terms are rare. */
export function* tiersOf(terms: Term[], literals: string[], isRare: (term: Term) => boolean): Generator<Tier> {
  if (terms.length === 0) return;
  const [all, any] = [joined(terms, "AND"), joined(terms, "OR")];
  yield* exactly(all, literals);
  yield { expression: all };
  if (terms.length > 1) yield* exactly(`${any} NOT ${all}`, literals);

  const rare = terms.filter(isRare);
  const common = terms.filter((term) => !rare.includes(term));
  // A common term has matches enough as a whole word.
  const beginnings = rare.filter(([word]) => CAN_BEGIN.test(word));
  const others = terms.filter((term) => !beginnings.includes(term)).map((term) => `AND ${expressionOf(term)}`);
  yield* beginning(beginnings, "AND", `${others.join(" ")} NOT ${all}`);
  if (terms.length === 1) return;

  if (rare.length === 0 || common.length === 0) yield { expression: `${any} NOT ${all}` };
  else {
    // Rare terms get a tier to themselves, or a common one would fill the window with newer, poorer matches.
    // The second operand adds no condition. It lets the common terms count towards the score.
    yield { expression: `(${joined(rare, "OR")} AND ${any}) NOT ${all}` };
    yield { expression: `${joined(common, "OR")} NOT ${joined(rare, "OR")}` };
  }
  yield* beginning(beginnings, "OR", `NOT ${any}`);
}

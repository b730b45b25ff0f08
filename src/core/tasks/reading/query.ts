// The `query` filter of a task list. SQLite's lower() knows only ASCII, and it cannot normalise. So each word of the
// query comes with the other spellings of its own letters, and those are replaced in a task's text one by one.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { tasks } from "../../../schema/tables.ts";

/** Letters that no change of case leads to from the letters that they stand for. */
const IRREGULAR = "ßẞſıİµςάέήίόύώΐΰϊϋﬀﬁﬂﬃﬄ";
const HEAD_LETTERS = 16;
const LETTERS = new Intl.Segmenter();

/** By way of upper case, so that ß is ss and ς is σ. İ loses its dot, and Greek the accent that its capitals omit. */
function foldCase(text: string): string {
  return [...text.normalize("NFD")]
    .map((letter) => letter.toLowerCase().toUpperCase().toLowerCase())
    .join("")
    .replace(/(?<=i)\u0307|(?<=\p{sc=Greek}\u0308?)\u0301/gu, "");
}

/** Pairs of a spelling and its folded form, for text whose ASCII is in lower case already. */
function replacementsFor(word: string): [string, string][] {
  const letters = [...new Set(word + word.normalize("NFC") + IRREGULAR)].flatMap((each) => [each, each.toUpperCase()]);
  const decomposed = letters.map((letter) => letter.toLowerCase().normalize("NFD"));
  return [...new Set([...letters, ...decomposed])]
    .map((spelling): [string, string] => [spelling, foldCase(spelling)])
    .filter(([spelling, folded]) => spelling !== folded && /\P{ASCII}/u.test(spelling))
    .filter(([, folded]) => [...folded].every((letter) => word.includes(letter)));
}

/** Cut between whole letters, since a part of one would not match its composed form. */
function headOf(word: string): string {
  return Array.from(LETTERS.segment(word), ({ segment }) => segment)
    .slice(0, HEAD_LETTERS)
    .join("");
}

/** `extra` is more text to look in, beside the id, title and description. */
export function hasEveryWord(query: string, extra: SQL = sql`''`): SQL {
  // A long word's head is sought first, so that few tasks are put through all of that word's replacements.
  const words = foldCase(query)
    .split(/\s+/)
    .flatMap((word) => (word ? [headOf(word), word] : []));
  const sought = JSON.stringify(Object.fromEntries(words.map((word) => [word, replacementsFor(word)])));
  const text = sql`lower(${tasks.id} || char(10) || ${tasks.title} || char(10) || coalesce(${tasks.description}, '') || ${extra})`;
  const isAscii = sql`length(${tasks.title}) = octet_length(${tasks.title})
    AND length(${tasks.description}) IS octet_length(${tasks.description})
    AND length(${extra}) = octet_length(${extra})`;
  const isInFolded = sql`EXISTS (WITH RECURSIVE folding(step, folded) AS (
      SELECT 0, ${text} UNION ALL
      SELECT step + 1, replace(folded, word.value -> step ->> 0, word.value -> step ->> 1)
      FROM folding WHERE step < json_array_length(word.value))
    SELECT 1 FROM folding WHERE step = json_array_length(word.value) AND instr(folded, word.key))`;
  return sql`NOT EXISTS (SELECT 1 FROM json_each(${sought}) word
    WHERE NOT instr(${text}, word.key) AND (${isAscii} OR NOT ${isInFolded}))`;
}

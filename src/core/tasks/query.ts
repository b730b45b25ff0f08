// The `query` filter of a task list.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { tasks } from "../../schema/tables.ts";

// Each folded letter binds two of D1's 100 parameters.
const MAX_FOLDED_LETTERS = 36;

/** SQLite's lower() knows only ASCII, so the query's other letters are folded one by one. */
export function hasEveryWord(query: string): SQL {
  const folded = [...query].map((letter) => letter.toLowerCase()).join("");
  let haystack = sql`lower(${tasks.id} || char(10) || ${tasks.title} || char(10) || coalesce(${tasks.description}, ''))`;
  const cased = [...new Set(query + folded.toUpperCase())].filter(
    (letter) => letter > "\x7f" && letter !== letter.toLowerCase(),
  );
  for (const letter of cased.slice(0, MAX_FOLDED_LETTERS))
    haystack = sql`replace(${haystack}, ${letter}, ${letter.toLowerCase()})`;
  const words = JSON.stringify([...new Set(folded.split(/\s+/).filter(Boolean))]);
  return sql`NOT EXISTS (SELECT 1 FROM json_each(${words}) word WHERE instr(${haystack}, word.value) = 0)`;
}

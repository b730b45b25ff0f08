// A task's row repeats its title and description from the details of its entries. The fold sees no text, so SQLite copies it.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { tasks } from "../../schema/tables.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { fitInMemory, parseEntry, readLines } from "../history/lines.ts";
import { indexAt, proseAt } from "../history/sql.ts";
import { asKeptText, INTO_REMOVALS } from "../ledger/mend.ts";
import { among } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { checkLine } from "../proof/check.ts";
import type { JsonObject } from "../proof/json.ts";

/** Those of the entries at `indexes` whose detail is changed or missing, though nothing redacted it. */
export async function findLostDetails(workspace: Workspace, indexes: number[]): Promise<number[]> {
  const lost: number[] = [];
  for (const unread = [...indexes]; unread.length > 0; ) {
    const page = unread.splice(0, (await fitInMemory(workspace, unread)).indexes.length);
    for (const { index, entry, detail, redacted_by } of await readLines(workspace, page)) {
      const findings = await checkLine({ entry: parseEntry(entry) as JsonObject, content: null, detail });
      if (findings.detail && redacted_by === null) lost.push(index);
    }
  }
  return lost;
}

/** The entry that the row `tasks` has `field` from. */
function sourceOf(field: string): SQL {
  return indexAt(sql`tasks.id`, sql.raw(`tasks.${field}_seq`));
}

/** Lists what the rows still have of the `lost` details, since that may be the last copy. */
export function listLostProse(ids: string[], lost: number[]): SQL[] {
  return ["title", "description"].map((field) => {
    const [source, text] = [sourceOf(field), sql.raw(field)];
    return sql`${INTO_REMOVALS} SELECT 'text', ${source}, ${`${field} of task `} || id, ${asKeptText(text)}, NULL
      FROM ${tasks} WHERE ${among(sql`id`, ids)} AND ${among(source, lost)} AND ${text} <> ${REDACTED}`;
  });
}

/** A `lost` detail may be a forgery, so it reads as erased. */
export function copyProse(ids: string[], lost: number[]): SQL {
  const prose = (field: string): SQL => {
    const text = proseAt(sql`tasks.id`, sql.raw(`tasks.${field}_seq`), field, REDACTED);
    return sql`iif(${among(sourceOf(field), lost)}, ${REDACTED}, ${text})`;
  };
  return sql`UPDATE ${tasks} SET title = coalesce(${prose("title")}, ${REDACTED}), description = ${prose("description")}
    WHERE ${among(sql`id`, ids)}`;
}

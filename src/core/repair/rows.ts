// Deletes the rows that no entry made, and folds again those that differ from their entries.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { REPAIR_BATCH_LINES } from "../../schema/repair.ts";
import { replaceRows } from "../audit/restore/rows.ts";
import { rangeOfPage } from "../audit/verify/check.ts";
import { checkRows, compareCreatedRows, findStrayRows, selectStraysIn } from "../audit/verify/rows.ts";
import { parseEntry, readEntriesFrom } from "../history/lines.ts";
import type { IndexRange } from "../history/storage.ts";
import { asKeptText, INTO_REMOVALS } from "../ledger/mend.ts";
import type { RowSubject } from "../ledger/rows.ts";
import { ROWS } from "../ledger/rows.ts";
import { isChange, isKnownKind } from "../model/registry.ts";
import type { States } from "../model/subjects.ts";
import { copyProse, findLostDetails, listLostProse } from "./prose.ts";
import type { Advance, Step } from "./step.ts";
import { commitStep } from "./step.ts";

function removeRows(subject: RowSubject, range: IndexRange): SQL[] {
  const { table, key } = ROWS[subject];
  const isStray = sql`log_index IN (SELECT "index" FROM (${selectStraysIn(subject, range)}))`;
  return [
    sql`${INTO_REMOVALS} SELECT 'row', log_index, ${subject} || ' ' || ${asKeptText(sql`${key}`)}, NULL, NULL FROM ${table} WHERE ${isStray}`,
    sql`DELETE FROM ${table} WHERE ${isStray}`,
  ];
}

async function refold({ workspace, place }: Step, subject: RowSubject, keys: string[]): Promise<SQL[]> {
  const states = new Map<string, States[RowSubject]>();
  const proseSources: number[] = [];
  await checkRows(workspace, subject, keys, {
    withStrays: false,
    observe(key, { task_seq }, index, after) {
      if (!after) return;
      states.set(key, after);
      if ("title_seq" in after && (after.title_seq === task_seq || after.description_seq === task_seq))
        proseSources.push(index);
    },
  });
  const rows = replaceRows(subject, [...states.values()]);
  if (subject !== "task") return rows;
  const lost = place.lostTexts ? await findLostDetails(workspace, proseSources) : [];
  return [...listLostProse(keys, lost), ...rows, copyProse(keys, lost)];
}

export async function mendRows(step: Step): Promise<Advance> {
  const { workspace, log, place } = step;
  const stored = await readEntriesFrom(workspace, place.index, REPAIR_BATCH_LINES);
  const next = place.index + REPAIR_BATCH_LINES < log.size ? place.index + REPAIR_BATCH_LINES : undefined;

  const range = rangeOfPage(place.index, next);
  const withStrays = new Set((await findStrayRows(workspace, range)).map(({ subject }) => subject));
  if (withStrays.size > 0) {
    await commitStep(step, { rows: [...withStrays].flatMap((subject) => removeRows(subject, range)) });
    return { next: place.index };
  }

  const changes = stored
    .map(({ index, entry }) => ({ index, entry: parseEntry(entry) }))
    .filter(({ entry }) => isKnownKind(entry.kind) && isChange(entry));
  const rows: SQL[] = [];
  let count = 0;
  for (const [subject, own] of Map.groupBy(await compareCreatedRows(workspace, changes), (each) => each.subject)) {
    const keys = [...new Set(own.map(({ key }) => key))];
    rows.push(...(await refold(step, subject, keys)));
    count += keys.length;
  }
  if (count > 0) await commitStep(step, { rows, counts: { rows: count } });
  return { next };
}

// Compares the rows that a page shows with their entries.

import { sql } from "drizzle-orm";
import type { Problem } from "../../../schema/log.ts";
import type { RowSubject } from "../../ledger/rows.ts";
import { ROWS } from "../../ledger/rows.ts";
import { among } from "../../platform/database.ts";
import { readTogether } from "../../platform/reading.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { rowComparison, strayRows } from "../verify/rows.ts";
import type { ShownEntry } from "./entries.ts";
import { readShown } from "./entries.ts";
import type { Reader } from "./reader.ts";

export interface CheckedRow<Ground = ShownEntry> {
  /** Empty for a sound row. */
  problems: Problem[];
  /** The subject's latest entry of each kind, or all of a session's, in ledger order. */
  inForce: Ground[];
}

/** Has an item for each of `keys`, with the indexes of the entries in force. */
export async function readCheckedRows(
  workspace: Workspace,
  subject: RowSubject,
  keys: string[],
): Promise<Map<string, CheckedRow<number>>> {
  if (keys.length === 0) return new Map();
  const [{ findings, inForce }, strays] = await readTogether(
    workspace,
    rowComparison(workspace, subject, keys),
    strayRows(among(sql`r.${sql.identifier(ROWS[subject].key.name)}`, keys), [subject]),
  );
  const sorted = [...findings, ...strays].sort((left, right) => left.problem.index - right.problem.index);
  const found = Map.groupBy(sorted, ({ key }) => key);
  return new Map(
    keys.map((key) => [
      key,
      { problems: (found.get(key) ?? []).map(({ problem }) => problem), inForce: inForce.get(key) ?? [] },
    ]),
  );
}

/** Also checks the entries in force against the log, in case they were edited with the row. */
export async function readSignedRows(
  reader: Reader,
  subject: Exclude<RowSubject, "task">,
  keys: string[],
): Promise<Map<string, CheckedRow>> {
  const rows = [...(await readCheckedRows(reader.workspace, subject, keys))];
  const shown = await readShown(
    reader,
    rows.flatMap(([, { inForce }]) => inForce),
  );
  return new Map(
    rows.map(([key, row]) => {
      const inForce = shown.filter(({ index }) => row.inForce.includes(index));
      return [key, { problems: [...row.problems, ...inForce.flatMap(({ problems }) => problems)], inForce }];
    }),
  );
}

/** A sound row has no item. */
export async function readSignedRowProblems(
  reader: Reader,
  subject: "project" | "token",
  keys: string[],
): Promise<Map<string, Problem[]>> {
  const rows = [...(await readSignedRows(reader, subject, keys))];
  return new Map(rows.flatMap(([key, { problems }]) => (problems.length > 0 ? [[key, problems]] : [])));
}

// Compares the rows that a page shows with their entries.

import type { Problem } from "../../schema/log.ts";
import type { RowFinding } from "../audit/verify/rows.ts";
import { checkRows } from "../audit/verify/rows.ts";
import type { RowSubject } from "../ledger/rows.ts";
import type { ShownEntry } from "./entries.ts";
import { readShown } from "./entries.ts";
import type { PageCheck } from "./page-check.ts";

export interface CheckedRow {
  /** Empty for a sound row. */
  problems: Problem[];
  /** The subject's latest entry of each kind, or all of a session's, in ledger order. */
  inForce: ShownEntry[];
}

export function problemsOfRow(findings: RowFinding[], key: string): Problem[] {
  const own = findings.filter((finding) => finding.key === key);
  return own.map(({ key: _key, ...problem }) => problem).sort((left, right) => left.index - right.index);
}

/** Has an item for each of `keys`. The entries in force are checked against the log, in case they were edited with the row. */
export async function readSignedRows(
  page: PageCheck,
  subject: Exclude<RowSubject, "task">,
  keys: string[],
): Promise<Map<string, CheckedRow>> {
  const latest = new Map(keys.map((key) => [key, new Map<string | number, number>()]));
  const findings = await checkRows(page.workspace, subject, keys, {
    observe: (key, { kind }, index) => latest.get(key)?.set(subject === "session" ? index : kind, index),
  });
  const shown = await readShown(
    page,
    [...latest.values()].flatMap((indexes) => [...indexes.values()]),
  );
  return new Map(
    [...latest].map(([key, indexes]) => {
      const inForce = shown.filter(({ index }) => [...indexes.values()].includes(index));
      return [
        key,
        { problems: [...problemsOfRow(findings, key), ...inForce.flatMap(({ problems }) => problems)], inForce },
      ];
    }),
  );
}

/** A sound row has no item. */
export async function readSignedRowProblems(
  page: PageCheck,
  subject: "project" | "token",
  keys: string[],
): Promise<Map<string, Problem[]>> {
  const rows = [...(await readSignedRows(page, subject, keys))];
  return new Map(rows.flatMap(([key, { problems }]) => (problems.length > 0 ? [[key, problems]] : [])));
}

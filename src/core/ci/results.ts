// CI results live only in the ledger, under their commit. Where there are many, a shortlist says which to read.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";

import type { Check, CiVerdict } from "../../schema/tasks.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { detailField } from "../ledger/read.ts";
import type { CiResult, PlacedResult } from "../model/kinds/ci.ts";
import type { EntryOf } from "../model/registry.ts";
import type { LeftOut } from "../model/shortlist.ts";
import { NOTHING_LEFT_OUT } from "../model/shortlist.ts";
import { judgeResults } from "../model/verdict.ts";
import { among, select, selectAll } from "../platform/database.ts";
import { runChore } from "../platform/faults.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { ResultWithText, ShortlistRow } from "./shortlists.ts";
import { openShortlist, saveShortlist } from "./shortlists.ts";

/** A commit gets a new shortlist once this many results have come after its last. */
export const RESULTS_PER_SHORTLIST = 16;

const SAVES_PER_READ = 5;

export interface CiReport extends CiResult {
  url: string | null;
}

/** A stored result, with the address of its run. */
export type StoredResult = ResultWithText & { url: string | null };

export type ResultRow = { index: number; entry: string; url: string | null };

/** A guard for a plan that was judged on `results`. */
export function ciChangedSince(commit: string, results: readonly PlacedResult[]): SQL {
  const lastIndex = results.at(-1)?.index ?? -1;
  return sql`EXISTS (SELECT 1 FROM ledger WHERE subject = ${commit} AND kind = 'ci' AND idx > ${lastIndex})`;
}

const RESULT_COLUMNS = sql`idx AS "index", entry, ${detailField(sql`detail`, "url")} AS url`;

/** The indexes of the results that came after the commit's shortlist, or of all if it has none. */
export function selectUnlisted(commit: SQL | string): SQL {
  return sql`SELECT idx FROM ledger WHERE subject = ${commit} AND kind = 'ci'
    AND idx > coalesce((SELECT last_index FROM ci_shortlists WHERE "commit" = ${commit}), -1)`;
}

/** What `toResults` needs. The two must be read on one snapshot. */
export function selectResults(commits: string[]): [SQL, SQL] {
  return [
    sql`SELECT ${RESULT_COLUMNS} FROM json_each(${JSON.stringify([...new Set(commits)])}) wanted CROSS JOIN ledger
      ON idx IN (${selectUnlisted(sql`wanted.value`)} UNION ALL SELECT listed.value FROM ci_shortlists,
        json_each(iif(json_valid(indexes), indexes, '[]')) listed WHERE "commit" = wanted.value)
      WHERE +subject = wanted.value AND +kind = 'ci' ORDER BY +idx`,
    sql`SELECT * FROM ci_shortlists WHERE ${among(sql`"commit"`, commits)}`,
  ];
}

function byCommit(rows: ResultRow[]): Map<string, StoredResult[]> {
  const results = rows.map(({ index, entry: text, url }): StoredResult => {
    const entry = JSON.parse(text) as EntryOf<"ci">;
    return { ...entry, index, text, url: url ?? (entry.detail_hash === undefined ? null : REDACTED) };
  });
  return Map.groupBy(results, ({ commit }) => commit);
}

/** The unary plus keeps SQLite on the index of subjects. */
export async function readEveryResult(workspace: Workspace, commits: string[]): Promise<Map<string, StoredResult[]>> {
  const query = sql`SELECT ${RESULT_COLUMNS} FROM ledger
    WHERE ${among(sql`subject`, commits)} AND kind = 'ci' AND +idx >= 0 ORDER BY +idx`;
  return byCommit(commits.length === 0 ? [] : await select<ResultRow>(workspace, query));
}

/** For each commit, results in ledger order that give its verdict. The latest is always among them. */
export async function toResults(
  workspace: Workspace,
  rows: ResultRow[],
  shortlists: ShortlistRow[],
): Promise<Map<string, StoredResult[]>> {
  const results = byCommit(rows);
  const opened = new Map<string, { leftOut: LeftOut; lastIndex: number }>();
  const undone: string[] = [];
  for (const stored of shortlists) {
    const leftOut = await openShortlist(workspace, stored, results.get(stored.commit) ?? []);
    if (leftOut) opened.set(stored.commit, { leftOut, lastIndex: stored.last_index });
    else undone.push(stored.commit);
  }
  // What an undone shortlist led to is never used, not even if the commit has left the caller's scope since.
  for (const commit of undone) results.delete(commit);
  for (const [commit, every] of await readEveryResult(workspace, undone)) results.set(commit, every);

  const due = [...results].filter(([commit, own]) => {
    const unlisted = own.filter(({ index }) => index > (opened.get(commit)?.lastIndex ?? -1));
    return undone.includes(commit) || unlisted.length >= RESULTS_PER_SHORTLIST;
  });
  for (const [commit, own] of due.slice(0, SAVES_PER_READ)) {
    await runChore("save_ci_shortlist", () =>
      saveShortlist(workspace.unscoped(), own, opened.get(commit)?.leftOut ?? NOTHING_LEFT_OUT),
    );
  }
  return results;
}

export async function readResults(workspace: Workspace, commits: string[]): Promise<Map<string, StoredResult[]>> {
  if (commits.length === 0) return new Map();
  return toResults(workspace, ...(await selectAll<[ResultRow, ShortlistRow]>(workspace, selectResults(commits))));
}

export function presentVerdict(results: readonly StoredResult[], requiredChecks: string[]): CiVerdict {
  const { status, counted, missing_checks } = judgeResults(results, requiredChecks);
  const checks = counted.map((result): Check => {
    const { source, repository, event, workflow, name, run_id, attempt, status, conclusion, url, index } = result;
    const check = { source, repository, event, workflow, name, run_id, attempt, status, conclusion, url };
    return { ...check, trigger: result.trigger ?? null, ref: result.ref ?? null, log_index: index };
  });
  return { status, checks, missing_checks };
}

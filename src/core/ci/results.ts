// CI results live only in the ledger, under their commit.

import type { SQL } from "drizzle-orm";
import type { Check, CiVerdict } from "../../schema/tasks.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { type ResultLine, readResultLines } from "../history/changes.ts";
import { parseDetail } from "../history/lines.ts";
import { hasEntry } from "../history/sql.ts";
import type { CiResult, PlacedResult } from "../model/ci/result.ts";
import { judgeResults } from "../model/ci/verdict.ts";
import type { EntryOf } from "../model/registry.ts";
import type { Workspace } from "../platform/workspace.ts";

export interface CiReport extends CiResult {
  url: string | null;
}

/** A stored result, with the address of its run. */
export type StoredResult = PlacedResult & CiReport;

/** A guard for a plan that was judged on `results`. */
export function ciChangedSince(commit: string, results: readonly PlacedResult[]): SQL {
  return hasEntry("ci", { subject: commit, after: results.at(-1)?.index });
}

function toResult({ index, entry: text, detail }: ResultLine): StoredResult {
  const entry = JSON.parse(text) as EntryOf<"ci">;
  const url = parseDetail(detail)?.url as string | undefined;
  return { ...entry, index, url: url ?? (entry.detail_hash === undefined ? null : REDACTED) };
}

export function resultsByCommit(lines: ResultLine[]): Map<string, StoredResult[]> {
  return Map.groupBy(lines.map(toResult), ({ commit }) => commit);
}

/** Each commit's results, in ledger order. */
export async function readResults(workspace: Workspace, commits: string[]): Promise<Map<string, StoredResult[]>> {
  return resultsByCommit(await readResultLines(workspace, commits));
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

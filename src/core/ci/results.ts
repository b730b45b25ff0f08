// CI results live only in the ledger, under their commit. There is no row beside them that could be edited.
import { type SQL, sql } from "drizzle-orm";
import type { CiResult, EntryOf } from "../../schema/entries.ts";
import type { Check, CiVerdict } from "../../schema/tasks.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { among, select } from "../database.ts";
import type { Env } from "../env.ts";
import { draftEntry } from "../ledger/commit.ts";
import { detailField } from "../ledger/read.ts";
import { internalReceipt } from "../ledger/receipts.ts";
import { writeOnce } from "../ledger/write-once.ts";
import { canonicalJson, sha256Hex } from "../proof/hash.ts";
import { requiredChecks } from "../settings.ts";

export interface CiReport extends CiResult {
  url: string | null;
}

export interface CommitCi {
  verdict: CiVerdict;
  /** The newest result that the verdict took into account. */
  lastIndex: number;
}

/** Stores a result unless it is stored already. Its identity is what it says, not the delivery that brought it. */
export async function storeResult(env: Env, { url, ...result }: CiReport): Promise<{ stored: boolean }> {
  const result_id = await sha256Hex(canonicalJson(result));
  const known = sql`SELECT 1 FROM ledger WHERE subject = ${result.commit} AND kind = 'ci' AND entry ->> 'result_id' = ${result_id}`;
  const { index } = await writeOnce({ env, receipt: internalReceipt() }, async (at) => {
    if ((await select(env, known)).length > 0) return undefined;
    return {
      draft: await draftEntry(`ci:${result.source}`, at, { kind: "ci", result_id, ...result }, url ? { url } : {}),
      staleIf: [sql`EXISTS (${known})`],
    };
  });
  return { stored: index !== null };
}

export function ciChangedSince(commit: string, lastIndex: number): SQL {
  return sql`EXISTS (SELECT 1 FROM ledger WHERE subject = ${commit} AND kind = 'ci' AND idx > ${lastIndex})`;
}

/** Each check's latest result. Arrival decides only between results that count the same. */
function selectLatest(commits: string[]): SQL {
  return sql`SELECT idx, entry, ${detailField(sql`detail`, "url")} AS url, last_index FROM (
    SELECT idx, entry, detail, max(idx) OVER (PARTITION BY subject) AS last_index, row_number() OVER (
      PARTITION BY subject, entry ->> 'source', entry ->> 'repository', entry ->> 'event', entry ->> 'workflow', entry ->> 'name'
      ORDER BY entry ->> 'run_id' DESC, entry ->> 'attempt' DESC, entry ->> 'status' = 'pending',
        entry ->> 'provider_time' DESC, entry ->> 'status' = 'failure' DESC, entry ->> 'status' = 'success', idx DESC
    ) AS position FROM ledger WHERE ${among(sql`subject`, commits)} AND kind = 'ci' AND +idx >= 0
  ) WHERE position = 1 ORDER BY entry ->> 'name', idx`;
}

/** A child pipeline stops counting once a newer run has replaced its parent, since nothing would ever rerun it. */
function withoutOrphans<Result extends { entry: EntryOf<"ci"> }>(latest: Result[]): Result[] {
  const isOrphan = ({ source, repository, run_id, parent_run_id }: EntryOf<"ci">): boolean => {
    if (parent_run_id === undefined) return false;
    const kin = latest
      .map(({ entry }) => entry)
      .filter((other) => other.source === source && other.repository === repository);
    const parent = kin.find((other) => other.run_id === parent_run_id && other.run_id < run_id);
    return parent ? isOrphan(parent) : kin.some((other) => other.workflow === null && other.run_id > run_id);
  };
  return latest.filter(({ entry }) => !isOrphan(entry));
}

function judgeChecks(checks: Check[], required: string[]): CiVerdict {
  const passed = checks.filter(({ status }) => status === "success").map(({ name }) => name);
  const missing_checks = required.filter((name) => !passed.includes(name));
  const any = (wanted: string): boolean => checks.some(({ status }) => status === wanted);
  const isWaiting = any("pending") || passed.length === 0 || missing_checks.length > 0;
  return { status: any("failure") ? "failure" : isWaiting ? "pending" : "success", checks, missing_checks };
}

/** Reads the results of all `commits` at once, and returns a look-up. */
export async function readCi(env: Env, commits: string[]): Promise<(commit: string) => CommitCi> {
  type Row = { idx: number; entry: string; url: string | null; last_index: number };
  const rows = commits.length === 0 ? [] : await select<Row>(env, selectLatest(commits));
  const results = rows.map((row) => ({ ...row, entry: JSON.parse(row.entry) as EntryOf<"ci"> }));
  const byCommit = Map.groupBy(results, ({ entry }) => entry.commit);
  return (commit) => {
    const latest = byCommit.get(commit) ?? [];
    const checks = withoutOrphans(latest).map(({ idx, entry, url }): Check => {
      const { source, repository, event, workflow, name, run_id, attempt, status, conclusion } = entry;
      const link = url ?? (entry.detail_hash === undefined ? null : REDACTED);
      return {
        source,
        repository,
        event,
        workflow,
        name,
        run_id,
        attempt,
        status,
        conclusion,
        url: link,
        log_index: idx,
      };
    });
    return { verdict: judgeChecks(checks, requiredChecks(env)), lastIndex: latest[0]?.last_index ?? -1 };
  };
}

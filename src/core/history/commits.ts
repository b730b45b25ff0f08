// Reads history by commit: what was reported of one, and which tasks are linked to it.

import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import type { CommitTasks } from "../../schema/pulls.ts";
import { IS_MERGE, IS_PULL, MERGE_COMMIT, PULL_HEAD } from "../../schema/tables.ts";
import { ADMIN_ACTOR } from "../model/roles.ts";
import { among, select, selectAll, selectOne } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { type ResultLine, selectResultLines } from "./changes.ts";
import { IS_TASK_CHANGE } from "./sql.ts";

/** The inbox looks this far back, which bounds what it reads. */
const RECENT_MERGES = 200;
const MAX_NAMING_TASKS = 10;
const MAX_LINKS = 500;

/** The names of the pull requests that ever had a head for which `isWanted` holds. */
export function selectPullNames(isWanted: (head: SQL) => SQL): SQL {
  return sql`SELECT DISTINCT subject FROM ledger WHERE ${IS_PULL} AND ${isWanted(sql`(${PULL_HEAD})`)}`;
}

export async function findPullNames(workspace: Workspace, commits: string[]): Promise<string[]> {
  if (commits.length === 0) return [];
  const names = selectPullNames((head) => among(head, commits));
  return (await select<{ subject: string }>(workspace, names)).map(({ subject }) => subject);
}

/** The unary pluses keep SQLite on the index of subjects. */
function selectEvents(names: SQLWrapper): SQL {
  return sql`SELECT idx AS "index", entry, detail FROM ledger
    WHERE subject IN (${names}) AND +kind = 'pull_request' AND +idx >= 0 ORDER BY +idx`;
}

const selectPullLines = (commits: string[]): SQL => selectEvents(selectPullNames((head) => among(head, commits)));

/** Every event of each pull request that ever had one of `commits` as its head, in ledger order. */
export async function readPullLines(workspace: Workspace, commits: string[]): Promise<ResultLine[]> {
  return commits.length === 0 ? [] : select(workspace, selectPullLines(commits));
}

export function readLinesOfPull(workspace: Workspace, name: string): Promise<ResultLine[]> {
  return select(workspace, selectEvents(sql`${name}`));
}

/** Every event of each pull request that has one from the index `from` and below `to`. */
export function readChangedPullLines(workspace: Workspace, from: number, to: number): Promise<ResultLine[]> {
  const names = sql`SELECT subject FROM ledger WHERE idx >= ${from} AND idx < ${to} AND +kind = 'pull_request'`;
  return select(workspace, selectEvents(names));
}

/** Every event of each open pull request whose name is one of `prefixes` and a number. */
export function readOpenPullLines(workspace: Workspace, prefixes: string[]): Promise<ResultLine[]> {
  const lastTime = (state: string): SQL => sql`max(iif(entry ->> 'state' = ${state}, entry ->> 'provider_time', ''))`;
  // ":" sorts after every digit.
  const names = sql`SELECT subject FROM json_each(${JSON.stringify(prefixes)}) prefix
    CROSS JOIN ledger ON subject > prefix.value AND subject < prefix.value || ':' WHERE +kind = 'pull_request'
    GROUP BY subject HAVING ${lastTime("merged")} = '' AND ${lastTime("open")} >= ${lastTime("closed")}`;
  return select(workspace, selectEvents(names));
}

/** Each commit that was ever named by a task that has an entry from the index `from` and below `to`. */
export async function findCommitsOfChangedTasks(workspace: Workspace, from: number, to: number): Promise<string[]> {
  const query = sql`SELECT DISTINCT task_commit FROM (SELECT DISTINCT +task_id AS id FROM ledger WHERE idx >= ${from} AND idx < ${to}) changed
    CROSS JOIN ledger INDEXED BY ledger_commits_of_task ON task_id = changed.id WHERE task_commit IS NOT NULL`;
  return (await select<{ task_commit: string }>(workspace, query)).map(({ task_commit }) => task_commit);
}

export function hasPullEvent(name: string, eventId: string): SQL {
  return sql`EXISTS (SELECT 1 FROM ledger WHERE subject = ${name} AND entry ->> 'event_id' = ${eventId})`;
}

export type CommitRows = [results: ResultLine, pulls: ResultLine, naming: { id: string; commit: string }];
export type CommitLines = [results: ResultLine[], pulls: ResultLine[], naming: CommitRows[2][]];

/** All that a task shows of its commit, for a batch: CI results, pull requests, and the first tasks that name it. */
export function selectCommitLines(commits: string[]): [SQL, SQL, SQL] {
  return [
    selectResultLines(commits),
    selectPullLines(commits),
    sql`SELECT tasks.id, "commit" FROM json_each(${JSON.stringify([...new Set(commits)])}) wanted CROSS JOIN tasks ON log_index IN (
      SELECT log_index FROM tasks WHERE "commit" = wanted.value AND deleted_at IS NULL ORDER BY log_index LIMIT ${MAX_NAMING_TASKS})`,
  ];
}

export async function readCommitLines(workspace: Workspace, commits: string[]): Promise<CommitLines> {
  return commits.length === 0 ? [[], [], []] : selectAll<CommitRows>(workspace, selectCommitLines(commits));
}

/** The index of the last entry at which an agent was, or will be, told how the task stands. */
export async function findLastBriefing(workspace: Workspace, id: string): Promise<number> {
  const { index } = await selectOne<{ index: number }>(
    workspace,
    sql`SELECT coalesce((SELECT idx FROM ledger WHERE task_id = ${id} AND ${IS_TASK_CHANGE} AND entry ->> 'renewed' IS NULL
      AND kind IN ('task.created', 'task.claimed', 'task.woken') ORDER BY idx DESC LIMIT 1), -1) AS "index"`,
  );
  return index;
}

export type CommitLink = CommitTasks["tasks"][number] & { commit: string };

/** The links between tasks and the commits that begin with `prefix`, the closest kind first. A task can have several. */
export async function findCommitLinks(workspace: Workspace, prefix: string): Promise<CommitLink[]> {
  // "g" sorts after every hex digit.
  const matches = (hash: SQL): SQL => sql`${hash} >= ${prefix} AND ${hash} < ${`${prefix}g`}`;
  const lists = await selectAll<[CommitLink, CommitLink, CommitLink]>(workspace, [
    sql`SELECT DISTINCT task_id AS id, 'task' AS via, task_commit AS "commit" FROM ledger
      WHERE ${matches(sql`task_commit`)} LIMIT ${MAX_LINKS}`,
    sql`SELECT DISTINCT task_id AS id, 'transcript' AS via, hash AS "commit" FROM made_commits CROSS JOIN ledger ON idx = log_index
      WHERE ${matches(sql`hash`)} LIMIT ${MAX_LINKS}`,
    sql`SELECT DISTINCT naming.task_id AS id, 'merge' AS via, "commit"
      FROM (SELECT subject, ${MERGE_COMMIT} AS "commit" FROM ledger WHERE ${IS_MERGE} AND ${matches(sql`(${MERGE_COMMIT})`)}) landed
      CROSS JOIN ledger event ON event.subject = landed.subject
      CROSS JOIN ledger naming ON naming.task_commit = event.entry ->> 'head' LIMIT ${MAX_LINKS}`,
  ]);
  return lists.flat();
}

/**
 * The tasks whose pull request was lately merged at another head than their commit, unless that commit landed by another
 * or a lead has commented since. Only the first report of a merge counts, since a later label or edit repeats it.
 */
export const SELECT_MERGED_ELSEWHERE = sql`SELECT named.id
  FROM (SELECT idx, subject, ${PULL_HEAD} AS head FROM main.ledger WHERE ${IS_MERGE} ORDER BY idx DESC LIMIT ${RECENT_MERGES}) landed
  CROSS JOIN main.ledger event ON event.subject = landed.subject AND event.entry ->> 'head' <> landed.head
  CROSS JOIN tasks named ON named."commit" = event.entry ->> 'head'
  WHERE NOT EXISTS (SELECT 1 FROM main.ledger WHERE subject = landed.subject AND +idx < landed.idx AND +(entry ->> 'state') = 'merged')
    AND NOT EXISTS (SELECT 1 FROM main.ledger WHERE ${IS_PULL} AND ${PULL_HEAD} = +named."commit" AND entry ->> '$.merge.into_default')
    AND NOT EXISTS (SELECT 1 FROM main.ledger WHERE task_id = named.id AND ${IS_TASK_CHANGE} AND idx > landed.idx
      AND kind IN ('task.commented', 'task.reworked', 'task.reopened') AND (entry ->> 'actor' = ${ADMIN_ACTOR}
        OR EXISTS (SELECT 1 FROM main.tokens WHERE name = entry ->> 'actor' AND role IN ('lead', 'admin'))))`;

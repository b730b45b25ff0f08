// Reads history by subject: the entries that are folded into the state of a task, a session, a token or a project.

import { type SQL, sql } from "drizzle-orm";
import type { Entry, KindName } from "../model/registry.ts";
import { fold, kindsOf } from "../model/registry.ts";
import type { States, Subject } from "../model/subjects.ts";
import { among, select } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Keyed } from "./keyset.ts";
import { pageByKey } from "./keyset.ts";
import type { StoredEntry, StoredLine } from "./lines.ts";
import { ENTRY_COLUMNS } from "./lines.ts";
import { IS_TASK_CHANGE } from "./sql.ts";

const PAGE_CHANGES = 5000;

/** `key` names the subject that it is about. */
export type StoredChange = StoredEntry & Keyed;

/** Subject by subject, each in ledger order, and only entries below the index `before`. */
export async function* readChanges(
  workspace: Workspace,
  subject: Subject,
  keys: string[],
  before = Number.MAX_SAFE_INTEGER,
): AsyncGenerator<StoredChange> {
  const [key, ofKind] =
    subject === "task" ? [sql`task_id`, IS_TASK_CHANGE] : [sql`subject`, among(sql`kind`, kindsOf(subject))];
  const rows = sql`SELECT ${ENTRY_COLUMNS}, ${key} AS key FROM ledger WHERE ${ofKind} AND idx < ${before}`;
  for (
    let page: StoredChange[] = [], isFull = keys.length > 0 && before > 0;
    isFull;
    isFull = page.length === PAGE_CHANGES
  ) {
    page = await select<StoredChange>(
      workspace,
      pageByKey({ rows, key, idx: sql`idx`, keys }, page.at(-1), PAGE_CHANGES),
    );
    yield* page;
  }
}

/** A subject as its entries alone have it, without their text. Its row may have been edited, or have outlived an entry. */
export async function foldChanges<Name extends Subject>(
  workspace: Workspace,
  subject: Name,
  key: string,
): Promise<States[Name] | undefined> {
  let state: States[Name] | undefined;
  for await (const { index, entry } of readChanges(workspace.unscoped(), subject, [key]))
    state = fold(state, JSON.parse(entry) as Entry, { index });
  return state;
}

/** The entries of these kinds, from the index `from` and below `to`. */
export function readKindsBetween(
  workspace: Workspace,
  from: number,
  to: number,
  kinds: KindName[],
): Promise<StoredEntry[]> {
  return select(
    workspace,
    sql`SELECT ${ENTRY_COLUMNS} FROM ledger WHERE idx >= ${from} AND idx < ${to} AND ${among(sql`+kind`, kinds)} ORDER BY idx`,
  );
}

/** Every task that was ever put under one of these, by an entry below the index `before`. */
export async function findPastSubtasks(workspace: Workspace, parentIds: string[], before: number): Promise<string[]> {
  if (parentIds.length === 0) return [];
  const query = sql`SELECT DISTINCT task_id FROM ledger WHERE ${among(sql`parent_id`, parentIds)} AND +idx < ${before}`;
  return (await select<{ task_id: string }>(workspace, query)).map(({ task_id }) => task_id);
}

export type ResultLine = Pick<StoredLine, "index" | "entry" | "detail">;

/** Every CI result on these commits, in ledger order. The unary plus keeps SQLite on the index of subjects. */
export function selectResultLines(commits: string[]): SQL {
  return sql`SELECT idx AS "index", entry, detail FROM ledger WHERE ${among(sql`subject`, commits)} AND kind = 'ci' AND +idx >= 0 ORDER BY +idx`;
}

export async function readResultLines(workspace: Workspace, commits: string[]): Promise<ResultLine[]> {
  return commits.length === 0 ? [] : select(workspace, selectResultLines(commits));
}

/** The entries of the tokens whose rows `isWanted` holds for, in ledger order, each with its row's `revoked_at`. */
export function readTokenEntries(
  workspace: Workspace,
  isWanted: SQL,
): Promise<(StoredChange & { revoked_at: string | null })[]> {
  // A row's name may have been edited, so the name is taken from the entry that made it.
  return select(
    workspace,
    sql`SELECT ${ENTRY_COLUMNS}, subject AS key, tokens.revoked_at FROM tokens CROSS JOIN ledger
      ON subject = (SELECT made.subject FROM ledger made WHERE made.idx = tokens.log_index) AND ${among(sql`+kind`, kindsOf("token"))}
      WHERE ${isWanted} ORDER BY +idx`,
  );
}

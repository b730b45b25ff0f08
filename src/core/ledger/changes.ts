// Reads the entries that are folded into the states of some subjects. For a task that is all but its thoughts.
import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { kindsOf } from "../model/registry.ts";
import type { Subject } from "../model/subjects.ts";
import { among, select } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { pageByKey } from "./keyset.ts";

const PAGE_CHANGES = 5000;

export interface StoredChange {
  idx: number;
  /** The subject that it is about. */
  key: string;
  entry: string;
}

/** The page after `last`, of the entries below the index `before`. */
export function selectChanges(
  subject: Subject,
  keys: string[],
  before = Number.MAX_SAFE_INTEGER,
  last?: StoredChange,
): SQL {
  const [key, ofKind] =
    subject === "task" ? [sql`task_id`, sql`kind <> 'thought'`] : [sql`subject`, among(sql`kind`, kindsOf(subject))];
  const rows = sql`SELECT idx, ${key} AS key, entry FROM ledger WHERE ${ofKind} AND idx < ${before}`;
  return pageByKey({ rows, key, idx: sql`idx`, keys }, last, PAGE_CHANGES);
}

/** All pages: subject by subject, each in ledger order. A caller that has read the first passes it as `firstPage`. */
export async function* readChanges(
  workspace: Workspace,
  subject: Subject,
  keys: string[],
  before: number,
  firstPage?: StoredChange[],
): AsyncGenerator<StoredChange> {
  let page = firstPage ?? (await select<StoredChange>(workspace, selectChanges(subject, keys, before)));
  yield* page;
  while (page.length === PAGE_CHANGES) {
    page = await select<StoredChange>(workspace, selectChanges(subject, keys, before, page.at(-1)));
    yield* page;
  }
}

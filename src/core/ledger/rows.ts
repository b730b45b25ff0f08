// Rows are a cache of the fold. Nothing but a folded entry changes one.

import type { SQLWrapper } from "drizzle-orm";
import { eq, getTableColumns } from "drizzle-orm";
import { projects, sessions, tasks, tokens } from "../../schema/tables.ts";
import { LAST_INDEX } from "../history/sql.ts";
import type { States, Subject } from "../model/subjects.ts";
import type { Workspace } from "../platform/workspace.ts";

/** What a writer's fold gets for the index, since only the commit knows it. It is stored as LAST_INDEX. */
export const UNPLACED = Number.MAX_SAFE_INTEGER;

const {
  priority_rank: _old,
  claim_rank: _rank,
  readiness: _readiness,
  recheck_at: _recheck,
  ...taskColumns
} = getTableColumns(tasks);
export const TASK_COLUMNS = taskColumns;

/** Where each subject's state is kept. CI results and pull requests are read straight from the ledger. */
export const ROWS = {
  task: { table: tasks, key: tasks.id, columns: TASK_COLUMNS },
  session: { table: sessions, key: sessions.id, columns: getTableColumns(sessions) },
  token: { table: tokens, key: tokens.name, columns: getTableColumns(tokens) },
  project: { table: projects, key: projects.id, columns: getTableColumns(projects) },
  commit: undefined,
  pull: undefined,
  ledger: undefined,
} satisfies Record<Subject, object | undefined>;

export type RowSubject = { [Name in Subject]: (typeof ROWS)[Name] extends object ? Name : never }[Subject];

/** Finds deleted tasks too. */
export function findRow<Name extends RowSubject>(
  workspace: Workspace,
  subject: Name,
  id: string,
): Promise<States[Name] | undefined> {
  const { table, key, columns } = ROWS[subject as RowSubject];
  return workspace.db.select(columns).from(table).where(eq(key, id)).get() as Promise<States[Name] | undefined>;
}

/** The statement that takes a subject's row from `before` to `after`, if it has a row. */
export function saveRow(
  { db }: Workspace,
  subject: Subject,
  before: object | undefined,
  after: object | undefined,
): SQLWrapper[] {
  const home = ROWS[subject];
  if (!home || !after) return [];
  // Only what changed, since SQLite rewrites every index on a column that an UPDATE names.
  const changed = Object.entries(after).filter(([column, value]) => !before || value !== Reflect.get(before, column));
  if (changed.length === 0) return [];
  const values = Object.fromEntries(
    changed.map(([column, value]) => [column, value === UNPLACED ? LAST_INDEX : value]),
  );
  if (!before) return [db.insert(home.table).values(values as never)];
  return [
    db
      .update(home.table)
      .set(values)
      .where(eq(home.key, Reflect.get(before, home.key.name))),
  ];
}

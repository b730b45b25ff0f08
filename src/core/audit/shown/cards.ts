// Reads tasks for a page. Each row is compared with its entries first, so a damaged one is named and never parsed.

import { sql } from "drizzle-orm";
import type { Problem } from "../../../schema/log.ts";
import { tasks } from "../../../schema/tables.ts";
import type { Task } from "../../../schema/tasks.ts";
import { among, select } from "../../platform/database.ts";
import { FOUND_COLUMNS, viewTasks } from "../../tasks/view.ts";
import { type PlacedApproval, readApprovals } from "./approvals.ts";
import { type Place, readShown } from "./entries.ts";
import type { Reader } from "./reader.ts";
import { readCheckedRows, readSignedRowProblems } from "./rows.ts";

export interface TaskCard {
  id: string;
  /** As stored, so not to be trusted on a damaged card. */
  title: string;
  /** Absent if there are problems. */
  task?: Task;
  approvals: PlacedApproval[];
  problems: Problem[];
}

/** In the order of `ids`. A card has no description unless it is asked for. */
export async function readCards(reader: Reader, ids: string[], { withDescription = false } = {}): Promise<TaskCard[]> {
  if (ids.length === 0) return [];
  const { workspace } = reader;
  const { db } = workspace;
  const [stored, ofTasks] = await Promise.all([
    db
      .select({ id: tasks.id, title: sql<string>`CAST(title AS TEXT)`, project_id: tasks.project_id })
      .from(tasks)
      .where(among(tasks.id, ids)),
    readCheckedRows(workspace, "task", ids),
  ]);
  const projectIds = new Set(stored.flatMap(({ project_id }) => project_id ?? []));
  // A task is judged by its project's policy, so it is no sounder than that.
  const ofProjects = await readSignedRowProblems(reader, "project", [...projectIds]);
  const cards = ids.flatMap((id): TaskCard[] => {
    const row = stored.find((each) => each.id === id);
    const problems = [...(ofTasks.get(id)?.problems ?? []), ...(ofProjects.get(row?.project_id ?? "") ?? [])];
    return row || problems.length > 0 ? [{ id, title: row?.title ?? id, approvals: [], problems }] : [];
  });

  const sound = cards.filter(({ problems }) => problems.length === 0).map(({ id }) => id);
  const description = withDescription ? tasks.description : sql<null>`NULL`.as("description");
  const found = await db
    .select({ ...FOUND_COLUMNS, task: { ...FOUND_COLUMNS.task, description } })
    .from(tasks)
    .where(among(tasks.id, sound));
  const [viewed, approvals] = await Promise.all([
    viewTasks(workspace, found),
    readApprovals(
      workspace,
      found.map(({ task }) => task),
    ),
  ]);
  return cards.map((card) => ({
    ...card,
    task: viewed.find(({ id }) => id === card.id),
    approvals: approvals.filter(({ task_id }) => task_id === card.id),
  }));
}

/** Also checks the entries behind each card's text, latest change, approvals and CI, in case they were edited with its row. */
export async function readSignedCards(
  reader: Reader,
  ids: string[],
  { withDescription = false } = {},
): Promise<TaskCard[]> {
  if (ids.length === 0) return [];
  const [cards, latest] = await Promise.all([
    readCards(reader, ids, { withDescription }),
    select<Place>(
      reader.workspace,
      sql`SELECT idx AS "index", task_id FROM tasks CROSS JOIN ledger ON task_id = id AND ledger.task_seq IN (title_seq, tasks.task_seq, ${withDescription ? sql`description_seq` : sql`NULL`})
        WHERE ${among(sql`id`, ids)}`,
    ),
  ]);
  const checks = cards.flatMap(({ id, task }) =>
    (task?.ci?.checks ?? []).map(({ log_index }) => ({ index: log_index, task_id: id })),
  );
  const grounds = [...latest, ...checks, ...cards.flatMap(({ approvals }) => approvals)];
  const shown = await readShown(
    reader,
    grounds.map(({ index }) => index),
  );
  const problemsAt = new Map(shown.map(({ index, problems }) => [index, problems]));
  return cards.map((card) => {
    const problems = grounds.flatMap(({ index, task_id }) => (task_id === card.id && problemsAt.get(index)) || []);
    return problems.length === 0 ? card : { ...card, task: undefined, problems: [...card.problems, ...problems] };
  });
}

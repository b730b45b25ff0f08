// Reads tasks for a page. Each row is compared with its entries first, so a damaged one is named and never parsed.

import { sql } from "drizzle-orm";
import type { Problem } from "../../schema/log.ts";
import { tasks } from "../../schema/tables.ts";
import type { Task } from "../../schema/tasks.ts";
import { findFirstThoughts } from "../history/records.ts";
import { among } from "../platform/database.ts";
import { needsApproval } from "../tasks/reading/filters.ts";
import type { FoundTask } from "../tasks/reading/view.ts";
import { FOUND_COLUMNS, viewTasks } from "../tasks/reading/view.ts";
import { readShown } from "./entries.ts";
import type { PlacedApproval } from "./landmarks.ts";
import { type Landmarks, readLandmarks } from "./landmarks.ts";
import type { PageCheck } from "./page-check.ts";
import { problemsOfRow, readSignedRowProblems } from "./rows.ts";

export interface TaskCard {
  id: string;
  /** As stored, so not to be trusted on a damaged card. */
  title: string;
  /** Absent if there are problems. */
  task?: Task;
  needsApproval: boolean;
  /** It waits for a dependency or an open subtask. */
  isBlocked: boolean;
  approvals: PlacedApproval[];
  /** Those that stood each time that the task was finished, before it was reopened. */
  earlierApprovals: PlacedApproval[];
  problems: Problem[];
}

interface ReadCard extends TaskCard {
  found?: FoundTask;
  landmarks: Landmarks;
}

/** In the order of `ids`. A card has no description unless it is asked for. */
export async function readCards(page: PageCheck, ids: string[], { withDescription = false } = {}): Promise<ReadCard[]> {
  if (ids.length === 0) return [];
  const { workspace } = page;
  const { db } = workspace;
  const [stored, { landmarks, findings }] = await Promise.all([
    db
      .select({ id: tasks.id, title: sql<string>`CAST(title AS TEXT)`, project_id: tasks.project_id })
      .from(tasks)
      .where(among(tasks.id, ids)),
    readLandmarks(workspace, ids),
  ]);
  // A task is judged by its project's policy, so it is no sounder than that.
  const ofProjects = await readSignedRowProblems(page, "project", [
    ...new Set(stored.flatMap(({ project_id }) => project_id ?? [])),
  ]);
  const cards = [...landmarks].flatMap(([id, own]) => {
    const row = stored.find((each) => each.id === id);

    const problems = [...problemsOfRow(findings, id), ...(ofProjects.get(row?.project_id ?? "") ?? [])];
    return row || problems.length > 0 ? { id, title: row?.title ?? id, landmarks: own, problems } : [];
  });

  const sound = cards.filter(({ problems }) => problems.length === 0);
  const description = withDescription ? tasks.description : sql<null>`NULL`.as("description");
  const found = await db
    .select({
      ...FOUND_COLUMNS,
      task: { ...FOUND_COLUMNS.task, description },
      isUnapproved: sql`${needsApproval(new Date().toISOString())}`.as("needs"),
      isBlocked: sql`${tasks.readiness} = 'blocked'`.as("is_blocked"),
    })
    .from(tasks)
    .where(
      among(
        tasks.id,
        sound.map(({ id }) => id),
      ),
    );
  const approvers = sound.flatMap(({ id, landmarks }) =>
    landmarks.approvers().map((actor) => ({ task_id: id, actor })),
  );
  const [viewed, firstThoughts] = await Promise.all([
    viewTasks(workspace, found),
    findFirstThoughts(workspace, approvers),
  ]);
  return cards.map((card) => {
    const firstThoughtOf = (actor: string): number =>
      firstThoughts[approvers.findIndex((each) => each.task_id === card.id && each.actor === actor)] as number;
    const position = found.findIndex(({ task }) => task.id === card.id);
    const rounds = position < 0 ? [] : card.landmarks.placeApprovals(firstThoughtOf);
    return {
      ...card,
      found: found[position],
      task: viewed[position],
      needsApproval: Boolean(found[position]?.isUnapproved),
      isBlocked: Boolean(found[position]?.isBlocked),
      approvals: rounds.pop() ?? [],
      earlierApprovals: rounds.flat(),
    };
  });
}

/** The entries behind a card's text, latest change, approvals, CI and pull requests. */
export function supportingIndexes({ landmarks, approvals, task }: ReadCard, withDescription: boolean): number[] {
  const checks = task?.ci?.checks.map(({ log_index }) => log_index) ?? [];
  const pulls = task?.pull_requests.flatMap((pull) => [pull, ...pull.reviews]).map(({ log_index }) => log_index) ?? [];
  return [...landmarks.supporting(withDescription), ...approvals.map(({ index }) => index), ...checks, ...pulls];
}

/** Also checks the entries behind each card against the log, in case they were edited with its row. */
export async function readSignedCards(
  page: PageCheck,
  ids: string[],
  { withDescription = false } = {},
): Promise<TaskCard[]> {
  const cards = await readCards(page, ids, { withDescription });
  const shown = await readShown(
    page,
    cards.flatMap((card) => supportingIndexes(card, withDescription)),
  );
  const problemsAt = new Map(shown.map(({ index, problems }) => [index, problems]));
  return cards.map((card) => {
    const problems = [...new Set(supportingIndexes(card, withDescription))].flatMap(
      (index) => problemsAt.get(index) ?? [],
    );
    return problems.length === 0 ? card : { ...card, task: undefined, problems: [...card.problems, ...problems] };
  });
}

// All that the page of a task shows, checked. Its cost goes by the page and the task's changes, never by its thoughts.

import { and, eq, isNull, type SQL, sql } from "drizzle-orm";
import type { Problem } from "../../../schema/log.ts";
import type { ShowTask } from "../../../schema/pages.ts";
import { tasks } from "../../../schema/tables.ts";
import { LIMITS } from "../../../schema/vocabulary.ts";
import { pinLog } from "../../log/client.ts";
import type { Unmet } from "../../model/gates.ts";
import { isOpen } from "../../model/subtasks.ts";
import { taskNotFound } from "../../model/task.ts";
import type { Call } from "../../operation/operation.ts";
import { among, select } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readAuthors } from "../../tasks/facts.ts";
import type { Blocker } from "../../tasks/graph.ts";
import { readBlockers } from "../../tasks/graph.ts";
import { findTask } from "../../tasks/view.ts";
import { type PlacedApproval, readEarlierApprovals } from "./approvals.ts";
import type { TaskCard } from "./cards.ts";
import { readCards, readSignedCards } from "./cards.ts";
import type { ShownEntry } from "./entries.ts";
import { readShown } from "./entries.ts";
import { readOpenQuestions, readUnmet } from "./outlook.ts";
import { Reader } from "./reader.ts";
import { PAGE_ITEMS, readWindow } from "./window.ts";

const MAX_SUBTASKS = 30;

interface Outlook {
  isOpen: boolean;
  unmet: Unmet[];
  /** Whether the caller wrote a thought on it. */
  isAuthor: boolean;
  blockers: Blocker[];
  parent?: TaskCard;
  dependencies: TaskCard[];
  subtasks: TaskCard[];
}

export interface TimelineItem extends ShownEntry {
  lostBefore?: number;
  /** For a release: the claim that it ended. */
  released?: { actor: string; agent_id: string };
}

export interface ShownTask extends TaskCard {
  /** Absent if the task's row is damaged. */
  outlook?: Outlook;
  questions: ShownEntry[];
  timeline: { items: TimelineItem[]; lostAtEnd: number; earlier?: string; later?: string };
  /** What is wrong with the entries that the page shows or relies on. */
  entryProblems: Problem[];
  /** The approvals that stood each time that the task was finished, before it was reopened. */
  earlierApprovals: PlacedApproval[];
}

export type SoundTask = ShownTask & Required<Pick<ShownTask, "task" | "outlook">>;

/** The index of the task's latest entry that is no thought. */
export async function readLatestChange(workspace: Workspace, id: string): Promise<number> {
  const [latest] = await select<{ idx: number }>(workspace, sql`${selectChangeIndexes(id)} ORDER BY idx DESC LIMIT 1`);
  if (!latest) throw taskNotFound(id);
  return latest.idx;
}

function selectChangeIndexes(id: string): SQL {
  return sql`SELECT idx FROM ledger WHERE task_id = ${id} AND kind <> 'thought'`;
}

async function readOutlook(
  call: Call,
  reader: Reader,
  input: ShowTask,
  approvals: PlacedApproval[],
): Promise<Outlook | undefined> {
  const { workspace, principal } = call;
  const found = await findTask(workspace, input.id);
  if (!found) return undefined;
  const { task } = found;
  const open = isOpen(task);
  const [ancestors, children] = await Promise.all([
    select<{ id: string }>(
      workspace,
      sql`WITH RECURSIVE above(id) AS (SELECT ${task.parent_id} UNION SELECT parent_id FROM above CROSS JOIN tasks USING (id)
        LIMIT ${LIMITS.subtaskLevels}) SELECT id FROM above WHERE id IS NOT NULL`,
    ),
    workspace.db
      .select({ id: tasks.id })
      .from(tasks)
      .where(and(eq(tasks.parent_id, task.id), isNull(tasks.deleted_at)))
      .orderBy(sql`status IN ('DONE', 'CANCELLED')`, tasks.log_index)
      .limit(MAX_SUBTASKS),
  ]);
  const [above, below] = [ancestors, children].map((rows) => rows.map(({ id }) => id)) as [string[], string[]];
  const cards = await readSignedCards(reader, [...new Set([...above, ...below, ...task.depends_on])]);
  const cardsOf = (ids: string[]): TaskCard[] => cards.filter(({ id }) => ids.includes(id));
  const isLineSound = cardsOf(above).every((card) => card.task);
  const [unmet, blockers, authors] = await Promise.all([
    open ? readUnmet(workspace, found, approvals) : [],
    open ? readBlockers(workspace, isLineSound ? task : { ...task, parent_id: null }) : [],
    readAuthors(workspace, task.id, [principal.actor]),
  ]);
  const parent = cards.find(({ id }) => id === task.parent_id);
  const relatives = { parent, dependencies: cardsOf(task.depends_on), subtasks: cardsOf(below) };
  return { isOpen: open, unmet, isAuthor: authors.length > 0, blockers, ...relatives };
}

/**
 * The entries off the page that its other parts rest on: the latest changes, those that hold the title and the
 * description, the claim that was running at `firstIndex`, and those of `suspects` that are the task's.
 */
async function readGrounds(
  workspace: Workspace,
  id: string,
  firstIndex: number,
  suspects: number[],
): Promise<number[]> {
  const changes = selectChangeIndexes(id);
  const rows = await select<{ idx: number }>(
    workspace,
    sql`SELECT * FROM (${changes} ORDER BY idx DESC LIMIT ${PAGE_ITEMS})
      UNION SELECT * FROM (${changes} AND kind = 'task.claimed' AND idx < ${firstIndex} ORDER BY idx DESC LIMIT 1)
      UNION SELECT idx FROM tasks CROSS JOIN ledger ON task_id = id AND ledger.task_seq IN (title_seq, description_seq) WHERE id = ${id}
      UNION SELECT idx FROM ledger WHERE ${among(sql`idx`, suspects)} AND +task_id = ${id}`,
  );
  return rows.map(({ idx }) => idx);
}

function claimBefore(shown: ShownEntry[], index: number): TimelineItem["released"] {
  const claim = shown.findLast((each) => each.index < index && each.entry?.kind === "task.claimed")?.entry;
  return claim?.kind === "task.claimed" ? { actor: claim.actor, agent_id: claim.agent_id } : undefined;
}

export async function readShownTask(call: Call, input: ShowTask): Promise<ShownTask> {
  const { workspace } = call;
  const { id } = input;
  const pinned = pinLog(workspace, id);
  const reader = new Reader(workspace, pinned);
  const [log, [card]] = await Promise.all([pinned, readCards(reader, [id], { withDescription: true })]);
  if (!card) throw taskNotFound(id);
  const entryCount = (log.task?.last_seq ?? -1) + 1;
  const [{ slots, ...window }, outlook, asked] = await Promise.all([
    readWindow(workspace, input, entryCount),
    card.task && readOutlook(call, reader, input, card.approvals),
    readOpenQuestions(workspace, card.task?.question ? [id] : []),
  ]);
  const suspects = [...log.audit.damaged.map((step) => step.first_bad_index), log.divergence?.index ?? -1];
  const shown = await readShown(reader, [
    ...slots.map(({ index }) => index),
    ...asked,
    ...card.approvals.map(({ index }) => index),
    ...(card.task?.ci?.checks ?? []).map(({ log_index }) => log_index),
    ...(await readGrounds(workspace, id, slots[0]?.index ?? 0, suspects)),
  ]);
  const at = (wanted: number): ShownEntry => shown.find(({ index }) => index === wanted) as ShownEntry;
  const items = slots.map(({ index, lostBefore }): TimelineItem => {
    const { entry } = at(index);
    const endsClaim = entry?.kind === "task.released" && entry.claim_id !== null;
    return { ...at(index), lostBefore, released: endsClaim ? claimBefore(shown, index) : undefined };
  });
  const isEarlierApproval = ({ index, entry }: TimelineItem): boolean =>
    entry?.kind === "task.approved" && !card.approvals.some((approval) => approval.index === index);
  const entryProblems = shown.flatMap(({ problems }) => problems);
  return {
    ...card,
    outlook,
    questions: asked.map(at),
    timeline: { items, ...window },
    entryProblems,
    earlierApprovals: card.task && items.some(isEarlierApproval) ? await readEarlierApprovals(workspace, id) : [],
  };
}

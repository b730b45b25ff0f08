// All that the page of a task shows, checked. Its cost goes by the page and the task's changes, never by its thoughts.

import { and, eq, isNull, sql } from "drizzle-orm";
import type { Problem, Verification } from "../../schema/log.ts";
import type { ShowTask } from "../../schema/pages.ts";
import { tasks } from "../../schema/tables.ts";
import type { Transcript } from "../../schema/transcripts.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { verifyHistory } from "../audit/verify/history.ts";
import { findFirstThoughts } from "../history/records.ts";
import { readFiledTasks } from "../history/storage.ts";
import { pinLog } from "../log/client.ts";
import type { LogView } from "../log/log.ts";
import type { Unmet } from "../model/breach.ts";
import type { Worker } from "../model/facts.ts";
import { judgeDone } from "../model/gates.ts";
import { hadPart } from "../model/independence.ts";
import { isOpen } from "../model/subtasks.ts";
import { taskNotFound } from "../model/task.ts";
import { summariseEach } from "../model/transcript.ts";
import type { Call } from "../operation/operation.ts";
import { selectAll } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { currentTerms, joinFacts, readGates, readPolicy, subtaskFacts } from "../tasks/plans/facts.ts";
import type { Blocker } from "../tasks/readiness/graph.ts";
import { readBlockers } from "../tasks/readiness/graph.ts";
import { type FoundTask, findTask } from "../tasks/reading/view.ts";
import type { TaskCard } from "./cards.ts";
import { readCards, readSignedCards, supportingIndexes } from "./cards.ts";
import type { ShownEntry } from "./entries.ts";
import { nameOwners, readShown } from "./entries.ts";
import { findHidden } from "./hidden.ts";
import { PageCheck } from "./page-check.ts";
import { PAGE_ITEMS, readWindow } from "./window.ts";

const MAX_SUBTASKS = 30;
const MAX_QUESTIONS = 25;

interface Outlook {
  isOpen: boolean;
  unmet: Unmet[];
  /** Whether the caller wrote a thought on it. */
  isAuthor: boolean;
  /** Whether the task has the gate `independent`, and the caller's approval would not meet it. */
  isDependent: boolean;
  blockers: Blocker[];
  parent?: TaskCard;
  dependencies: TaskCard[];
  subtasks: TaskCard[];
  /** How many open subtasks are outside the caller's projects. */
  hiddenSubtasks: number;
  /** The tasks that `blockers` name, and that the caller cannot open. */
  hiddenTasks: string[];
}

export interface TimelineItem extends ShownEntry {
  lostBefore?: number;
  /** For a release: the claim that it ended. */
  released?: { actor: string; agent_id: string };
  /** For a transcript's first part on the page: the totals of all its parts there, and where the others are. */
  transcript?: Transcript & { otherIndexes: number[] };
}

export interface ShownTask extends TaskCard {
  /** Absent if the task's row is damaged. */
  outlook?: Outlook;
  questions: ShownEntry[];
  /** The indexes of the open questions before those. */
  earlierQuestions: number[];
  timeline: { items: TimelineItem[]; lostAtEnd: number; earlier?: string; later?: string };
  /** What is wrong with the entries that the page shows or relies on. */
  entryProblems: Problem[];
  /** A history that fits on one page is verified whole. */
  verified?: Verification;
}

export type SoundTask = ShownTask & Required<Pick<ShownTask, "task" | "outlook">>;

async function judge(workspace: Workspace, found: FoundTask): Promise<{ unmet: Unmet[]; workers?: Worker[] }> {
  const { task } = found;
  const read = await Promise.all([readGates(workspace, task), readPolicy(workspace, task.project_id)]);
  const { facts } = joinFacts([...read, subtaskFacts(found)]);
  return { unmet: judgeDone(task, facts, currentTerms(workspace)).unmet, workers: facts.trail?.workers };
}

async function readOutlook({ workspace, principal }: Call, check: PageCheck, found: FoundTask): Promise<Outlook> {
  const { task } = found;
  const open = isOpen(task);
  const [ancestors, children] = await selectAll<[{ id: string }, { id: string }]>(workspace, [
    sql`WITH RECURSIVE above(id) AS (SELECT ${task.parent_id} UNION SELECT parent_id FROM above CROSS JOIN tasks USING (id)
        LIMIT ${LIMITS.subtaskLevels}) SELECT id FROM above WHERE id IS NOT NULL`,
    workspace.db
      .select({ id: tasks.id })
      .from(tasks)
      .where(and(eq(tasks.parent_id, task.id), isNull(tasks.deleted_at)))
      .orderBy(sql`status IN ('DONE', 'CANCELLED')`, tasks.log_index)
      .limit(MAX_SUBTASKS),
  ]);
  const [above, below] = [ancestors, children].map((rows) => rows.map(({ id }) => id)) as [string[], string[]];
  const cards = await readSignedCards(check, [...new Set([...above, ...below, ...task.depends_on])]);
  const cardsOf = (ids: string[]): TaskCard[] => cards.filter(({ id }) => ids.includes(id));
  const areAncestorsSound = cardsOf(above).every((card) => card.task);
  // A subtask that the caller cannot see keeps the task from ending all the same.
  const whole = workspace.unscoped();
  const { subtasks } = (open && workspace !== whole && (await findTask(whole, task.id))) || found;
  const [{ unmet, workers = [] }, blockers, [firstThought]] = await Promise.all([
    open ? judge(workspace, { task, subtasks }) : { unmet: [], workers: [] },
    open ? readBlockers(workspace, areAncestorsSound ? task : { ...task, parent_id: null }) : [],
    findFirstThoughts(workspace, [{ task_id: task.id, actor: principal.actor }]),
  ]);
  const parent = cards.find(({ id }) => id === task.parent_id);
  const relatives = { parent, dependencies: cardsOf(task.depends_on), subtasks: cardsOf(below) };
  const reader = { isAuthor: Number.isFinite(firstThought), isDependent: hadPart(principal.actor, workers) };
  const hiddenTasks = await findHidden(
    workspace,
    "task",
    blockers.flatMap(({ id, needed_by }) => [id, needed_by]),
  );
  const hiddenSubtasks = Math.max(subtasks.open - found.subtasks.open, 0);
  return { isOpen: open, unmet, ...reader, blockers, ...relatives, hiddenTasks, hiddenSubtasks };
}

/** Where the log knows of damage among the task's entries. */
async function findKnownDamage(workspace: Workspace, id: string, { audit, divergence }: LogView): Promise<number[]> {
  const suspects = [...audit.damaged.map((step) => step.first_bad_index), ...(divergence ? [divergence.index] : [])];
  return [...(await readFiledTasks(workspace, suspects))].flatMap(([index, task_id]) => (task_id === id ? index : []));
}

function claimBefore(shown: ShownEntry[], index: number): TimelineItem["released"] {
  const claim = shown.findLast((each) => each.index < index && each.entry?.kind === "task.claimed")?.entry;
  return claim?.kind === "task.claimed" ? { actor: claim.actor, agent_id: claim.agent_id } : undefined;
}

/** The page reads no events, so it passes on what verification has found in them. */
function markDamagedEvents(shown: ShownEntry[], id: string, { audit }: LogView): void {
  for (const { position, taskId, first_bad_index: index } of audit.damaged) {
    const message = `Verification found that the transcript events of entry ${index} were changed or lost.`;
    if (position.part && taskId === id)
      shown.find((each) => each.index === index)?.problems.push({ index, task_id: id, message });
  }
}

/** A transcript is one item. A part that has something wrong with it, or just before it, stands alone. */
function mergeParts(items: TimelineItem[]): TimelineItem[] {
  const parts = items.flatMap(({ entry, index, problems, lostBefore }) =>
    entry?.kind === "transcript" && problems.length === 0 && !lostBefore ? { ...entry, log_index: index } : [],
  );
  const firsts = new Map(summariseEach(parts).map((transcript) => [transcript.log_index, transcript]));
  return items.flatMap((item) => {
    const first = firsts.get(item.index);
    if (!first) return parts.some(({ log_index }) => log_index === item.index) ? [] : item;
    const own = parts.filter(({ transcript_id }) => transcript_id === first.transcript_id);
    return { ...item, transcript: { ...first, otherIndexes: own.slice(1).map(({ log_index }) => log_index) } };
  });
}

export async function readShownTask(call: Call, input: ShowTask): Promise<ShownTask> {
  const { workspace } = call;
  const { id } = input;
  const pinned = pinLog(workspace, id);
  const check = new PageCheck(workspace, pinned);
  const [log, [card]] = await Promise.all([pinned, readCards(check, [id], { withDescription: true })]);
  if (!card) throw taskNotFound(id);
  const entryCount = (log.task?.last_seq ?? -1) + 1;
  const { landmarks, found } = card;
  const [{ slots, ...window }, outlook, knownDamage] = await Promise.all([
    readWindow(workspace, input, entryCount),
    found && readOutlook(call, check, found),
    findKnownDamage(workspace, id, log),
  ]);
  const questions = found ? landmarks.questions : [];
  const asked = questions.slice(-MAX_QUESTIONS);
  // Besides the timeline's page, all that the rest of the page rests on is checked.
  const shown = await readShown(check, [
    ...slots.map(({ index }) => index),
    ...asked,
    ...supportingIndexes(card, true),
    ...[...landmarks.changes.values()].slice(-PAGE_ITEMS),
    ...landmarks.claims.filter((index) => index < (slots[0]?.index ?? 0)).slice(-1),
    ...knownDamage,
  ]);
  markDamagedEvents(shown, id, log);
  await nameOwners(workspace, shown);
  const at = (wanted: number): ShownEntry => shown.find(({ index }) => index === wanted) as ShownEntry;
  const items = slots.map(({ index, lostBefore }): TimelineItem => {
    const { entry } = at(index);
    const endsClaim = entry?.kind === "task.released" && entry.claim_id !== null;
    return { ...at(index), lostBefore, released: endsClaim ? claimBefore(shown, index) : undefined };
  });
  const isWhole = found && !window.earlier && !window.later;
  const entryProblems = shown.flatMap(({ problems }) => problems);
  return {
    ...card,
    outlook,
    questions: asked.map(at),
    earlierQuestions: questions.slice(0, -MAX_QUESTIONS),
    timeline: { items: mergeParts(items), ...window },
    entryProblems,
    verified: isWhole ? await verifyHistory(call, { task_id: id }, { view: log, lines: check.lines }) : undefined,
  };
}

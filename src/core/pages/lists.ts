// The lists of the board and the inbox.

import type { SQL } from "drizzle-orm";
import { and, asc, count, desc, eq, gt, inArray, isNotNull, isNull, lt, or, sql } from "drizzle-orm";
import type { CardFilter, ListCards, Need } from "../../schema/pages.ts";
import { TASK_IS_OPEN, tasks } from "../../schema/tables.ts";
import { LIMITS, STATES } from "../../schema/vocabulary.ts";
import { presentVerdict, readResults } from "../ci/results.ts";
import { SELECT_MERGED_ELSEWHERE } from "../history/commits.ts";
import { hasFailedResult, isSentBackSinceFailure } from "../history/sql.ts";
import { toUtc } from "../model/time.ts";
import { among, select } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { waitAt } from "../tasks/readiness/readiness.ts";
import { needsApproval, taskConditions } from "../tasks/reading/filters.ts";
import { hasEveryWord } from "../tasks/reading/query.ts";
import type { TaskCard } from "./cards.ts";
import { readSignedCards } from "./cards.ts";
import { PageCheck } from "./page-check.ts";

export interface CardList {
  cards: TaskCard[];
  total: number;
  /** What to pass as `before` or `after` for the neighbouring page, if there may be one. */
  earlier?: number;
  later?: number;
}

const NEEDS_OF_ENDED_TASKS: Need[] = ["changed", "merged"];

const isJsonOfType = (column: string, type: string): string =>
  `iif(json_valid(${column}), json_type(${column}) = '${type}', ${column} IS NULL)`;

/** SQLite gives up a whole query at the first row whose JSON it cannot read. */
const IS_READABLE = sql`iif(${sql.raw(
  [
    ...["depends_on", "gates", "labels", "approvals"].map((column) => isJsonOfType(column, "array")),
    ...["waiting", "question", "unreviewed_change"].map((column) => isJsonOfType(column, "object")),
  ].join(" AND "),
)}, NOT EXISTS (SELECT 1 FROM json_each(approvals) WHERE type <> 'object'), FALSE)`;

/** Red CI that a lead has answered is the agent's to fix, until it fails again or the task comes back for review. */
const IS_BEING_REWORKED = sql`tasks.status <> 'VERIFY' AND ${isSentBackSinceFailure(sql`tasks.id`, sql`tasks."commit"`)}`;

/** Labels, assignee and holder as a card shows them, so that whatever is read there can be searched for. */
const CARD_NOTES = sql`(coalesce((SELECT group_concat(' #' || value, '') FROM json_each(iif(json_valid(tasks.labels), tasks.labels, '[]'))), '')
  || coalesce(' @' || tasks.assignee, '') || coalesce(' ' || tasks.claim_actor || ' ' || tasks.claim_agent_id, ''))`;

function ifReadable(...conditions: SQL[]): SQL {
  return sql`iif(${IS_READABLE}, ${and(...conditions)}, FALSE)`;
}

/** A later run can outweigh a failed one, so SQL only finds the commits that are worth judging. */
async function readRedCommits(workspace: Workspace): Promise<string[]> {
  const named = workspace.db.selectDistinct({ commit: tasks.commit }).from(tasks).where(TASK_IS_OPEN);
  const suspects = await select<{ commit: string }>(
    workspace,
    sql`SELECT "commit" FROM ${named} named WHERE ${hasFailedResult(sql`named."commit"`)}`,
  );
  const results = await readResults(
    workspace,
    suspects.map(({ commit }) => commit),
  );
  // Required checks can hold a verdict at pending, but never turn it red.
  return [...results].filter(([, own]) => presentVerdict(own, []).status === "failure").map(([commit]) => commit);
}

/** A wait for the gates has no end of its own, so one that no lead's approval would end is shown once it grows long. */
function isStalled(now: string): SQL {
  const longAgo = toUtc(Date.parse(now) - LIMITS.defaultCiWaitSeconds * 1000);
  return sql`${waitAt(now)} = 'gates' AND waiting ->> 'since' < ${longAgo} AND NOT (${needsApproval(now)})`;
}

async function hasNeed(workspace: Workspace, need: Need, now: string): Promise<SQL | undefined> {
  switch (need) {
    case "repair":
      return sql`NOT (${IS_READABLE} AND ${among(tasks.status, STATES)})`;
    case "approval":
      return and(eq(tasks.status, "VERIFY"), ifReadable(...taskConditions({ needs: need }, now)));
    case "answer":
      return ifReadable(...taskConditions({ needs: need }, now));
    case "lapsed":
      return and(...taskConditions({ claim: need }, now));
    case "ci":
      return and(among(tasks.commit, await readRedCommits(workspace)), sql`NOT (${IS_BEING_REWORKED})`);
    case "stalled":
      return and(eq(tasks.status, "VERIFY"), ifReadable(isStalled(now)));
    case "changed":
      return isNotNull(tasks.unreviewed_change);
    case "merged":
      return sql`+tasks.status <> 'CANCELLED' AND tasks.id IN (${SELECT_MERGED_ELSEWHERE})`;
  }
}

function isWaitingFor(wanted: NonNullable<CardFilter["waiting"]>, now: string): SQL {
  if (wanted === "anything") return isNotNull(waitAt(now));
  const isAmongGates = wanted === "approval" ? sql`${waitAt(now)} = 'gates' AND ${needsApproval(now)}` : sql`FALSE`;
  return sql`(${waitAt(now)} = ${wanted} OR (${isAmongGates}))`;
}

/** A name may be typed with the sign that a card puts before it. It may also really begin with that sign. */
function spellingsOf(name: string, sign: string): string[] {
  return name.startsWith(sign) ? [name, name.slice(1)] : [name];
}

async function conditionOf(workspace: Workspace, filter: CardFilter): Promise<SQL | undefined> {
  const { need, waiting, label, assignee, claimed_by, query, ...plain } = filter;
  const now = new Date().toISOString();
  return and(
    need && !NEEDS_OF_ENDED_TASKS.includes(need) ? TASK_IS_OPEN : isNull(tasks.deleted_at),
    ...taskConditions(plain, now),
    label
      ? ifReadable(
          sql`EXISTS (SELECT 1 FROM json_each(tasks.labels) WHERE ${inArray(sql`value`, spellingsOf(label, "#"))})`,
        )
      : undefined,
    assignee ? inArray(tasks.assignee, spellingsOf(assignee, "@")) : undefined,
    claimed_by
      ? and(isNotNull(tasks.claim_actor), or(eq(tasks.claim_actor, claimed_by), eq(tasks.claim_agent_id, claimed_by)))
      : undefined,
    query ? hasEveryWord(query, CARD_NOTES) : undefined,
    waiting && ifReadable(isWaitingFor(waiting, now)),
    need && (await hasNeed(workspace, need, now)),
  );
}

type IdList = Omit<CardList, "cards"> & { ids: string[] };

/** Pages by the index that made each task, so no task is skipped when another leaves the list. */
async function readList(workspace: Workspace, filter: CardFilter, paging: Omit<ListCards, "filters">): Promise<IdList> {
  const { db } = workspace;
  const { limit, after, before, offset = 0 } = paging;
  const where = await conditionOf(workspace, filter);
  const { id, log_index } = tasks;
  // The unary plus keeps SQLite on an index of open tasks. To save a sort, it would walk through all the finished ones.
  const position = filter.need ? sql`+${log_index}` : sql`${log_index}`;
  const isBackwards = before !== undefined;
  const [rows, [counted]] = await db.batch([
    db
      .select({ id, log_index })
      .from(tasks)
      .where(and(where, isBackwards ? lt(position, before) : gt(position, after ?? -1)))
      .orderBy((isBackwards ? desc : asc)(position))
      .limit(limit + 1)
      .offset(offset),
    db.select({ total: count() }).from(tasks).where(where),
  ]);
  const page = rows.slice(0, limit).sort((left, right) => left.log_index - right.log_index);
  const [hasMore, total] = [rows.length > limit, counted?.total ?? 0];
  const hasEarlier = isBackwards ? hasMore : after !== undefined || offset > 0;
  return {
    ids: page.map((row) => row.id),
    total,
    earlier: hasEarlier ? page[0]?.log_index : undefined,
    later: isBackwards || hasMore ? page.at(-1)?.log_index : undefined,
  };
}

/** A page whose tasks have all left the list gives way to the nearest one that has some. */
async function readNearestPage(workspace: Workspace, filter: CardFilter, paging: ListCards): Promise<IdList> {
  const { limit, before } = paging;
  const list = await readList(workspace, filter, paging);
  if (list.ids.length > 0 || list.total === 0 || limit === 0) return list;
  if (before !== undefined) return readList(workspace, filter, { limit });
  return { ...(await readList(workspace, filter, { limit, before: Number.MAX_SAFE_INTEGER })), later: undefined };
}

export async function readCardLists(workspace: Workspace, input: ListCards): Promise<CardList[]> {
  const lists = await Promise.all(input.filters.map((filter) => readNearestPage(workspace, filter, input)));
  const cards = await readSignedCards(new PageCheck(workspace), [...new Set(lists.flatMap(({ ids }) => ids))]);
  return lists.map(({ ids, ...list }) => ({
    ...list,
    cards: ids.flatMap((id) => cards.filter((card) => card.id === id)),
  }));
}

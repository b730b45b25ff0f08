import type { SQL } from "drizzle-orm";
import { and, sql } from "drizzle-orm";
import type { ListActivity } from "../../schema/reading.ts";
import { LEDGER_WITH_RECORDS } from "../ledger/read.ts";
import { invalidField } from "../model/failure.ts";
import { isKnownKind, KINDS } from "../model/registry.ts";
import { toUtc } from "../model/time.ts";
import type { Call } from "../operation/operation.ts";
import { cutPage, pageKeys, pageLimits } from "../operation/paging.ts";
import { confirmCaller, wakeUps } from "../operation/waiting.ts";
import { select } from "../platform/database.ts";
import { utf8 } from "../proof/hash.ts";
import type { History, ShownLine } from "../tasks/history.ts";
import { LINE_BYTES, selectShownLines, toHistoryEntry } from "../tasks/history.ts";
import { nextStretch } from "./stretch.ts";

export interface Activity extends History {
  has_more: boolean;
}

function conditionsOf({ since, actor, kind, project_id }: ListActivity): SQL[] {
  const conditions = [
    since && sql`l.entry ->> 'at' >= ${toUtc(since)}`,
    actor && sql`l.entry ->> 'actor' = ${actor}`,
    kind && sql`+l.kind = ${kind}`,
    project_id &&
      sql`iif(l.task_id IS NULL, iif(l.kind = 'project.policy', l.subject, NULL), (SELECT project_id FROM tasks WHERE id = l.task_id)) = ${project_id}`,
  ];
  return conditions.filter((condition) => typeof condition === "object");
}

async function readPage(call: Call, input: ListActivity): Promise<{ page: Activity; ledgerSize: number }> {
  const isNewest = input.order === "newest";
  const direction = isNewest ? sql`DESC` : sql`ASC`;
  const limits = pageLimits(call, input.limit);
  const { condition, position, lastIndex, isCut, ledgerSize } = await nextStretch(call.workspace, input);
  const candidates = sql`SELECT l.idx AS key, ${LINE_BYTES} AS bytes FROM ${LEDGER_WITH_RECORDS}
    WHERE ${and(condition, ...conditionsOf(input))} ORDER BY ${position} ${direction}`;
  const keys = pageKeys(candidates, limits, 0, sql`key ${direction}`);
  const lines = await select<ShownLine>(call.workspace, selectShownLines(sql`l.idx IN ${keys}`));
  const { items, more } = cutPage((isNewest ? lines.reverse() : lines).map(toHistoryEntry), limits);

  // D1 stops by stored size, which is more than is shown of a claim. The cursor must not pass what it held back.
  const stored = lines.map(({ entry, detail, content }) => entry + (detail ?? "") + (content ?? "")).join("");
  const isFull = more || utf8(stored).length > limits.bytes;
  const has_more = isFull || isCut;
  const next_cursor = has_more || !isNewest ? `c${isFull ? items.at(-1)?.log_index : lastIndex}` : null;
  return { page: { entries: items, next_cursor, has_more, clamped_limit: limits.clamped_limit }, ledgerSize };
}

export async function listActivity(call: Call, sent: ListActivity): Promise<Activity> {
  const input = { ...sent, kind: sent.kind?.trim().toLowerCase() };
  if (input.kind !== undefined && !isKnownKind(input.kind))
    throw invalidField("kind", `must be one of ${Object.keys(KINDS).join(", ")}`);
  let read = await readPage(call, input);
  const hasAnswer = (): boolean => read.page.entries.length > 0 || read.page.has_more;
  // Nothing new can come before a cursor that goes back in time.
  const isGoingBack = input.order === "newest" && input.cursor !== undefined;
  if (!input.wait_seconds || hasAnswer() || isGoingBack) return read.page;

  for await (const _wakeUp of wakeUps(call, input.wait_seconds, () => ({ ledgerSize: read.ledgerSize }))) {
    read = await readPage(call, { ...input, cursor: read.page.next_cursor ?? undefined });
    if (hasAnswer()) break;
  }
  await confirmCaller(call);
  return read.page;
}

import type { ListActivity } from "../../schema/reading.ts";
import { readActivity } from "../history/activity.ts";
import { invalidField } from "../model/failure.ts";
import { isKnownKind, KINDS } from "../model/registry.ts";
import type { Call } from "../operation/operation.ts";
import { confirmCaller, wakeUps } from "../operation/waiting.ts";
import { cutPage, pageLimits } from "../platform/paging.ts";
import { utf8 } from "../proof/hash.ts";
import type { History } from "../tasks/reading/history.ts";
import { toHistoryEntry } from "../tasks/reading/history.ts";

export interface Activity extends History {
  has_more: boolean;
}

async function readPage(call: Call, input: ListActivity): Promise<{ page: Activity; ledgerSize: number }> {
  const isNewest = input.order === "newest";
  const limits = pageLimits(call, input.limit);
  const { lines, lastIndex, isCut, ledgerSize } = await readActivity(call.workspace, input, limits);
  const { items, more } = cutPage(lines.map(toHistoryEntry), limits);

  // The query cuts a page by stored bytes, which can be more than the bytes shown. The cursor must not skip what was cut.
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

// A session with its thoughts, checked against the log and against its seal.

import { desc, lt, sql } from "drizzle-orm";
import type { Problem } from "../../schema/log.ts";
import type { ShowSession } from "../../schema/pages.ts";
import type { Session } from "../../schema/sessions.ts";
import { sessions } from "../../schema/tables.ts";
import { findBrokenSeals } from "../audit/verify/cross-checks.ts";
import { fitInMemory } from "../history/lines.ts";
import { findSessionRecords } from "../history/records.ts";
import { findLostOfSession } from "../history/storage.ts";
import { withMemoryFor } from "../platform/memory.ts";
import { indexAfter } from "../platform/paging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { readSession, viewSessions } from "../sessions/queries.ts";
import type { ShownEntry } from "./entries.ts";
import { readShown } from "./entries.ts";
import { findHidden } from "./hidden.ts";
import { PageCheck } from "./page-check.ts";
import { type CheckedRow, readSignedRows } from "./rows.ts";
import { countFitting, PAGE_ITEMS } from "./window.ts";

const LISTED_SESSIONS = 25;
/** A session of up to this many thoughts is checked whole on every page. */
const MAX_CHECKED = 2000;

export interface CheckedSession extends Session {
  problems: Problem[];
  isTaskHidden: boolean;
}

export interface ShownSession extends CheckedSession {
  thoughts: ShownEntry[];
  next_cursor?: string;
  /** Every thought was checked, and not only those of this page. */
  isWhole: boolean;
  isSealChecked: boolean;
}

/** Checks the sessions' rows and their own entries, but not their thoughts. */
async function checkSessions(check: PageCheck, found: Session[]): Promise<(CheckedSession & CheckedRow)[]> {
  const ids = found.map(({ session_id }) => session_id);
  const rows = await readSignedRows(check, "session", ids);
  const hidden = await findHidden(
    check.workspace,
    "task",
    found.flatMap(({ task_id }) => task_id ?? []),
  );
  return found.map((session) => ({
    ...session,
    ...(rows.get(session.session_id) as CheckedRow),
    isTaskHidden: hidden.some((id) => id === session.task_id),
  }));
}

export async function readNewestSessions(
  workspace: Workspace,
  cursor: string | undefined,
): Promise<{ sessions: CheckedSession[]; next_cursor?: string }> {
  const { log_index } = sessions;
  const newest = workspace.db
    .select({ log_index })
    .from(sessions)
    .where(cursor === undefined ? undefined : lt(log_index, indexAfter(cursor)))
    .orderBy(desc(log_index))
    .limit(LISTED_SESSIONS + 1);
  const found = (await viewSessions(workspace, sql`${log_index} IN ${newest}`)).reverse();
  const listed = await checkSessions(new PageCheck(workspace), found.slice(0, LISTED_SESSIONS));
  return { sessions: listed, next_cursor: found.length > listed.length ? `c${listed.at(-1)?.log_index}` : undefined };
}

export async function readShownSession(workspace: Workspace, input: ShowSession): Promise<ShownSession> {
  const { session_id, cursor, thorough = false } = input;
  const after = cursor === undefined ? Number.MIN_SAFE_INTEGER : indexAfter(cursor);
  const check = new PageCheck(workspace);
  const [[checked], first, ahead] = await Promise.all([
    checkSessions(check, [await readSession(workspace, session_id)]),
    findSessionRecords(workspace, session_id, { limit: MAX_CHECKED + 1 }),
    findSessionRecords(workspace, session_id, { after, limit: PAGE_ITEMS + 1 }),
  ]);
  const { inForce, ...session } = checked as NonNullable<typeof checked>;
  const page = ahead.slice(0, countFitting(ahead)).map(({ index }) => index);
  const pageEnd = page.length < ahead.length ? (page.at(-1) as number) : Number.MAX_SAFE_INTEGER;
  const { indexes, bytes } = await fitInMemory(
    workspace,
    first.slice(0, MAX_CHECKED).map(({ index }) => index),
  );

  const isSealed = inForce.some(({ entry }) => entry?.kind === "session.sealed");
  const isSealChecked = isSealed && (thorough || first.length <= MAX_CHECKED);
  // The root also covers thoughts whose task has left the caller's projects. The caller learns only whether it matches.
  const ofSeal = isSealChecked ? await findBrokenSeals(workspace.unscoped(), inForce) : [];
  // If the seal matches, no thought is lost. If it does not, lost ones are sought all the way up to it.
  const searchEnd = isSealChecked ? (ofSeal[0]?.index ?? 0) : session.log_index + MAX_CHECKED;
  // An edited seal can stand at any index, so the search stops at the end of the log.
  const range = {
    from: Math.max(session.log_index + 1, 0),
    below: Math.min(searchEnd, (await check.logCovering(0)).size),
  };
  const lost = await findLostOfSession(workspace, session_id, range, PAGE_ITEMS);

  const shown = await withMemoryFor(bytes, () => readShown(check, [...indexes, ...page, ...lost]));
  return {
    ...session,
    problems: [...session.problems, ...shown.flatMap(({ problems }) => problems), ...ofSeal],
    thoughts: shown.filter(({ index }) => index > after && index <= pageEnd),
    next_cursor: page.length < ahead.length ? `c${pageEnd}` : undefined,
    isWhole: indexes.length === first.length,
    isSealChecked,
  };
}

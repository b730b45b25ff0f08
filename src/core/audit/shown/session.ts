// A session with its thoughts, checked against the log and against its seal.

import { and, desc, eq, gt, lt, sql } from "drizzle-orm";
import type { Problem } from "../../../schema/log.ts";
import type { ShowSession } from "../../../schema/pages.ts";
import type { Session } from "../../../schema/sessions.ts";
import { ledger, sessions, thoughtRecords } from "../../../schema/tables.ts";
import { fitInMemory } from "../../ledger/read.ts";
import { withMemoryFor } from "../../operation/memory.ts";
import { indexAfter } from "../../operation/paging.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readSession, viewSessions } from "../../sessions/queries.ts";
import { SCAN_ROWS } from "../verify/check.ts";
import { checkSeals } from "../verify/cross-checks.ts";
import type { ShownEntry } from "./entries.ts";
import { fullReport, problemsOf, readShown } from "./entries.ts";
import { Reader } from "./reader.ts";
import { type CheckedRow, readSignedRows } from "./rows.ts";
import { countFitting, PAGE_ITEMS } from "./window.ts";

const LISTED_SESSIONS = 25;
/** A session of up to this many thoughts is checked whole on every page. */
const MAX_CHECKED = 2000;

export interface CheckedSession extends Session {
  problems: Problem[];
}

export interface ShownSession extends CheckedSession {
  thoughts: ShownEntry[];
  next_cursor?: string;
  /** Every thought was checked, and not only those of this page. */
  isWhole: boolean;
  isSealChecked: boolean;
}

/** Checks the sessions' rows and their own entries, but not their thoughts. */
async function checkSessions(reader: Reader, found: Session[]): Promise<(CheckedSession & CheckedRow)[]> {
  const ids = found.map(({ session_id }) => session_id);
  const rows = await readSignedRows(reader, "session", ids);
  return found.map((session) => ({ ...session, ...(rows.get(session.session_id) as CheckedRow) }));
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
  const listed = await checkSessions(new Reader(workspace), found.slice(0, LISTED_SESSIONS));
  return { sessions: listed, next_cursor: found.length > listed.length ? `c${listed.at(-1)?.log_index}` : undefined };
}

function selectThoughts({ db }: Workspace, id: string, after: number, limit: number) {
  const { log_index, session_id } = thoughtRecords;
  return db
    .select({ index: log_index, bytes: sql<number>`coalesce(octet_length(content), 0)` })
    .from(thoughtRecords)
    .where(and(eq(session_id, id), gt(log_index, after)))
    .orderBy(log_index)
    .limit(limit);
}

/** Entries that name the session and have no record in it. No index holds these, so the ledger is read up to `searchEnd`. */
async function findLost(reader: Reader, { session_id, log_index }: Session, searchEnd: number): Promise<number[]> {
  const isLost = sql`kind = 'thought' AND entry ->> 'session_id' = ${session_id}
    AND NOT EXISTS (SELECT 1 FROM thought_records WHERE log_index = idx AND session_id = ${session_id})`;
  // An edit can put a seal at any index.
  const end = Math.min(searchEnd, (await reader.logCovering(0)).size);
  const lost: { index: number }[] = [];
  for (let after = Math.max(log_index, -1); after < end && lost.length < PAGE_ITEMS; after += SCAN_ROWS) {
    const found = await reader.workspace.db
      .select({ index: ledger.idx })
      .from(ledger)
      .where(and(gt(ledger.idx, after), lt(ledger.idx, Math.min(after + SCAN_ROWS + 1, end)), isLost))
      .limit(PAGE_ITEMS - lost.length);
    lost.push(...found);
  }
  return lost.map(({ index }) => index);
}

export async function readShownSession(workspace: Workspace, input: ShowSession): Promise<ShownSession> {
  const { session_id, cursor, thorough = false } = input;
  const after = cursor === undefined ? Number.MIN_SAFE_INTEGER : indexAfter(cursor);
  const reader = new Reader(workspace);
  const [[checked], first, ahead] = await Promise.all([
    checkSessions(reader, [await readSession(workspace, session_id)]),
    selectThoughts(workspace, session_id, Number.MIN_SAFE_INTEGER, MAX_CHECKED + 1),
    selectThoughts(workspace, session_id, after, PAGE_ITEMS + 1),
  ]);
  const { inForce, ...session } = checked as NonNullable<typeof checked>;
  const page = ahead.slice(0, countFitting(ahead)).map(({ index }) => index);
  const pageEnd = page.length < ahead.length ? (page.at(-1) as number) : Number.MAX_SAFE_INTEGER;
  const { indexes, bytes } = await fitInMemory(
    workspace,
    first.slice(0, MAX_CHECKED).map(({ index }) => index),
  );

  const seals = inForce.flatMap(({ index, entry }) =>
    entry?.kind === "session.sealed" ? { ...entry, idx: index } : [],
  );
  const isSealChecked = seals.length > 0 && (thorough || first.length <= MAX_CHECKED);
  const report = fullReport();
  // The root also covers thoughts whose task has left the caller's projects. Only whether it holds is told.
  if (isSealChecked) await checkSeals(workspace.unscoped(), report, seals);
  const ofSeal = problemsOf(report);
  // A seal that holds shows that no thought is lost, and one that fails is worth the whole search.
  const searchEnd = isSealChecked ? (ofSeal[0]?.index ?? 0) : session.log_index + MAX_CHECKED;
  const lost = await findLost(reader, session, searchEnd);

  const shown = await withMemoryFor(bytes, () => readShown(reader, [...indexes, ...page, ...lost]));
  return {
    ...session,
    problems: [...session.problems, ...shown.flatMap(({ problems }) => problems), ...ofSeal],
    thoughts: shown.filter(({ index }) => index > after && index <= pageEnd),
    next_cursor: page.length < ahead.length ? `c${pageEnd}` : undefined,
    isWhole: indexes.length === first.length,
    isSealChecked,
  };
}

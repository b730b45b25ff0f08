import { eq, type SQL, sql } from "drizzle-orm";
import type { Session } from "../../schema/sessions.ts";
import { sessions } from "../../schema/tables.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { findSessionRecords } from "../history/records.ts";
import { detailField, storedAt } from "../history/sql.ts";
import { askLog } from "../log/client.ts";
import { type Bookmark, hashSessionPage, PAGE_HASHES } from "../log/session-pages.ts";
import { refusalFor } from "../model/breach.ts";
import type { Failure } from "../model/failure.ts";
import { noSuchSession } from "../model/session.ts";
import type { Workspace } from "../platform/workspace.ts";
import { SessionTree } from "../proof/seal.ts";

export function sessionNotFound(id: string): Failure {
  return refusalFor(noSuchSession(id));
}

export function viewSessions(workspace: Workspace, where: SQL): Promise<Session[]> {
  const { id, task_id, started_at, actor, log_index, root, record_count, finalized_at } = sessions;
  const intent = sql<string>`coalesce(${detailField(storedAt(sql`sessions.log_index`, "detail"), "intent")}, ${REDACTED})`;
  return workspace.db
    .select({ session_id: id, intent, task_id, started_at, actor, log_index, root, record_count, finalized_at })
    .from(sessions)
    .where(where)
    .orderBy(log_index);
}

export async function readSession(workspace: Workspace, id: string): Promise<Session> {
  const [session] = await viewSessions(workspace, eq(sessions.id, id));
  if (!session) throw sessionNotFound(id);
  return session;
}

/**
 * Builds each session's tree from its record rows. A session has no bound, but an invocation's CPU time and D1 calls do.
 * So each page after the first is hashed in a call to the log, which is an invocation of its own.
 */
export async function readSessionTrees(workspace: Workspace, ids: string[]): Promise<Map<string, SessionTree>> {
  if (ids.length === 0) return new Map();
  let { trees, next } = await hashSessionPage(workspace, ids);
  while (next) {
    const after: Bookmark = next;
    const page = await askLog(workspace, (log) => log.hashSessions(ids, after));
    [trees, next] = [new Map([...trees, ...page.trees]), page.next];
  }
  return new Map(ids.map((id) => [id, new SessionTree(trees.get(id))]));
}

/** Whether it has more than a page of records. */
export async function isLongSession(workspace: Workspace, id: string): Promise<boolean> {
  return (await findSessionRecords(workspace, id, { limit: 1, offset: PAGE_HASHES })).length > 0;
}

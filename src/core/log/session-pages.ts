// Hashes sessions' records a page at a time, in a form that one invocation can hand to the next.

import { sql } from "drizzle-orm";
import { among, select } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { SessionTree, type TreeSoFar } from "../proof/seal.ts";

export const PAGE_HASHES = 20_000;

/** The last record that was hashed, and its session's tree up to there. */
export interface Bookmark {
  session_id: string;
  log_index: number;
  tree: TreeSoFar;
}

export interface SessionPage {
  /** Of the sessions that this page added to. */
  trees: Map<string, TreeSoFar>;
  next?: Bookmark;
}

export async function hashSessionPage(workspace: Workspace, ids: string[], after?: Bookmark): Promise<SessionPage> {
  const { session_id = "", log_index = 0 } = after ?? {};
  // Ids are ASCII, so JavaScript and SQLite order them alike.
  const later = ids.filter((id) => id > session_id);
  const rows = await select<{ session_id: string; log_index: number; hash: string }>(
    workspace,
    sql`SELECT session_id, log_index, hash FROM thought_records WHERE session_id = ${session_id} AND log_index > ${log_index}
      UNION ALL SELECT session_id, log_index, hash FROM thought_records WHERE ${among(sql`session_id`, later)}
      ORDER BY session_id, log_index LIMIT ${PAGE_HASHES}`,
  );
  const page: SessionPage = { trees: new Map() };
  for (const [id, own] of Map.groupBy(rows, (row) => row.session_id)) {
    const tree = new SessionTree(id === session_id ? after?.tree : undefined);
    for (const { hash } of own) await tree.add(hash);
    page.trees.set(id, tree.soFar());
  }
  const last = rows[PAGE_HASHES - 1];
  if (last) page.next = { ...last, tree: page.trees.get(last.session_id) as TreeSoFar };
  return page;
}

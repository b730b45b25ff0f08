// Hashes sessions' records a page at a time, in a form that one invocation can hand to the next.

import { readSessionHashes } from "../history/records.ts";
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
  const rows = await readSessionHashes(
    workspace,
    ids,
    after && { key: after.session_id, index: after.log_index },
    PAGE_HASHES,
  );
  const page: SessionPage = { trees: new Map() };
  for (const [id, own] of Map.groupBy(rows, (row) => row.key)) {
    const tree = new SessionTree(id === after?.session_id ? after.tree : undefined);
    for (const { hash } of own) await tree.add(hash);
    page.trees.set(id, tree.soFar());
  }
  const last = rows[PAGE_HASHES - 1];
  if (last) page.next = { session_id: last.key, log_index: last.index, tree: page.trees.get(last.key) as TreeSoFar };
  return page;
}

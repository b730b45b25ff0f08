// What a page names but its reader cannot open, so that the page does not link to it.

import { sessions, tasks } from "../../schema/tables.ts";
import { among } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";

/** Those of `ids` that are outside a scoped workspace. It reads nothing there. */
export async function findHidden(workspace: Workspace, kind: "task" | "session", ids: string[]): Promise<string[]> {
  if (workspace === workspace.unscoped() || ids.length === 0) return [];
  const table = kind === "task" ? tasks : sessions;
  const shown = await workspace.db.select({ id: table.id }).from(table).where(among(table.id, ids));
  return ids.filter((id) => !shown.some((row) => row.id === id));
}

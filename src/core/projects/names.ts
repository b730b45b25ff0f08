import { sql } from "drizzle-orm";
import { select } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";

/** The first `limit` projects after `after` that a task or a policy names. */
export async function readProjectIds(workspace: Workspace, after: string, limit: number): Promise<string[]> {
  // Steps from one project to the next in the index, where DISTINCT would read every task.
  const named = await select<{ id: string }>(
    workspace,
    sql`WITH RECURSIVE next(id) AS (
        SELECT min(project_id) FROM tasks WHERE project_id > ${after}
        UNION ALL SELECT (SELECT min(project_id) FROM tasks WHERE project_id > next.id) FROM next WHERE id IS NOT NULL LIMIT ${limit})
      SELECT id FROM next WHERE id IS NOT NULL UNION SELECT id FROM projects WHERE id > ${after} ORDER BY id LIMIT ${limit}`,
  );
  return named.map(({ id }) => id);
}

/** The same for a scoped caller. Under a scope SQLite cannot step through the index, and would read every task. */
export async function readScopedProjectIds(
  workspace: Workspace,
  scope: string[],
  after: string,
  limit: number,
): Promise<string[]> {
  const named = await select<{ id: string }>(
    workspace,
    sql`SELECT DISTINCT own.value AS id FROM json_each(${JSON.stringify(scope)}) own WHERE own.value > ${after}
      AND (EXISTS (SELECT 1 FROM tasks WHERE project_id = own.value) OR EXISTS (SELECT 1 FROM projects WHERE projects.id = own.value))
      ORDER BY own.value LIMIT ${limit}`,
  );
  return named.map(({ id }) => id);
}

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { select } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";

/** Both belong in one transaction, where no other statement can run between them. */
export interface LiftedTriggers {
  lift: SQL[];
  putBack: SQL[];
}

/** `isLifted` is a condition on a trigger's row in `sqlite_master`. */
export async function liftTriggers(workspace: Workspace, isLifted: SQL): Promise<LiftedTriggers> {
  const triggers = await select<{ name: string; sql: string }>(
    workspace,
    sql`SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND ${isLifted}`,
  );
  return {
    lift: triggers.map(({ name }) => sql`DROP TRIGGER ${sql.identifier(name)}`),
    putBack: triggers.map((trigger) => sql.raw(trigger.sql)),
  };
}

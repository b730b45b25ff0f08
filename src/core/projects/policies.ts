import type { SQL } from "drizzle-orm";
import { isNotNull, sql } from "drizzle-orm";
import type { ProjectRow } from "../../schema/tables.ts";
import { projects } from "../../schema/tables.ts";
import { findRow } from "../ledger/rows.ts";
import { among } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";

export function findPolicy(
  workspace: Workspace,
  projectId: string | null,
): Promise<ProjectRow | undefined> | undefined {
  return projectId === null ? undefined : findRow(workspace, "project", projectId);
}

/** A guard for a plan that was judged on `policy`, or on there being none. */
export function policyChanged(projectId: string | null, policy: ProjectRow | undefined): SQL[] {
  if (projectId === null) return [];
  return [sql`(SELECT policy_index FROM ${projects} WHERE id = ${projectId}) IS NOT ${policy?.policy_index ?? null}`];
}

/** Returns a look-up of the checks that each of these projects requires. */
export async function readRequiredChecks(
  { db, settings }: Workspace,
  projectIds: (string | null)[],
): Promise<(projectId: string | null) => string[]> {
  const ids = projectIds.filter((id) => id !== null);
  const policies = ids.length === 0 ? [] : await db.select().from(projects).where(among(projects.id, ids));
  return (projectId) => policies.find(({ id }) => id === projectId)?.required_checks ?? settings.requiredChecks();
}

/** The policies that name any repository. */
export function readRepositoryPolicies({ db }: Workspace): Promise<ProjectRow[]> {
  return db.select().from(projects).where(isNotNull(projects.repositories));
}

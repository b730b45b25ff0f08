// Reads the ready tasks, in the order in which they are claimed.

import type { SQL } from "drizzle-orm";
import { and, eq, sql } from "drizzle-orm";
import { labelled, tasks } from "../../../schema/tables.ts";
import type { ClaimTask } from "../../../schema/tasks.ts";
import type { Readiness } from "../../../schema/vocabulary.ts";
import type { Principal } from "../../model/roles.ts";
import { ADMIN_ACTOR } from "../../model/roles.ts";
import { among, selectOne } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { taskConditions } from "./filters.ts";

const MAX_COUNTED = 50;

/** What a claim without an id may take. */
export type Wanted = Pick<ClaimTask, "project_id" | "label" | "assignee" | "parent_id"> & Pick<Principal, "projects">;

export interface Candidate {
  id: string;
  /** The live token that the task is assigned to, if any. Nobody else is handed it. */
  reserved_for: string | null;
}

export type NotReadyCounts = Record<Exclude<Readiness, "ready">, number>;

export function reservedFor(now: string): SQL<string | null> {
  return sql`iif(tasks.assignee = ${ADMIN_ACTOR}, tasks.assignee, (SELECT name FROM tokens WHERE name = tasks.assignee
    AND revoked_at IS NULL AND coalesce(expires_at > ${now}, TRUE)))`;
}

export function isOpenTo(actors: string[], now: string): SQL {
  return sql`coalesce(${among(reservedFor(now), actors)}, TRUE)`;
}

/** What follows SELECT for the wanted tasks of one readiness, in claiming order. `more` is a condition on the task. */
function fromWanted({ label, ...wanted }: Wanted, readiness: Readiness, now: string, more?: SQL): SQL {
  const conditions = and(more, ...taskConditions(wanted, now));
  if (label === undefined)
    return sql`FROM tasks WHERE ${and(eq(tasks.readiness, readiness), conditions)} ORDER BY claim_rank, log_index`;
  // A count by label alone needs no task's row.
  const task = conditions
    ? sql`CROSS JOIN tasks ON tasks.log_index = listed.log_index AND tasks.readiness = listed.readiness`
    : sql``;
  return sql`FROM ${labelled} listed ${task} WHERE ${and(sql`label = ${label} AND listed.readiness = ${readiness}`, conditions)}
    ORDER BY listed.claim_rank, listed.log_index`;
}

export function selectCandidates(wanted: Wanted, actors: string[], limit: number, now: string): SQL {
  // The dispatcher serves many callers in one read, so it applies each one's scope itself. The writer checks it again.
  const { projects } = wanted;
  const ready = (inScope?: SQL): SQL =>
    sql`${fromWanted(wanted, "ready", now, and(inScope, isOpenTo(actors, now)))} LIMIT ${limit}`;
  const columns = sql`tasks.id, ${reservedFor(now)} AS reserved_for`;
  if (projects && projects.length > 1 && wanted.label === undefined) {
    // The best of each project's best. One ordered walk would pass over the tasks of all other projects.
    return sql`SELECT ${columns} FROM json_each(${JSON.stringify([...new Set(projects)])}) project
      CROSS JOIN tasks ON tasks.log_index IN (SELECT log_index ${ready(sql`project_id = project.value`)})
      ORDER BY claim_rank, log_index LIMIT ${limit}`;
  }
  const inScope =
    projects && (projects.length === 1 ? eq(tasks.project_id, String(projects[0])) : among(tasks.project_id, projects));
  return sql`SELECT ${columns} ${ready(inScope)}`;
}

/** How many of the wanted tasks are not ready, by cause. */
export async function countNotReady(workspace: Workspace, wanted: Wanted): Promise<NotReadyCounts> {
  const now = new Date().toISOString();
  const count = (readiness: Readiness): SQL =>
    sql`(SELECT count(*) FROM (SELECT 1 ${fromWanted(wanted, readiness, now)} LIMIT ${MAX_COUNTED})) AS ${sql.identifier(readiness)}`;
  return selectOne(workspace, sql`SELECT ${count("blocked")}, ${count("waiting")}, ${count("claimed")}`);
}

export function describeNotReady({ blocked, waiting, claimed }: NotReadyCounts): string {
  const parts = Object.entries({ "blocked by dependencies or subtasks": blocked, waiting, claimed })
    .filter(([, count]) => count > 0)
    .map(([cause, count]) => `${count}${count === MAX_COUNTED ? " or more" : ""} ${cause}`);
  return parts.length > 0
    ? `No task is ready for you: ${parts.join(", ")}.`
    : "No open task matches, other than any that are assigned to others.";
}

// What a token with `projects` may write. To it, a task outside them does not exist.

import type { SessionRow, TaskRow } from "../../schema/tables.ts";
import type { Breach } from "./breach.ts";
import { refusalFor } from "./breach.ts";
import type { Facts } from "./facts.ts";
import { quote } from "./failure.ts";
import type { Principal } from "./roles.ts";
import { noSuchSession } from "./session.ts";
import type { States, Subject } from "./subjects.ts";
import { noSuchTask } from "./task.ts";

export function isInScope({ projects }: Principal, projectId: string | null): boolean {
  return projects === undefined || (projectId !== null && projects.includes(projectId));
}

export function beyondScope({ actor, projects = [] }: Principal, action: string): Breach {
  const cause = `${action} is beyond the scope of ${actor}, which is limited to ${projects.map(quote).join(", ")}.`;
  return { rule: "scope", code: "ERR_FORBIDDEN", cause, fields: { projects } };
}

/** The caller is told only that there is no such thing. An auditor is told why. */
function hidden(missing: Breach, cause: string): Breach {
  return { ...missing, rule: "scope", cause, message: refusalFor(missing).message };
}

export function needsTaskInScope(
  principal: Principal,
  id: string,
  task: Pick<TaskRow, "project_id"> | undefined,
): Breach | undefined {
  if (!task || isInScope(principal, task.project_id)) return undefined;
  return hidden(noSuchTask(id), `Task ${id} was outside the projects of ${principal.actor}.`);
}

export function needsOwnSession(
  principal: Principal,
  id: string,
  session: Pick<SessionRow, "actor"> | undefined,
): Breach | undefined {
  if (!session || principal.projects === undefined || session.actor === principal.actor) return undefined;
  return hidden(
    noSuchSession(id),
    `Session ${id} was not started by ${principal.actor}, whose token is limited to projects.`,
  );
}

interface Scoped {
  kind: string;
  task_id?: string;
  session_id?: string | null;
  project_id?: string | null;
}

/** Runs before the rule of every kind, so that no kind can forget it. An id that is taken shows in any case. */
export function needsScope(
  subject: Subject,
  before: States[Subject],
  entry: Scoped,
  { principal }: Facts,
): Breach | undefined {
  // A person's own tokens are held to their projects by the rule of their kind.
  if (principal.projects === undefined || subject === "token") return undefined;
  const { kind, task_id = "", session_id, project_id } = entry;
  if (subject === "session") {
    return kind === "session.started"
      ? undefined
      : needsOwnSession(principal, String(session_id), before as SessionRow);
  }
  if (subject !== "task") return beyondScope(principal, `An entry of kind ${kind}`);
  const isNew = kind === "task.created";
  const leavesScope = (isNew || project_id !== undefined) && !isInScope(principal, project_id ?? null);
  return (
    (isNew ? undefined : needsTaskInScope(principal, task_id, before as TaskRow)) ??
    (leavesScope
      ? {
          ...beyondScope(principal, "A task in any other project, or in none,"),
          remedy: "Set project_id to one of them.",
        }
      : undefined)
  );
}

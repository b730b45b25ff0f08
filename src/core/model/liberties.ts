// An agent may cancel or rewrite a task that somebody else made. A lead is then shown it, and a project can forbid it.

import type { TaskRow } from "../../schema/tables.ts";
import type { Liberty, State } from "../../schema/vocabulary.ts";
import { LIBERTIES } from "../../schema/vocabulary.ts";
import type { Breach } from "./breach.ts";
import type { Facts } from "./facts.ts";
import type { Stamp } from "./kind.ts";
import { rulesOf } from "./kind.ts";
import type { Principal } from "./roles.ts";
import { hasRole } from "./roles.ts";

interface Patch {
  status?: State;
  /** The names of the texts that it sets. */
  prose?: string[];
  description?: null;
}

/** What a patch does, of the things that a project can reserve. Cancelling comes first. */
export function libertiesOf({ status, prose, description }: Patch): Liberty[] {
  const taken = { cancel: status === "CANCELLED", rewrite: prose !== undefined || description === null };
  return LIBERTIES.filter((liberty) => taken[liberty]);
}

export function mayTakeLiberty(patch: Patch, principal: Principal): boolean {
  return !hasRole(principal, "lead") && libertiesOf(patch).length > 0;
}

/** Rules 3 began to mark such a patch, as `of_another`. */
export function needsLibertyAllowed(
  { id }: TaskRow,
  patch: Patch & Pick<Stamp, "rules"> & { of_another?: true },
  { principal, trail, formerPolicy }: Facts,
): Breach | undefined {
  if (rulesOf(patch) < 3 || !mayTakeLiberty(patch, principal) || trail?.creator === principal.actor) return undefined;
  const reserved = libertiesOf(patch).find((liberty) => formerPolicy?.leads_only?.includes(liberty));
  if (reserved) {
    const cause = `In this project only a lead may ${reserved} a task that somebody else made, as ${id} was.`;
    const remedy = "Say why with task_comment, as a question, and release the task.";
    return { rule: "policy", code: "ERR_FORBIDDEN", cause, remedy, unlessThereIs: "policy" };
  }
  if (patch.of_another) return undefined;
  return {
    rule: "policy",
    code: "ERR_FORBIDDEN",
    cause: `The change to ${id} hides that the task was somebody else's.`,
  };
}

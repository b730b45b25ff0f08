// The gate `independent`: an approval by somebody who had no part in the work, neither themselves nor through their agents.

import type { TaskRow } from "../../schema/tables.ts";
import type { Gate } from "../../schema/vocabulary.ts";
import type { Unmet } from "./breach.ts";
import type { Trail, Worker } from "./facts.ts";

const NEEDS_INDEPENDENT_APPROVAL: Unmet = {
  field: "independent",
  cause: "The task has no approval from a lead who neither worked on it nor owns a token that did.",
  remedy: "Move it to VERIFY, and call task_release with finish.",
  can_wait: true,
};

export function isMetByApproval({ field, cause }: Unmet): boolean {
  return field === "approval" || cause === NEEDS_INDEPENDENT_APPROVAL.cause;
}

export function asksForApproval(gates: Gate[]): boolean {
  return gates.includes("approval") || gates.includes("independent");
}

export function hadPart(person: string, workers: Worker[]): boolean {
  return workers.some(({ actor, owner }) => actor === person || owner === person);
}

/** Gives the index of the latest approval that meets the gate, or else what is missing. */
export function judgeIndependence({ approvals }: TaskRow, { workers = [], approvals: indexes }: Trail): number | Unmet {
  const unknown = workers.find(({ holder, owner }) => holder === null && owner === null);
  if (unknown) {
    return {
      field: "independent",
      cause: `${unknown.actor} worked on the task, and that token is neither a person's, a job's nor owned. So no approval can be shown to be independent of it.`,
      remedy: "Ask a lead to remove the gate, or to have the work done again in a new task.",
      can_wait: true,
    };
  }
  const approval = approvals.findLast(({ actor }) => !hadPart(actor, workers));
  return (approval && indexes?.[approval.task_seq]) ?? NEEDS_INDEPENDENT_APPROVAL;
}

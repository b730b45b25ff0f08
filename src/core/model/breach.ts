import type { Gate } from "../../schema/vocabulary.ts";
import type { ErrorCode } from "./failure.ts";
import { Failure } from "./failure.ts";

export type RuleName =
  | "shape"
  | "rules"
  | "role"
  | "existence"
  | "move"
  | "lease"
  | "gate"
  | "approval"
  | "session"
  | "subtasks"
  | "wait"
  | "policy"
  | "attempts"
  | "scope"
  | "transcript";

/** Why a rule does not allow an entry. A writer refuses with it, and a verifier reports it.
 * A function named `needsX` returns one if X does not hold. */
export interface Breach {
  rule: RuleName;
  code: ErrorCode;
  /** What is wrong, in words that suit a caller and an auditor alike. */
  cause: string;
  /** What the caller can do about it. */
  remedy?: string;
  /** For the caller, where cause and remedy in a row would not read well. */
  message?: string;
  fields?: Record<string, unknown>;
  /** The HTTP status, where it is not the code's own. */
  status?: number;
  /** One more entry of this sort could have allowed it. A task's proof cannot show that there was none. */
  unlessThereIs?: "token" | "policy" | "CI result";
}

export function refusalFor({ code, cause, remedy, message, fields, status }: Breach): Failure {
  return new Failure(code, message ?? (remedy ? `${cause} ${remedy}` : cause), fields, status);
}

export function enforce(breach: Breach | undefined): void {
  if (breach) throw refusalFor(breach);
}

/** Something that DONE still needs. */
export interface Unmet {
  field: Gate | "thought_record" | "subtasks";
  cause: string;
  /** The call that would meet it. */
  remedy: string;
  /** Set where it can come without an agent: from CI that is still running, from a lead, or from a merge. */
  can_wait?: true;
}

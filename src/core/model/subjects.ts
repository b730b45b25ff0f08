// What entries are about. The state of each subject is the fold of its entries.

import type { ProjectRow, SessionRow, TaskRow, TokenRow } from "../../schema/tables.ts";
import type { PlacedResult } from "./ci/result.ts";
import type { PlacedPullEvent } from "./pulls/event.ts";

export interface States {
  task: TaskRow;
  session: SessionRow;
  token: TokenRow;
  project: ProjectRow;
  /** The CI results on one commit. */
  commit: readonly PlacedResult[];
  /** The events of one pull request, in ledger order. */
  pull: readonly PlacedPullEvent[];
  /** The ledger itself, which has no state but its entries. */
  ledger: undefined;
}

export type Subject = keyof States;

/** The field of an entry that names its subject. */
export const SUBJECT_KEYS = {
  task: "task_id",
  session: "session_id",
  token: "name",
  project: "name",
  commit: "commit",
  pull: "name",
  ledger: undefined,
} as const satisfies Record<Subject, string | undefined>;

// What a rule may know besides its subject's state. Writers read it from D1, and verifiers gather it in a replay.

import type { ProjectRow, SessionRow, TaskRow, TokenRow } from "../../schema/tables.ts";
import type { PlacedResult } from "./ci/result.ts";
import type { PlacedPullEvent } from "./pulls/event.ts";
import type { Principal } from "./roles.ts";

export type Worker = { actor: string } & Pick<TokenRow, "holder" | "owner">;

/** A token's projects are in its first entry, and have no column. */
export type ScopedToken = TokenRow & Pick<Principal, "projects">;

/** What the gates need to know of a task's own entries, beyond its row. */
export interface Trail {
  /** Who made the task. */
  creator?: string;
  /** The entry that made the task, or last sent it back or reopened it. `time` is in milliseconds. */
  start?: { index: number; time: number };
  /** The index of the latest thought. */
  thought?: number;
  /** The latest reflection. */
  reflection?: { index: number; task_seq: number };
  /** Who wrote a thought. Rules ask only about approvers, so a writer may leave others out. */
  authors?: string[];
  /** Who claimed it. Only a replay keeps this, to find the `workers`. */
  holders?: string[];
  /** Who held the task or wrote a thought on it. Only the gate `independent` needs them. */
  workers?: Worker[];
  /** The index of each standing approval, by its `task_seq`. */
  approvals?: Record<number, number>;
  /** Who wrote the first part of each transcript. */
  transcriptOwners?: Map<string, string>;
}

/** A fact that is left out counts as "there is none". */
export interface Facts {
  principal: Principal;
  /** Of the entry's task. */
  trail?: Trail;
  /** On the commit that the task names once the entry is folded. */
  ciResults?: readonly PlacedResult[];
  /** The events of each pull request that ever had that commit as its head. */
  pulls?: (readonly PlacedPullEvent[])[];
  /** Of the project that the task is in once the entry is folded, and of the one that it leaves. */
  policy?: ProjectRow;
  formerPolicy?: ProjectRow;
  /** The task that the entry's task is under once the entry is folded. */
  parent?: Pick<TaskRow, "status" | "deleted_at" | "project_id">;
  openSubtasks?: number;
  /** Who wrote the record that a thought supersedes. */
  supersededAuthor?: Principal;
  /** The person who is to own a new token. */
  owner?: ScopedToken;
  /** The session that a thought names. */
  session?: Pick<SessionRow, "closed_at" | "actor">;
}

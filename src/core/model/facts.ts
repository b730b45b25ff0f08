// What a rule may know besides its subject's state. Writers read it from D1, and verifiers gather it in a replay.

import type { ProjectRow, SessionRow, TaskRow } from "../../schema/tables.ts";
import type { PlacedResult } from "./ci/result.ts";
import type { PlacedPullEvent } from "./pulls/event.ts";
import type { Principal } from "./roles.ts";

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
  /** The session that a thought names. */
  session?: Pick<SessionRow, "closed_at" | "actor">;
}

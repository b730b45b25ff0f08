// Where the entries are that a task's state rests on. They are noted while its row is compared with its entries.

import type { Approval, TaskRow } from "../../schema/tables.ts";
import type { RowFinding } from "../audit/verify/rows.ts";
import { checkRows } from "../audit/verify/rows.ts";
import { countingApprovals } from "../model/gates.ts";
import type { Entry } from "../model/registry.ts";
import { isOpen } from "../model/subtasks.ts";
import type { Workspace } from "../platform/workspace.ts";

export interface PlacedApproval {
  index: number;
  actor: string;
  /** Its approver went on to write a thought on the task, before the task's end. */
  isVoid: boolean;
}

/** A task's approvals, and the index at which it ended with them. */
interface Round {
  approvals: Approval[];
  endedAt: number;
}

const NOT_ENDED = Number.POSITIVE_INFINITY;

export class Landmarks {
  /** The index of each change, by its `task_seq`, in order. */
  readonly changes = new Map<number | null | undefined, number>();
  readonly claims: number[] = [];
  /** The questions that nobody has answered, oldest first. */
  questions: number[] = [];
  /** Reopening empties a task's approvals, but does not undo what they let through. The last round is the current one. */
  private readonly rounds: Round[] = [{ approvals: [], endedAt: NOT_ENDED }];
  private task: TaskRow | undefined;

  add(entry: Entry, index: number, task: TaskRow | undefined): void {
    this.task = task;
    this.changes.set(entry.task_seq, index);
    if (entry.kind === "task.claimed") this.claims.push(index);
    if (entry.kind === "task.commented" && entry.question) this.questions.push(index);
    if (!task?.question) this.questions = [];
    const ended = entry.kind === "task.reopened" ? undefined : this.rounds.pop();
    const endedAt = task && !isOpen(task) ? Math.min(ended?.endedAt ?? index, index) : NOT_ENDED;
    this.rounds.push({ approvals: task?.approvals ?? [], endedAt });
  }

  /** The entries that hold the task's latest change, its title and, if wanted, its description. */
  supporting(withDescription: boolean): number[] {
    const { task_seq, title_seq, description_seq } = this.task ?? {};
    return [task_seq, title_seq, ...(withDescription ? [description_seq] : [])].flatMap(
      (seq) => this.changes.get(seq) ?? [],
    );
  }

  approvers(): string[] {
    return [...new Set(this.rounds.flatMap(({ approvals }) => approvals.map(({ actor }) => actor)))];
  }

  /** The approvals of each round. `firstThoughtOf` gives the index of an approver's first thought on the task. */
  placeApprovals(firstThoughtOf: (actor: string) => number): PlacedApproval[][] {
    return this.rounds.map(({ approvals, endedAt }) => {
      const counting = countingApprovals(
        approvals,
        this.approvers().filter((actor) => firstThoughtOf(actor) < endedAt),
      );
      return approvals.map((approval) => ({
        index: this.changes.get(approval.task_seq) as number,
        actor: approval.actor,
        isVoid: !counting.includes(approval),
      }));
    });
  }
}

/** Compares the tasks' rows with their entries. Has landmarks for each of `ids`. */
export async function readLandmarks(
  workspace: Workspace,
  ids: string[],
): Promise<{ landmarks: Map<string, Landmarks>; findings: RowFinding[] }> {
  const landmarks = new Map(ids.map((id) => [id, new Landmarks()]));
  const findings = await checkRows(workspace, "task", ids, {
    observe: (id, entry, index, task) => landmarks.get(id)?.add(entry, index, task as TaskRow),
  });
  return { landmarks, findings };
}

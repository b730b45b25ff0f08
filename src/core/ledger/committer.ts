// Lets plans that are waiting share one D1 call. D1 runs one call at a time, and each write takes it milliseconds.

import { isRolledBack } from "../platform/faults.ts";
import { Serial } from "../platform/serial.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Change, Commit } from "./commit.ts";
import { commitNow } from "./commit.ts";

/**
 * In UTF-16 units. Larger batches are no faster, and hold D1 for longer. A write that is larger by itself waits
 * in a line of its own, so that small writes don't wait behind it.
 */
const MAX_BATCH_SIZE = 500_000;
const MAX_BATCH_STATEMENTS = 200;
/** While writers compete, a moment's wait lets more of them share a commit. A lone writer never waits. */
const GATHER_MS = 1;
const MAX_GATHER_ROUNDS = 4;

/** Changes that are stored all or none. */
interface Unit {
  workspace: Workspace;
  changes: Change[];
  size: number;
  statements: number;
  resolve(indexes: (number | null)[]): void;
  reject(error: unknown): void;
}

function sum<Item>(items: Item[], measure: (item: Item) => number): number {
  return items.reduce((total, item) => total + measure(item), 0);
}

function sizeOf({ drafts }: Change): number {
  return sum(drafts, ({ text, detail = "", content = "" }) => text.length + detail.length + content.length);
}

/**
 * A rolled-back batch does not say whose statement failed. Halving it finds out, in the same order, so
 * only the unit at fault hears of the error. Any other failure may have committed, and goes to all.
 */
async function commitUnits(units: Unit[]): Promise<void> {
  try {
    const indexes = await commitNow(
      (units[0] as Unit).workspace,
      units.flatMap(({ changes }) => changes),
    );
    for (const { changes, resolve } of units) resolve(indexes.splice(0, changes.length));
  } catch (error) {
    if (units.length > 1 && isRolledBack(error)) {
      const half = Math.ceil(units.length / 2);
      await commitUnits(units.slice(0, half));
      await commitUnits(units.slice(half));
    } else {
      for (const { reject } of units) reject(error);
    }
  }
}

/** Commits one batch at a time, in order of arrival. */
class CommitLine {
  readonly waiting: Unit[] = [];
  private readonly turns = new Serial();
  private isContended = false;

  /** Each batch is sent by the call of its first unit. One loop for all would use up the D1 calls of one invocation. */
  add(unit: Unit): void {
    this.waiting.push(unit);
    void this.turns.run(async () => {
      if (this.waiting[0] !== unit) return;
      if (this.isContended) await this.gather();
      const batch = this.takeBatch();
      await commitUnits(batch);
      this.isContended = batch.length > 1 || this.waiting.length > 0;
    });
  }

  /** Waits for as long as more keep coming, up to a limit. */
  private async gather(): Promise<void> {
    for (let round = 0, count = 0; round < MAX_GATHER_ROUNDS && this.waiting.length > count; round++) {
      count = this.waiting.length;
      await scheduler.wait(GATHER_MS);
    }
  }

  private takeBatch(): Unit[] {
    let [size, statements] = [0, 0];
    const overflow = this.waiting.findIndex((unit) => {
      size += unit.size;
      statements += unit.statements;
      return size > MAX_BATCH_SIZE || statements > MAX_BATCH_STATEMENTS;
    });
    return this.waiting.splice(0, overflow < 0 ? this.waiting.length : Math.max(overflow, 1));
  }
}

export class Committer {
  private readonly ordinary = new CommitLine();
  private readonly bulky = new CommitLine();

  readonly commit: Commit = (workspace, changes) =>
    new Promise((resolve, reject) => {
      const size = sum(changes, sizeOf);
      // A change with a guard or a row also needs its own two inserts, for entry and receipt.
      const statements = sum(changes, ({ guards = [], rows = [] }) => (guards.length + rows.length) * 3);
      const line = size > MAX_BATCH_SIZE ? this.bulky : this.ordinary;
      line.add({ workspace, changes, size, statements, resolve, reject });
    });
}

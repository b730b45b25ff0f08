// A queue for each task of one writer. A task's writes run in order, and tasks don't wait for each other.

import { receiptId } from "../../ledger/receipts.ts";
import { unavailable } from "../../model/failure.ts";
import { Batcher, takeWhileFitting } from "../../platform/batcher.ts";
import type { TaskWrite } from "../plans/context.ts";

// Sizes count UTF-16 units of text, plus a fixed amount for each record or command.
export const OVERHEAD = 1000;
const MAX_GROUP_SIZE = 2_000_000;
/** The most that may wait on one task. It is below the writer's bound, so that a flooded task leaves room for the others. */
const TASK_BOUND = { size: 12_000_000, length: 1000 };
/** The most that a writer may hold, waiting or running. */
const WRITER_BOUND = { size: 20_000_000, length: 5000 };

/** Runs writes of one task together, and settles each. */
export type Runner<Each, Result> = (writes: Each[]) => Promise<PromiseSettledResult<Result>[]>;

interface QueuedWrite {
  write: TaskWrite;
  size: number;
  /** Writes in a row with the same runner form one group. */
  runner: Runner<never, unknown>;
}

function pick(waiting: QueuedWrite[]): QueuedWrite[] {
  const receipts = new Set<string>();
  let total = 0;
  return takeWhileFitting(waiting, ({ write, size, runner }) => {
    // Two tries of one write must not share a transaction. The later one waits, and then finds the earlier.
    const isRepeat = receipts.has(receiptId(write.receipt));
    receipts.add(receiptId(write.receipt));
    total += size;
    return runner === waiting[0]?.runner && !isRepeat && total <= MAX_GROUP_SIZE;
  });
}

function run(group: QueuedWrite[]): Promise<PromiseSettledResult<unknown>[]> {
  return (group[0] as QueuedWrite).runner(group.map(({ write }) => write as never));
}

export class TaskQueues {
  /** A task is here for as long as one of its writes waits or runs. */
  private readonly queues = new Map<string, Batcher<QueuedWrite, unknown>>();
  private readonly held = { size: 0, length: 0 };

  async add<Each extends TaskWrite, Result>(write: Each, size: number, runner: Runner<Each, Result>): Promise<Result> {
    const { taskId } = write;
    const queue = this.queues.get(taskId) ?? new Batcher({ pick, run, onIdle: () => this.queues.delete(taskId) });
    const waitingSize = [...queue.waiting.keys()].reduce((sum, queued) => sum + queued.size, size);
    if (queue.waiting.size >= TASK_BOUND.length || waitingSize > TASK_BOUND.size)
      throw unavailable("Too many writes are waiting on this task.");
    if (this.held.length >= WRITER_BOUND.length || this.held.size + size > WRITER_BOUND.size)
      throw unavailable("Too many writes are waiting.");
    this.queues.set(taskId, queue);
    this.held.size += size;
    this.held.length++;
    try {
      return (await queue.add({ write, size, runner })) as Result;
    } finally {
      this.held.size -= size;
      this.held.length--;
    }
  }
}

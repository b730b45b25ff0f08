// A queue for each task of one writer. A task's writes run in order, and tasks don't wait for each other.

import { receiptId } from "../../ledger/receipts.ts";
import type { Settled, Written } from "../../ledger/write.ts";
import { unwrap } from "../../ledger/write.ts";
import { unavailable } from "../../model/failure.ts";
import { Serial } from "../../platform/serial.ts";
import type { TaskWrite } from "../context.ts";

// Sizes count UTF-16 units of text, plus a fixed amount for each record or command.
export const OVERHEAD = 1000;
const MAX_GROUP_SIZE = 2_000_000;
/** Of what waits on one task. It is below the writer's bound, so that a flooded task leaves room for the others. */
const TASK_BOUND = { size: 12_000_000, length: 1000 };
/** Of all that a writer holds, waiting or running. */
const WRITER_BOUND = { size: 20_000_000, length: 5000 };
/** While a task's writers compete, a moment's wait lets more of them join the next group. */
const GATHER_MS = 1;

/** Runs writes of one task together, and settles each. */
export type Runner<Each, Result> = (writes: Each[]) => Promise<Settled<Result>[]>;

interface Job {
  write: TaskWrite;
  size: number;
  /** Jobs in a row with the same runner form one group. */
  runner: Runner<never, unknown>;
  settle(settled: Settled<unknown>): void;
}

interface Queue {
  jobs: Job[];
  turns: Serial;
  size: number;
}

function takeGroup(queue: Queue): Job[] {
  const runner = queue.jobs[0]?.runner;
  const receipts = new Set<string>();
  let size = 0;
  for (const job of queue.jobs) {
    const receipt = receiptId(job.write.receipt);
    // Two tries of one write must not share a transaction. The later one waits, and then finds the earlier.
    if (job.runner !== runner || receipts.has(receipt) || (size > 0 && size + job.size > MAX_GROUP_SIZE)) break;
    receipts.add(receipt);
    size += job.size;
  }
  queue.size -= size;
  return queue.jobs.splice(0, receipts.size);
}

export class TaskQueues {
  /** A task is here for as long as one of its writes waits or runs. */
  private readonly queues = new Map<string, Queue>();
  private readonly held = { size: 0, length: 0 };

  async add<Each extends TaskWrite, Result>(
    write: Each,
    size: number,
    runner: Runner<Each, Result>,
  ): Promise<Written<Result>> {
    const queue = this.queues.get(write.taskId) ?? { jobs: [], size: 0, turns: new Serial() };
    if (queue.jobs.length >= TASK_BOUND.length || queue.size + size > TASK_BOUND.size) {
      throw unavailable("Too many writes are waiting on this task.");
    }
    if (this.held.length >= WRITER_BOUND.length || this.held.size + size > WRITER_BOUND.size) {
      throw unavailable("Too many writes are waiting.");
    }
    const settled = new Promise<Settled<unknown>>((settle) => queue.jobs.push({ write, size, runner, settle }));
    queue.size += size;
    this.held.size += size;
    this.held.length++;
    this.queues.set(write.taskId, queue);
    // Each group is run by the call of its first write. One loop for all would use up the D1 calls of one invocation.
    void queue.turns.run(async () => queue.jobs[0]?.write === write && this.runGroup(write.taskId, queue));
    try {
      return unwrap(await settled) as Written<Result>;
    } finally {
      this.held.size -= size;
      this.held.length--;
    }
  }

  private async runGroup(taskId: string, queue: Queue): Promise<void> {
    const group = takeGroup(queue);
    const outcomes = await (group[0] as Job)
      .runner(group.map(({ write }) => write as never))
      .catch((error: unknown) => group.map(() => ({ error })));
    for (const [position, { settle }] of group.entries()) settle(outcomes[position] as Settled<unknown>);
    if (group.length > 1) await scheduler.wait(GATHER_MS);
    if (queue.jobs.length === 0) this.queues.delete(taskId);
  }
}

// Group commit: lets plans that are waiting share one D1 call. D1 runs one call at a time, and each write takes it milliseconds.

import { Batcher, takeWhileFitting } from "../platform/batcher.ts";
import { isRolledBack } from "../platform/faults.ts";
import { fulfilled, rejected } from "../platform/settled.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Commit } from "./commit.ts";
import { commitNow } from "./commit.ts";
import type { Plan } from "./plan.ts";

/**
 * In UTF-16 units. Larger batches are no faster, and hold D1 for longer. A write that is larger by itself waits
 * in a queue of its own, so that small writes don't wait behind it.
 */
const MAX_BATCH_SIZE = 500_000;
const MAX_BATCH_STATEMENTS = 200;

/** Plans that are stored all or none. */
interface Transaction {
  workspace: Workspace;
  plans: Plan[];
  size: number;
}

type Indexes = Awaited<ReturnType<Commit>>;

function sum<Item>(items: Item[], measure: (item: Item) => number): number {
  return items.reduce((total, item) => total + measure(item), 0);
}

function pick(waiting: Transaction[]): Transaction[] {
  let [size, statements] = [0, 0];
  return takeWhileFitting(waiting, (transaction) => {
    size += transaction.size;
    // A plan with a guard or a row also needs its own two inserts, for entry and receipt.
    statements += sum(transaction.plans, ({ guards = [], rows = [] }) => (guards.length + rows.length) * 3);
    return size <= MAX_BATCH_SIZE && statements <= MAX_BATCH_STATEMENTS;
  });
}

/**
 * A rolled-back batch does not say whose statement failed. Halving it finds out, in the same order, so
 * only the transaction at fault hears of the error. Any other failure may have committed, and goes to all.
 */
async function run(batch: Transaction[]): Promise<PromiseSettledResult<Indexes>[]> {
  try {
    const indexes = await commitNow(
      (batch[0] as Transaction).workspace,
      batch.flatMap(({ plans }) => plans),
    );
    return batch.map(({ plans }) => fulfilled(indexes.splice(0, plans.length)));
  } catch (error) {
    if (batch.length === 1 || !isRolledBack(error)) return batch.map(() => rejected(error));
    const half = Math.ceil(batch.length / 2);
    return [...(await run(batch.slice(0, half))), ...(await run(batch.slice(half)))];
  }
}

export class Committer {
  private readonly ordinary = new Batcher({ pick, run });
  private readonly bulky = new Batcher({ pick, run });

  readonly commit: Commit = (workspace, plans) => {
    const drafts = plans.flatMap((plan) => plan.drafts);
    const size = sum(drafts, ({ text, detail = "", content = "" }) => text.length + detail.length + content.length);
    return (size > MAX_BATCH_SIZE ? this.bulky : this.ordinary).add({ workspace, plans, size });
  };
}

import { Serial } from "./serial.ts";
import { rejected, unwrap } from "./settled.ts";

/** While callers compete, a moment's wait lets more of them join the next batch. A lone caller never waits. */
const GATHER_MS = 1;
const MAX_GATHER_ROUNDS = 4;

export interface Batching<Item, Result> {
  /** Chooses the next batch from all that wait. It must take the first. */
  pick(waiting: Item[]): Item[];
  /** Settles each item of the batch, in its order. If it throws, all of them fail. */
  run(batch: Item[]): Promise<PromiseSettledResult<Result>[]>;
  /** Called once nothing waits or runs. */
  onIdle?(): void;
}

/**
 * Runs waiting items in batches, one batch at a time. Each batch is run by the call that added its first item, because one
 * loop for all would use up the D1 calls of a single invocation.
 */
export class Batcher<Item extends object, Result> {
  readonly waiting = new Map<Item, (settled: PromiseSettledResult<Result>) => void>();
  private readonly turns = new Serial();

  constructor(private readonly batching: Batching<Item, Result>) {}

  async add(item: Item): Promise<Result> {
    const settled = new Promise<PromiseSettledResult<Result>>((settle) => this.waiting.set(item, settle));
    void this.turns.run(async () => this.waiting.has(item) && this.runBatch());
    return unwrap(await settled);
  }

  private async runBatch(): Promise<void> {
    const batch = this.batching.pick([...this.waiting.keys()]);
    const settlers = batch.map((item) => this.waiting.get(item));
    for (const item of batch) this.waiting.delete(item);
    const results = await this.batching.run(batch).catch((reason: unknown) => batch.map(() => rejected(reason)));
    for (const [position, result] of results.entries()) settlers[position]?.(result);
    if (batch.length > 1 || this.waiting.size > 0) await this.gather();
    if (this.waiting.size === 0) this.batching.onIdle?.();
  }

  /** Waits for as long as more keep coming, up to a limit. */
  private async gather(): Promise<void> {
    for (let round = 0, count = -1; round < MAX_GATHER_ROUNDS && this.waiting.size > count; round++) {
      count = this.waiting.size;
      await scheduler.wait(GATHER_MS);
    }
  }
}

/** The longest prefix of `items` for which `fits` holds at each step, and at least the first. */
export function takeWhileFitting<Item>(items: Item[], fits: (item: Item) => boolean): Item[] {
  const end = items.findIndex((item, position) => !fits(item) && position > 0);
  return end < 0 ? items : items.slice(0, end);
}

import type { Env } from "../env.ts";
import { Failure, unavailable } from "../errors.ts";
import { backOff, isGuardAbort, isTransient } from "../faults.ts";
import { type Change, commit, type Draft } from "./commit.ts";
import { findReceipt, isCallers, type Receipt } from "./receipts.ts";

const MAX_ATTEMPTS = 8;

/** Called after a failed try: throws unless another one could help, and waits for it. */
export async function prepareRetry(error: unknown, attempt: number): Promise<void> {
  if (!isGuardAbort(error) && !isTransient(error)) throw error;
  if (attempt < MAX_ATTEMPTS) return backOff(attempt + 1);
  throw isGuardAbort(error) ? unavailable("Other writes kept getting in first.") : error;
}

export interface Plan extends Pick<Change, "rows" | "staleIf"> {
  draft: Draft;
}

export interface Written {
  /** The write's entry, or null if it changed nothing. */
  index: number | null;
  /** An earlier request or try made the write, so the last plan is not what was committed. */
  repeated: boolean;
}

/**
 * Commits one entry at most once. `plan` reads, judges and drafts; it runs again if what it read went stale.
 * It throws a Failure to refuse, and returns undefined when there is nothing to change.
 */
export async function writeOnce(
  { env, receipt }: { env: Env; receipt: Receipt },
  plan: (at: string) => Promise<Plan | undefined>,
): Promise<Written> {
  let refusal: Failure | undefined;
  for (let attempt = 1; ; attempt++) {
    try {
      // The first try doesn't look for a receipt: if there is one, its primary key aborts the commit.
      const earlier = attempt > 1 && (await findReceipt(env, receipt));
      if (earlier) return { index: earlier.log_index, repeated: true };
      if (refusal) break;

      const planned = await plan(new Date().toISOString()).catch((error: unknown) => {
        if (!(error instanceof Failure)) throw error;
        refusal = error;
      });
      // A refusal may be the echo of this very write, so it stands only once no receipt is found.
      if (refusal) continue;
      if (!planned && !isCallers(receipt)) return { index: null, repeated: false };
      const drafts = planned ? [planned.draft] : [];
      const receipts = [{ ...receipt, position: planned ? 0 : null }];
      return { index: await commit(env, { ...planned, drafts, receipts }), repeated: false };
    } catch (error) {
      await prepareRetry(error, attempt);
    }
  }
  throw refusal;
}

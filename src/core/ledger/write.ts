// The one retry loop. Every write is stored through it, at most once.

import { Failure } from "../model/failure.ts";
import { backOff, isGuardAbort, isRolledBack, isTransient } from "../platform/faults.ts";
import { fulfilled, rejected, unwrap } from "../platform/settled.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Commit } from "./commit.ts";
import { commitNow } from "./commit.ts";
import type { Author, Plan, Planned } from "./plan.ts";
import type { Write } from "./receipts.ts";
import { findEarlier, isCallers, sealReceipt } from "./receipts.ts";

const MAX_ATTEMPTS = 8;

export interface Attempt {
  /** The time that this try's entries bear. */
  at: string;
  /** An earlier try failed, so nothing that was remembered from before it can be trusted. */
  isRetry: boolean;
  /** The last try failed because another write got in first. */
  wasStale: boolean;
}

/** What to do about one write: store a plan, refuse it, or (undefined) succeed with nothing to change. */
export type PlanOrRefusal<Result> = Planned<Result> | Failure | undefined;

export interface Written<Result> {
  /** The write's first entry, or null if it changed nothing. */
  index: number | null;
  /** Absent if it changed nothing, or if an earlier request or try had stored it. */
  result?: Result;
}

export function refusalOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  throw error;
}

/**
 * Stores writes that are planned together, and settles each on its own. `planAll` reads, judges and drafts,
 * and runs again whenever a try fails.
 */
export async function writeAll<Each extends Write, Result>(
  workspace: Workspace,
  writes: Each[],
  planAll: (pending: Each[], attempt: Attempt) => Promise<PlanOrRefusal<Result>[]>,
  commit: Commit = commitNow,
): Promise<PromiseSettledResult<Written<Result>>[]> {
  const settled = new Map<Each, PromiseSettledResult<Written<Result>>>();
  const unsettled = (): Each[] => writes.filter((write) => !settled.has(write));
  const settleRepeats = async (some: Each[]): Promise<void> => {
    for (const [position, earlier] of (await findEarlier(workspace, some)).entries()) {
      if (earlier)
        settled.set(some[position] as Each, earlier instanceof Failure ? rejected(earlier) : fulfilled(earlier));
    }
  };

  for (let attempt = 1, wasStale = false; settled.size < writes.length; attempt++) {
    try {
      // A failed try may have been stored after all. The first try need not look, since a duplicate receipt aborts its commit.
      if (attempt > 1) await settleRepeats(unsettled());
      const pending = unsettled();
      if (pending.length === 0) break;

      const plans = await planAll(pending, { at: new Date().toISOString(), isRetry: attempt > 1, wasStale });
      const refused = new Map<Each, Failure>();
      const accepted = new Map<Each, Plan & { result?: Result }>();
      for (const [position, write] of pending.entries()) {
        const plan = plans[position];
        if (plan instanceof Failure) refused.set(write, plan);
        else if (!plan && !isCallers(write.receipt)) settled.set(write, fulfilled({ index: null }));
        else {
          const receipt = await sealReceipt(await workspace.keys(), write, plan?.drafts[0]?.text);
          accepted.set(write, { drafts: [], ...plan, receipt });
        }
      }

      const indexes = accepted.size > 0 ? await commit(workspace, [...accepted.values()]) : [];
      for (const [write, { result }] of accepted)
        settled.set(write, fulfilled({ index: indexes.shift() ?? null, result }));

      // An earlier try of this same write can be the cause of a refusal ("already exists"), so look for one first.
      if (refused.size > 0) await settleRepeats([...refused.keys()]);
      for (const [write, error] of refused) if (!settled.has(write)) settled.set(write, rejected(error));
    } catch (error) {
      const pending = unsettled();
      wasStale = isGuardAbort(error);
      if ((wasStale || isTransient(error)) && attempt < MAX_ATTEMPTS) {
        await backOff(attempt + 1);
      } else if (isRolledBack(error) && !wasStale && pending.length > 1) {
        // The database objects to one of them, and the others must not fail with it.
        for (const write of pending)
          settled.set(
            write,
            (await writeAll(workspace, [write], planAll, commit))[0] as PromiseSettledResult<Written<Result>>,
          );
      } else {
        for (const write of pending) settled.set(write, rejected(error));
      }
    }
  }
  return writes.map((write) => settled.get(write) as PromiseSettledResult<Written<Result>>);
}

/** For a write of no task, which needs no queue. `plan` throws a Failure to refuse. */
export async function writeOnce<Result>(
  { workspace, principal, receipt }: Omit<Author, "at"> & Write,
  plan: (author: Author & Attempt) => Promise<Planned<Result> | undefined>,
): Promise<Written<Result>> {
  const [settled] = await writeAll(workspace.unscoped(), [{ receipt }], async (_writes, attempt) => [
    await plan({ workspace, principal, ...attempt }).catch(refusalOf),
  ]);
  return unwrap(settled);
}

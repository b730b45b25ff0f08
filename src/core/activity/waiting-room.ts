import { DurableObject } from "cloudflare:workers";
import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { HISTORY_SIZE } from "../history/sql.ts";
import { LOOK_AFTER_MS } from "../ledger/followers.ts";
import { Failure } from "../model/failure.ts";
import type { Waiter } from "../operation/waiting.ts";
import { selectAll } from "../platform/database.ts";
import type { Env } from "../platform/env.ts";
import { toFailure } from "../platform/faults.ts";
import type { RpcReply } from "../platform/rpc.ts";
import { toReply } from "../platform/rpc.ts";
import { workspaceOf } from "../platform/workspace.ts";
import { refreshExpired } from "../tasks/readiness/readiness.ts";
import { selectCandidates } from "../tasks/reading/backlog.ts";

const MAX_WAITERS = 500;
const MAX_WAITERS_A_TOKEN = 200;
const BETWEEN_LOOKS_MS = 100;
const NEVER = Number.POSITIVE_INFINITY;

interface Seat extends Waiter {
  leave(isWoken: boolean): void;
}

/** Returns a row once there is something for this waiter. */
function selectIfMet({ actor, wish }: Waiter, now: string): SQL {
  return "claim" in wish
    ? selectCandidates(wish.claim, [actor], 1, now)
    : sql`SELECT 1 WHERE ${HISTORY_SIZE} <> ${wish.ledgerSize}`;
}

/**
 * Holds every call that waits, and looks at D1 for all of them at once: when one arrives, after a commit, and when a
 * lease or a wait runs out. It stores nothing. If it restarts, its waiters come back.
 */
export class WaitingRoom extends DurableObject<Env> {
  private readonly seats = new Set<Seat>();
  private timer: ReturnType<typeof setTimeout> | null = null;
  private isLooking = false;
  private lookedAt = 0;
  /** When D1 is next due to be queried. */
  private dueAt = NEVER;
  /** Wake-ups are throttled, so a commit before this time may send none. A new instance may have missed one too. */
  private quietUntil = Date.now() + LOOK_AFTER_MS;

  /** Shows that the object starts and answers. */
  async ping(): Promise<void> {}

  async wake(): Promise<void> {
    this.quietUntil = Date.now() + LOOK_AFTER_MS;
    this.lookBy(0);
  }

  /** True if the waiter's condition may now be met, and false if the time ran out. */
  wait(waiter: Waiter): Promise<RpcReply<boolean>> {
    return toReply(this.seat(waiter));
  }

  /** Frees the seat of a waiter whose client has hung up. */
  async leave(id: string): Promise<void> {
    for (const seat of this.seats) if (seat.id === id) seat.leave(false);
  }

  private async seat(waiter: Waiter): Promise<boolean> {
    const own = [...this.seats].filter(({ actor }) => actor === waiter.actor);
    if (this.seats.size >= MAX_WAITERS || own.length >= MAX_WAITERS_A_TOKEN) {
      const message = `Too many calls are waiting: the limit is ${MAX_WAITERS_A_TOKEN} for a token and ${MAX_WAITERS} in all. Try again shortly, or leave out wait_seconds.`;
      throw new Failure("ERR_RATE_LIMITED", message, { retryable: true, retry_after: 5 });
    }
    return new Promise((resolve) => {
      const timeout = setTimeout(() => seat.leave(false), waiter.ms);
      const seat: Seat = {
        ...waiter,
        leave: (isWoken) => {
          clearTimeout(timeout);
          this.seats.delete(seat);
          this.lookBy(NEVER);
          resolve(isWoken);
        },
      };
      this.seats.add(seat);
      this.lookBy(0);
    });
  }

  private lookBy(time: number): void {
    this.dueAt = Math.min(this.dueAt, time);
    clearTimeout(this.timer);
    const next = Math.min(this.dueAt, this.quietUntil > this.lookedAt ? this.quietUntil : NEVER);
    if (this.isLooking || this.seats.size === 0 || next === NEVER) return;
    const delay = Math.max(next, this.lookedAt + BETWEEN_LOOKS_MS) - Date.now();
    // A wait can end years from now, which is more than a timer holds.
    this.timer = setTimeout(() => this.look(), Math.min(Math.max(delay, 0), 60_000));
  }

  private async look(): Promise<void> {
    [this.isLooking, this.lookedAt, this.dueAt] = [true, Date.now(), NEVER];
    const next = await this.wakeSatisfied().catch((error: unknown) => {
      toFailure(error);
      return Date.now() + LOOK_AFTER_MS;
    });
    this.isLooking = false;
    this.lookBy(next);
  }

  /** Wakes the waiters whose condition is met. Returns when a task may next become ready without a commit. */
  private async wakeSatisfied(): Promise<number> {
    const now = new Date().toISOString();
    const groups = [
      ...Map.groupBy(this.seats, ({ actor, wish }) => JSON.stringify("claim" in wish ? [actor, wish] : wish)).values(),
    ];
    const hasClaims = groups.some(([seat]) => seat && "claim" in seat.wish);
    const expiry = hasClaims
      ? [refreshExpired(now), sql`SELECT min(recheck_at) AS at FROM tasks WHERE recheck_at IS NOT NULL`]
      : [];
    const results = await selectAll<{ at?: string | null }[]>(workspaceOf(this.env), [
      ...expiry,
      ...groups.map(([seat]) => selectIfMet(seat as Seat, now)),
    ]);
    const nextExpiry = results.splice(0, expiry.length)[1]?.[0]?.at;
    for (const [position, group] of groups.entries())
      if (results[position]?.length) for (const seat of group) seat.leave(true);
    return nextExpiry ? Date.parse(nextExpiry) : NEVER;
  }
}

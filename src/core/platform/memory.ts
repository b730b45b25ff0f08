// An isolate has 128 MB for all its requests, and a body or a page takes several times its size while it is handled.
// So large ones take turns. The queue is module state because it is about the isolate, whichever workspace it serves.

import { waitUntil } from "cloudflare:workers";
import { Failure } from "../model/failure.ts";

/** Three of the largest bodies, or four of the largest pages. */
const BYTES_AT_ONCE = 16_000_000;
/** Nearly every page is smaller than this, and is read without waiting. */
export const SMALL_PAGE_BYTES = 500_000;
const MAX_WAIT_MS = 20_000;
const POLL_MS = 20;
/** A request that the runtime ended cannot give its share back. */
const LAPSE_MS = 90_000;

export interface MemoryShare {
  /** The holder lowers this once it knows that it needs less. */
  bytes: number;
  readonly lapsesAt: number;
  release(): void;
}

/** Holders first, then those who wait, in the order that they came. */
const queue = new Set<MemoryShare>();

function hasTurn(share: MemoryShare): boolean {
  let bytes = 0;
  for (const ahead of queue) {
    if (ahead.lapsesAt < Date.now()) ahead.release();
    else bytes += ahead.bytes;
    if (ahead === share || bytes > BYTES_AT_ONCE) break;
  }
  return bytes <= BYTES_AT_ONCE;
}

/** Waits until the isolate has room for a body or a page of `bytes`. */
export async function reserveMemory(bytes: number): Promise<MemoryShare> {
  const started = Date.now();
  const released = Promise.withResolvers<void>();
  const share: MemoryShare = {
    bytes,
    lapsesAt: started + LAPSE_MS,
    release() {
      queue.delete(share);
      released.resolve();
    },
  };
  queue.add(share);
  // If the client hangs up, the request goes on until it has given its share back.
  waitUntil(released.promise);
  // Polling, because the runtime takes a request that only awaits another request's promise for hung.
  while (!hasTurn(share)) {
    if (Date.now() - started > MAX_WAIT_MS) {
      share.release();
      const message = "Too many large requests are under way, so this one was not carried out. Try again shortly.";
      throw new Failure("ERR_UNAVAILABLE", message, { retryable: true, retry_after: 1 });
    }
    await scheduler.wait(POLL_MS);
  }
  return share;
}

/** Runs `read` once the isolate has room for its page of `bytes`. */
export async function withMemoryFor<Output>(bytes: number, read: () => Promise<Output>): Promise<Output> {
  if (bytes <= SMALL_PAGE_BYTES) return read();
  const share = await reserveMemory(bytes);
  return read().finally(share.release);
}

// When the receiver may be sent its next notice.

import type { Reply } from "./delivery.ts";
import type { Target } from "./target.ts";

/** Slack takes one message a second, and may drop a burst. */
const GAP_MS = 1000;
/** A wrong Retry-After must not silence notices for good. */
const LONGEST_PAUSE_MS = 24 * 60 * 60 * 1000;

interface Pause {
  /** A hash of the URL, which is often a secret. What one receiver asked for does not bind the next. */
  receiver: string;
  until: number;
  cause: "pace" | "retry_after" | "gone";
}

async function receiverOf({ url }: Target): Promise<string> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(url))).join();
}

export class Pace {
  constructor(private readonly storage: DurableObjectStorage) {}

  /** Undefined if a notice may be sent now. */
  async pauseOf(target: Target): Promise<Pause | undefined> {
    const receiver = await receiverOf(target);
    const pause = this.storage.kv.get<Pause>("pause");
    return pause?.receiver === receiver && pause.until > Date.now() ? pause : undefined;
  }

  async follow(target: Target, { isGone, retryAfterMs = 0 }: Reply): Promise<void> {
    const cause = isGone ? "gone" : retryAfterMs > GAP_MS ? "retry_after" : "pace";
    const length = { gone: Infinity, retry_after: Math.min(retryAfterMs, LONGEST_PAUSE_MS), pace: GAP_MS }[cause];
    this.storage.kv.put<Pause>("pause", { receiver: await receiverOf(target), until: Date.now() + length, cause });
  }
}

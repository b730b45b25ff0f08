// The Worker and its objects share the tests' Date. Timers and alarms keep to the real time.
import { vi } from "vitest";

/** Moves Date on by `ms`, where it stands until the next move or the end of the test. */
export function skip(ms) {
  const now = Date.now() + ms;
  vi.useFakeTimers({ toFake: ["Date"], now });
}

/** From here on nothing expires, however slow the machine. Date stands ahead, so no new alarm fires by itself. */
export const stopClock = () => skip(10 * 60_000);

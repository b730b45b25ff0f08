// Runs before each test file in workerd. Files share one isolate, so all that a test can leave behind is cleared here.
import { runInDurableObject } from "cloudflare:test";
import { afterEach, beforeEach, vi } from "vitest";
import { emptyCaches, emptyStorage } from "./storage.ts";
import { logged, logObject, useSettings } from "./workerd.ts";

beforeEach(async () => {
  for (const level of ["info", "error"]) vi.spyOn(console, level).mockImplementation((line) => logged.push(line));
  await emptyStorage();
  emptyCaches();
  useSettings({});
  logged.length = 0;
});

afterEach(async () => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
  // workerd fires no timer until it is out of work. This lets the calls that nobody waited for end, and due timers run.
  await scheduler.wait(0);
  // So that the log is idle when its storage is wiped. It answers a question only after the work that it has begun.
  await runInDurableObject(logObject(), async (log, { storage }) => {
    await log.holds([]);
    await storage.deleteAlarm();
  });
});

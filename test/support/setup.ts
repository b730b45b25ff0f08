// Runs before each test file in workerd. Files share one isolate, so all that a test can leave behind is cleared here.
import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, beforeEach, vi } from "vitest";
import { workspaceOf } from "../../src/core/platform/workspace.ts";
import { objectEnvs } from "./pool.ts";
import { emptyStorage } from "./storage.ts";
import { logged, logObject, useSettings } from "./workerd.ts";

beforeEach(async () => {
  for (const level of ["info", "error"]) vi.spyOn(console, level).mockImplementation((line) => logged.push(line));
  await emptyStorage();
  for (const { caches } of [env, ...objectEnvs].map(workspaceOf)) {
    // The keys follow from the settings alone.
    Object.assign(caches, new caches.constructor(), { keys: caches.keys });
  }
  objectEnvs.clear();
  useSettings({});
  logged.length = 0;
});

afterEach(async () => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
  // workerd fires no timer until it is out of work. This lets the calls that nobody waited for end, and due timers run.
  await scheduler.wait(0);
  // So that the log is idle when its storage is wiped.
  await runInDurableObject(logObject(), async (log, state) => {
    await log.serial.run(async () => {});
    log.lookAt = 0;
    await state.storage.deleteAlarm();
  });
});

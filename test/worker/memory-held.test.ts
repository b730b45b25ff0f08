// A share of memory must cover its page for as long as the page is held.
import { beforeEach, expect, it } from "vitest";
import { reserveMemory } from "../../src/core/platform/memory.ts";
import { sleep } from "../support/client.ts";
import { signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, interceptD1, useSettings } from "../support/workerd.ts";

beforeEach(async () => {
  await admin.task("t");
  await admin.post("/sessions", { session_id: "s", intent: "Choose a queue" });
  for (let count = 0; count < 9; count++) await admin.think("t", "x".repeat(60_000), { session_id: "s" });
});

/** Whether any memory was reserved when `read` made its last query that has `marker`. */
async function holdsMemoryAt(marker, read) {
  let isHeld;
  const DB = interceptD1(async (run, sql) => {
    if (sql.includes(marker)) {
      const granted = reserveMemory(16_000_000).then((share) => share.release());
      isHeld = await Promise.race([granted.then(() => false), sleep(10).then(() => true)]);
    }
    return run();
  });
  useSettings({ DB });
  await read();
  (await reserveMemory(16_000_000)).release();
  return isHeld;
}

it.each([undefined, "t"])("holds a share while a verification (task: %s) looks for stray records", async (task) => {
  expect(await holdsMemoryAt("FROM thought_records r", () => admin.verify(task))).toBe(true);
});

it("holds a share while a session's page checks its thoughts", async () => {
  const headers = { Cookie: await signIn(admin.token) };
  expect(await holdsMemoryAt("CAST(l.detail AS TEXT)", () => fetchWorker(`${BASE}/ui/sessions/s`, { headers }))).toBe(
    true,
  );
});

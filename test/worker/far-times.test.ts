// With its offset, a time in the year 9999 can lie in the year 10000.
import { expect, it } from "vitest";
import { nextUp } from "../support/fleet.ts";
import { admin } from "../support/workerd.ts";

const FAR = "9999-12-31T23:59:59-05:00";

it("parks a task until then", async () => {
  await admin.task("t");
  const { waiting } = await admin.remove("/tasks/t/claim", { wait_until: FAR });
  expect([waiting.until, await nextUp()]).toEqual(["9999-12-31T23:59:59.999Z", undefined]);
});

it("finds no activity since then, and all since the year 0", async () => {
  await admin.task("t");
  const since = async (time) => (await admin.get(`/activity?since=${encodeURIComponent(time)}`)).entries.length;
  expect([await since(FAR), await since("0000-01-01T00:00:00+05:00")]).toEqual([0, 1]);
});

it("keeps a task for a token that expires then", async () => {
  await admin.post("/tokens", { name: "lasting", role: "agent", expires_at: FAR });
  await admin.task("t", { assignee: "lasting" });
  expect(await nextUp()).toBeUndefined();
});

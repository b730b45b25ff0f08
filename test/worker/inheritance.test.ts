// What a subtask takes from the tasks above it: its first priority, and being parked.
import { expect, it } from "vitest";
import { skip } from "../support/clock.ts";
import { COMMIT, expectValid, inSeconds, nextUp, readyIds } from "../support/fleet.ts";
import { admin } from "../support/workerd.ts";

const park = (id, seconds) => admin.remove(`/tasks/${id}/claim`, { wait_until: inSeconds(seconds) });

async function makeEpic() {
  await admin.task("epic");
  await admin.task("story", { parent_id: "epic" });
  await admin.task("leaf", { parent_id: "story" });
}

it("starts a subtask with its parent's priority, unless it is given one", async () => {
  await admin.task("older", { priority: "medium" });
  await admin.task("epic", { priority: "critical" });
  expect(await admin.task("own", { parent_id: "epic", priority: "low" })).toMatchObject({ priority: "low" });
  expect(await admin.task("heir", { parent_id: "epic" })).toMatchObject({ priority: "critical" });
  expect(await nextUp()).toBe("heir");
  await expectValid();
});

it("parks all that is under a parked task, also what comes later, until the last of those waits ends", async () => {
  await makeEpic();
  await admin.task("loose");
  await park("epic", 600);
  await park("story", 1200);
  await admin.task("late", { parent_id: "epic" });
  await admin.patch("/tasks/loose", { parent_id: "epic" });
  expect(await admin.post("/claims")).toMatchObject({ task: null, waiting: 3 });
  expect(await readyIds()).toEqual([]);
  await expectValid();
  skip(900_000);
  expect([await nextUp(), await readyIds()]).toEqual(["loose", ["loose", "late"]]);
  await expectValid();
  skip(900_000);
  expect(await nextUp()).toBe("leaf");
  await expectValid();
});

it.each([
  ["the epic is claimed by its id", () => admin.post("/claims", { id: "epic" })],
  ["they are moved out", () => admin.patch("/tasks/story", { parent_id: null })],
])("frees the children once %s", async (_name, free) => {
  await makeEpic();
  await park("epic", 600);
  await free();
  expect(await nextUp()).toBe("leaf");
  await expectValid();
});

it("keeps a child parked when its own lease lapses", async () => {
  await makeEpic();
  await admin.post("/claims", { lease_seconds: 100 });
  await park("epic", 600);
  skip(200_000);
  expect(await nextUp()).toBeUndefined();
  skip(500_000);
  expect(await nextUp()).toBe("leaf");
});

it("does not park the children of a task that waits for its own CI", async () => {
  await makeEpic();
  await admin.patch("/tasks/epic", { commit: COMMIT });
  await admin.remove("/tasks/epic/claim", { wait_for: "ci" });
  expect(await nextUp()).toBe("leaf");
});

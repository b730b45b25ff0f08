import { describe, expect, it } from "vitest";
import { admin, holdCommit, ledgerSize, taskObject, useSettingsIn, writerOf } from "../support/workerd.ts";

const ids = ({ tasks }) => tasks.map(({ id }) => id);

describe("dependencies", () => {
  it("refuses unknown ids and cycles", async () => {
    await admin.task("a");
    await admin.task("b", { depends_on: ["a"] });
    await admin.task("c", { depends_on: ["b"] });
    const size = await ledgerSize();
    expect(await admin.refused("POST", "/tasks", { title: "t", depends_on: ["a", "nope"] })).toMatchObject({
      code: "ERR_NOT_FOUND",
      unknown_ids: ["nope"],
    });
    for (const depends_on of [["a"], ["c"]])
      expect((await admin.refused("PATCH", "/tasks/a", { depends_on })).message).toContain("cycle");
    expect(await ledgerSize()).toBe(size);
  });

  it("refuses the cycle that two racing updates would make", async () => {
    await Promise.all([admin.task("a"), admin.task("b")]);
    expect(writerOf("a")).not.toBe(writerOf("b"));
    const hold = holdCommit();
    await useSettingsIn(taskObject("a"), { DB: hold.DB });
    const slower = admin.refused("PATCH", "/tasks/a", { depends_on: ["b"] });
    await hold.reached();
    await admin.patch("/tasks/b", { depends_on: ["a"] });
    hold.release();
    expect((await slower).message).toContain("cycle");
  });

  it("never hands out a blocked task", async () => {
    await Promise.all([admin.task("open"), admin.task("cancelled", { status: "CANCELLED" }), admin.task("deleted")]);
    for (const blocker of ["open", "cancelled", "deleted"])
      await admin.task(`after-${blocker}`, { project_id: "p", depends_on: [blocker] });
    await admin.think("deleted");
    await admin.patch("/tasks/deleted", { status: "DONE" });
    await admin.remove("/tasks/deleted");
    expect(await admin.post("/claims", { project_id: "p" })).toMatchObject({ task: null, blocked: 3 });
    expect(await admin.refused("POST", "/claims", { id: "after-open" })).toMatchObject({ blocked_by: ["open"] });

    expect((await admin.refused("POST", "/claims", { id: "after-cancelled" })).message).toContain(
      "was cancelled, so remove it",
    );

    await admin.think("open");
    await admin.patch("/tasks/open", { status: "DONE" });
    await admin.patch("/tasks/after-deleted", { depends_on: [] });
    expect(ids(await admin.get("/next-actions?ready=true"))).toEqual(["after-open", "after-deleted"]);
  });
});

import { describe, expect, it } from "vitest";
import { sleep, times } from "../support/client.ts";
import { COMMIT, ids } from "../support/fleet.ts";
import { admin } from "../support/workerd.ts";

describe("task_list", () => {
  it("filters by label, parent, commit and claim", async () => {
    const agent = await admin.as("agent");
    await admin.task("epic", { labels: ["x"], title: "Fix login redirect bug" });
    await admin.task("lapsed", { parent_id: "epic" });
    await admin.patch(`/tasks/${(await admin.task("held")).id}`, { commit: COMMIT });
    await admin.post("/claims", { id: "lapsed", lease_seconds: 1 });
    await agent.post("/claims", { id: "held" });
    await sleep(1020);
    for (const [filter, expected] of Object.entries({
      "label=x": ["epic"],
      "parent_id=epic": ["lapsed"],
      [`commit=${COMMIT.toUpperCase()}`]: ["held"],
      "claimed_by=agent": ["held"],
      "claim=running": ["held"],
      "claim=lapsed": ["lapsed"],
      "claim=none": ["epic"],
      "order=newest": ["held", "lapsed", "epic"],
      "query=bug+Login+": ["epic"],
    })) {
      expect(ids(await admin.get(`/tasks?${filter}`)), filter).toEqual(expected);
    }
  });

  it.each(["oldest", "newest"])("neither skips nor repeats by cursor, %s first, while others write", async (order) => {
    for (let task = 0; task < 9; task++) await admin.task(`t${task}`);
    const seen = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await admin.get(`/tasks?status=INIT&limit=2&order=${order}&cursor=${cursor}`);
      seen.push(...ids(page));
      for (const id of ids(page)) await admin.patch(`/tasks/${id}`, { status: "PLAN" });
      cursor = page.next_cursor;
    }
    expect(order === "newest" ? seen.toReversed() : seen).toEqual(times(9, (task) => `t${task}`));
    expect(await admin.get("/tasks?order=claim&limit=2")).toMatchObject({ next_cursor: null, next_offset: 2 });
    expect((await admin.refused("GET", "/tasks?order=claim&cursor=c1")).message).toContain("offset");
  });
});

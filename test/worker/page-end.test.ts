import { expect, it } from "vitest";
import { inParallel } from "../support/client.ts";
import { admin, connectMcp, ledgerSize } from "../support/workerd.ts";

it("does not take a page that D1 cut for the last, when less is shown than is stored", async () => {
  await admin.task("t");
  const { claim_id } = (await admin.post("/claims", { id: "t" })).claim;
  await inParallel(170, () => admin.post("/claims", { id: "t", claim_id }));
  const mcp = await connectMcp();
  let count = 0;
  for (let cursor; cursor !== null; ) {
    const page = await mcp.call("task_history", { id: "t", limit: 500, cursor });
    [count, cursor] = [count + page.entries.length, page.next_cursor];
  }
  expect(count).toBe(await ledgerSize());
});

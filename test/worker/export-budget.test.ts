import { expect, it } from "vitest";
import { signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, useSettings } from "../support/workerd.ts";

it("offers the export as a file exactly when one request can carry it", async () => {
  await admin.task("t");
  for (const _half of [1, 2]) await admin.batch("t", Array(35).fill("x".repeat(60_000)));
  const headers = { Cookie: await signIn(admin.token) };
  // The first of two pages takes four calls, and an export has a fifth of the budget.
  for (const [CAIRN_QUERY_BUDGET, fits] of [
    ["20", false],
    ["25", true],
  ]) {
    useSettings({ CAIRN_QUERY_BUDGET });
    const response = await fetchWorker(`${BASE}/ui/log/export`, { headers });
    const download = new TextDecoder().decode(await response.arrayBuffer());
    expect(download.includes("cairn export")).toBe(!fits);
    for (const text of [download, await admin.get("/export")]) expect(text.includes('{"checkpoint":')).toBe(fits);
  }
});

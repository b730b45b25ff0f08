import { expect, it } from "vitest";
import { COMMIT, ci } from "../support/fleet.ts";
import { admin, query, tamper } from "../support/workerd.ts";

it("counts a red check again once its lost entry is put back", async () => {
  await admin.task("t", { gates: ["ci"] });
  await admin.patch("/tasks/t", { commit: COMMIT });
  await ci.report({ commit: COMMIT, name: "lint", status: "failure" });
  await admin.think("t");
  const [{ idx, entry, mac }] = await query("SELECT * FROM ledger WHERE kind = 'ci'");
  await tamper(`DELETE FROM ledger WHERE idx = ${idx}`);
  for (let attempt = 1; attempt <= 16; attempt++) await ci.report({ commit: COMMIT, status: "success", attempt });
  expect((await admin.verify()).valid).toBe(false);
  await admin.get("/tasks/t");
  await tamper(() => query("INSERT INTO ledger (idx, entry, mac) VALUES (?, ?, ?)", idx, entry, mac));
  expect((await admin.verify()).valid).toBe(true);
  expect((await admin.refused("PATCH", "/tasks/t", { status: "DONE" })).message).toContain('failed: "lint"');
});

// SQLite and JavaScript read some edited entries differently. The entry's own task must be blamed all the same.
import { expect, it } from "vitest";
import { admin, tamper } from "../support/workerd.ts";

const WITH_COMMENT = "entry || '/**/'";
const WITH_SECOND_TASK = `rtrim(entry, '}') || ',"task_id":"other"}'`;

it.each([
  ["a thought with a comment", 2, WITH_COMMENT],
  ["a thought with two task ids", 2, WITH_SECOND_TASK],
  ["a task's first entry with a comment", 0, WITH_COMMENT],
])("blames the right task for %s", async (_name, index, edited) => {
  await admin.task("t");
  await admin.think("t");
  const { id } = await admin.think("t");
  await admin.task("other");
  await admin.think("other");
  await tamper(`UPDATE ledger SET entry = ${edited} WHERE idx = ${index}`);
  const { by_task, broken_records } = await admin.verify();
  expect(by_task).toMatchObject([
    { task_id: "t", valid: false, record_count: 2 },
    { task_id: "other", valid: true, record_count: 1 },
  ]);
  expect(broken_records).toMatchObject(index === 2 ? [{ task_id: "t", record_id: id }] : []);
});

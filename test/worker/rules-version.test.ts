// An entry may not name older rules than the ledger had. A page learns those from the entry before it, whoever's that is.
import { expect, it } from "vitest";
import { useNewKey } from "../support/fleet.ts";
import { admin, tamper } from "../support/workerd.ts";

const edit = (index, entry) => tamper(`UPDATE ledger SET entry = ${entry} WHERE idx = ${index}`);
const WITHOUT_RULES = "json_remove(entry, '$.rules')";
const UNKNOWN = {
  index: 1,
  message: "Ledger entry 1 is missing or was changed, so the rules in force after it are unknown.",
};

/** Task b begins at index 2, after a thought of task a. */
async function seed() {
  await admin.task("a");
  await admin.think("a");
  await admin.task("b");
}

/** A restart signs the ledger as it stands. */
async function signAsItStands() {
  await useNewKey("cairn.test/second");
  await admin.post("/log/restart");
}

async function seedWithOlderRules() {
  await seed();
  await edit(2, WITHOUT_RULES);
  await tamper("UPDATE tasks SET revision = NULL WHERE id = 'b'");
  await signAsItStands();
}

it("finds a task's first entry under older rules than another task's before it", async () => {
  await seedWithOlderRules();
  expect(await admin.verify("b")).toMatchObject({ problems: [], broken_rules: [{ index: 2, rule: "rules" }] });
});

it.each([
  ["edited", () => edit(1, WITHOUT_RULES)],
  ["deleted", () => tamper("DELETE FROM ledger WHERE idx = 1")],
])("does not call that task valid once the entry before it is %s", async (_name, damage) => {
  await seedWithOlderRules();
  await damage();
  expect(await admin.verify("b")).toMatchObject({ valid: false, problems: [UNKNOWN], record_count: 0 });
});

it.each([
  ["later rules", "json_set(entry, '$.rules', 99)"],
  ["no rules", WITHOUT_RULES],
])("does not blame a sound task when the entry before it is edited to name %s", async (_name, entry) => {
  await seed();
  await edit(1, entry);
  expect(await admin.verify("b")).toMatchObject({ broken_rules: [], problems: [] });
  expect(await admin.verify()).toMatchObject({ valid: false, first_bad_index: 1, broken_rules: [] });
});

it.each(['{"toString":0}', '"x"', "null", "[1]"])("reports a signed entry whose rules are %s", async (rules) => {
  await seed();
  await edit(2, `json_set(entry, '$.rules', json('${rules}'))`);
  await signAsItStands();
  for (const task of ["b", undefined])
    expect((await admin.verify(task)).broken_rules).toMatchObject([{ index: 2, rule: "shape" }]);
});

// A token is dead if either its entry or its row says so, and revoking it puts both right.
import { beforeEach, expect, it } from "vitest";
import { skip } from "../support/clock.ts";
import { expectValid, useNewKey } from "../support/fleet.ts";
import { admin, query, tamper } from "../support/workerd.ts";

let leaver;

const works = async () => {
  skip(5000);
  return (await leaver.send("GET", "/ping")).status === 200;
};
const revocations = () => query("SELECT idx FROM ledger WHERE kind = 'token.revoked'");
const cutTail = () => tamper("DELETE FROM idempotency_keys; DELETE FROM ledger WHERE idx >= 1");

beforeEach(async () => {
  leaver = await admin.as("agent", "leaver");
});

it.each([
  ["before", true],
  ["after", false],
])("keeps a token dead when the tail is cut, and records that again %s the log's restart", async (_when, isBefore) => {
  await admin.remove("/tokens/leaver");
  await cutTail();
  expect(await works()).toBe(false);
  if (isBefore) await admin.remove("/tokens/leaver");
  await useNewKey("cairn.test/second");
  await admin.post("/log/restart");
  await admin.remove("/tokens/leaver");
  expect([await works(), await revocations()]).toEqual([false, [{ idx: isBefore ? 1 : 2 }]]);
  await expectValid();
});

it("revokes a token whose row was given another name", async () => {
  await tamper("UPDATE tokens SET name = 'somebody'");
  expect(await works()).toBe(true);
  expect((await admin.remove("/tokens/leaver")).revoked_at).toEqual(expect.any(String));
  expect(await works()).toBe(false);
});

it("lists a token as revoked when only its row was put back", async () => {
  const { revoked_at } = await admin.remove("/tokens/leaver");
  await tamper("UPDATE tokens SET revoked_at = NULL, revoke_index = NULL");
  expect([await works(), (await admin.get("/tokens")).tokens[0].revoked_at]).toEqual([false, revoked_at]);
});

it("stores one entry for revocations that race, and lets no edit revive the row", async () => {
  await Promise.all([1, 2, 3].map(() => admin.remove("/tokens/leaver")));
  expect(await revocations()).toHaveLength(1);
  for (const change of ["revoked_at = NULL, revoke_index = NULL", "revoked_at = 'x'", "revoke_index = 0"])
    await expect(query(`UPDATE tokens SET ${change}`)).rejects.toThrow("only revoked, once");
});

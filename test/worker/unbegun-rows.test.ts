// Where the entry that began a subject is given another kind, the rest fold to nothing. Its row must not go unchecked.
import { expect, it } from "vitest";
import { signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, tamper } from "../support/workerd.ts";

const changeKind = (from, to) => `UPDATE ledger SET entry = json_set(entry, '$.kind', '${to}') WHERE kind = '${from}'`;

async function open(path) {
  const response = await fetchWorker(BASE + path, { headers: { Cookie: await signIn(admin.token) } });
  expect(response.status).toBe(200);
  return response.text();
}

it("never shows a forged root as sealed and verified", async () => {
  await admin.task("t");
  await admin.post("/sessions", { session_id: "s", intent: "Choose a queue" });
  await admin.think("t", "Chose the database", { session_id: "s" });
  await admin.post("/sessions/s/finalize");
  expect(await open("/ui/sessions/s")).toContain("sealed and verified");

  await tamper(`${changeKind("session.started", "session.sealed")}; UPDATE sessions SET root = 'forged'`);
  const page = await open("/ui/sessions/s");
  expect(page).not.toContain("sealed and verified");
  expect(page).toContain("The entry that began session s is missing or was changed.");
  expect(await open("/ui/sessions")).toContain(">damaged<");
});

it("names a revoked token whose row was made live again", async () => {
  await admin.as("agent", "spy");
  await admin.remove("/tokens/spy");
  await tamper(
    `${changeKind("token.created", "token.revoked")}; UPDATE tokens SET revoke_index = NULL, revoked_at = NULL`,
  );
  expect(await open("/ui/tokens")).toContain("The entry that began token spy is missing or was changed.");
});

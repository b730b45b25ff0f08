// A scope hides some redactions of entries that it shows. Their erased text must not pass for damage.
import { beforeEach, expect, it } from "vitest";
import { COMMIT, ci } from "../support/fleet.ts";
import { signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, tamper } from "../support/workerd.ts";

const LOST = "nobody redacted it";
let scoped, resultIndex;

async function open(path) {
  const response = await fetchWorker(BASE + path, { headers: { Cookie: await signIn(scoped.token) } });
  expect(response.status).toBe(200);
  return response.text();
}

beforeEach(async () => {
  scoped = await admin.as("lead", "scoped", ["p"]);
  await admin.task("t", { project_id: "p" });
  await admin.patch("/tasks/t", { commit: COMMIT });
  await ci.report({ commit: COMMIT, status: "failure", url: "https://ci.test/secret" });
  resultIndex = (await admin.get("/tasks/t")).ci.checks[0].log_index;
});

it("shows a scoped reader no damage after a CI result is redacted, and not the reason either", async () => {
  await admin.post("/redactions", { index: resultIndex, reason: "For admins only" });
  const page = await open("/ui/tasks/t");
  expect(page).toContain("history verifies");
  expect(page).not.toContain("For admins only");
  expect(await open("/ui/board")).not.toContain(">damaged<");
  expect(await open("/ui/activity")).not.toContain(LOST);
});

it("still shows a scoped reader that a CI result lost its text without a redaction", async () => {
  await tamper(`UPDATE ledger SET detail = NULL WHERE idx = ${resultIndex}`);
  expect(await open("/ui/tasks/t")).toContain(LOST);
  expect(await open("/ui/board")).toContain(">damaged<");
});

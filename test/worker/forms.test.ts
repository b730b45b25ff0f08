// Forms lose nothing, say what happened, and take no slip silently.
import { beforeEach, expect, it } from "vitest";
import { COMMIT, ci } from "../support/fleet.ts";
import { postForm, readPage, signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, query } from "../support/workerd.ts";

let agent, lead;

/** Opens a page, and gives a function that sends its hidden fields with others, and reads where that leads. */
async function openForm(path, { token } = lead) {
  const headers = { Cookie: await signIn(token) };
  const get = async (at) => land(await fetchWorker(BASE + at, { headers }));
  const land = (reply) => (reply.status === 303 ? get(reply.headers.get("Location")) : reply.text());
  const hidden = [...(await get(path)).matchAll(/type="hidden" name="([^"]+)" value="([^"]*)"/g)].map((match) =>
    match.slice(1),
  );
  return async (action, fields) =>
    (await land(await postForm(BASE + action, { ...Object.fromEntries(hidden), ...fields }, headers))).replaceAll(
      "&quot;",
      '"',
    );
}

beforeEach(async () => {
  [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
  await agent.task("t", { status: "VERIFY", project_id: "payments", labels: ["api", "backend"] });
  await agent.think("t");
});

it("does not finish a task when the comment is too long", async () => {
  const page = await (await openForm("/ui/tasks/t"))("/ui/tasks/t/finish", { text: "x".repeat(70_000) });
  expect(page).toMatch(/Nothing was done.*Text: is too long. The most is 64 KiB/);
  expect((await lead.get("/tasks/t")).status).toBe("VERIFY");
});

it.each([
  ["/ui/tasks/t", "/ui/tasks/t/comment", "text"],
  ["/ui/tasks/t/edit", "/ui/tasks/t/edit", "title"],
])("gives back what was typed on %s once the task is deleted", async (path, action, name) => {
  const send = await openForm(path);
  await lead.remove("/tasks/t");
  expect(await send(action, { [name]: "My words" })).toContain('class="copyable">My words');
});

it("merges a list after a conflict, with what each side added and removed", async () => {
  const send = await openForm("/ui/tasks/t/edit");
  await lead.patch("/tasks/t", { add_labels: ["theirs"] });
  const page = await send("/ui/tasks/t/edit", { title: "T", labels: "api" });
  expect(page).toContain("\napi\ntheirs</textarea>");
});

it("confirms an action, and offers the next task of the inbox", async () => {
  await agent.task("next");
  await agent.post("/tasks/next/comments", { text: "May I?", question: true });
  const page = await (await openForm("/ui/tasks/t"))("/ui/tasks/t/rework", { text: "Again" });
  expect(page).toMatch(/You sent it back.*Its state is APPLY. Next in the inbox: <a href="\/ui\/tasks\/next">/);
  expect(await readPage(admin.token, "/ui/tasks/t?did=rework")).not.toContain("You sent it back");
});

it.each([
  ["/ui/new-task", { title: "T", project_id: "Payments" }, "project Payments", 'Did you mean "payments"?'],
  ["/ui/new-task", { title: "T", labels: "api, backend" }, "label api%2C%20backend", "counts as one label"],
  ["/ui/tokens", { name: "n", role: "agent", projects: "a, b" }, "project a%2C%20b", "counts as one project"],
  ["/ui/projects", { required_checks: "unit, e2e" }, "check unit%2C%20e2e", "counts as one check"],
])("asks on %s before it takes %j", async (path, fields, confirmed, doubt) => {
  const send = await openForm(path, admin);
  expect(await send(path, fields)).toContain(doubt);
  expect(await send(path, { ...fields, confirmed })).not.toContain("Nothing was done");
});

it("offers the names in use, within the reader's projects", async () => {
  await ci.report({ commit: COMMIT, name: "unit", status: "success" });
  expect(await readPage(lead.token, "/ui/projects")).toContain("<bdi>unit</bdi>");
  expect(await readPage(lead.token, "/ui/new-task?draft=1")).toMatch(/<option value="payments".*<bdi>backend</s);
  const outsider = await admin.as("lead", "outsider", ["other"]);
  expect(await readPage(outsider.token, "/ui/new-task?draft=1")).not.toMatch(/payments|backend/);
  expect(await outsider.task("o", { project_id: "other", labels: ["API"] })).not.toHaveProperty("warnings");
});

it("words refusals for a lead", async () => {
  const [task, policy] = [await openForm("/ui/new-task"), await openForm("/ui/projects")];
  const labels = [..."abcdefghijklmnopqrstu"].join("\n");
  expect(await task("/ui/new-task", { title: "T", labels })).toContain("Labels: can have at most 20 items.");
  expect(await policy("/ui/projects", { max_attempts: "0" })).toContain("Most attempts: must be at least 1.");
  await agent.patch("/tasks/t", { status: "DONE" });
  expect(await task("/ui/new-task", { title: "T", parent_id: "t" })).toContain("subtask. Reopen it first.");
});

it("warns of a near miss over the API, and of nothing else", async () => {
  const replies = [
    await agent.task("a", { project_id: "payments", labels: ["api", "fresh"] }),
    await agent.post("/tasks?view=brief", { title: "T", project_id: "payments " }),
    await agent.patch("/tasks/t", { add_labels: ["Back-end"] }),
    await lead.put("/projects/payments", { required_checks: ["unit, e2e", "test (linux, 22)"] }),
    await admin.post("/tokens", { name: "n", role: "agent", projects: ["Payment"] }),
  ];
  expect(replies.map(({ warnings }) => warnings)).toEqual([
    undefined,
    ['The project "payments " is new. Did you mean "payments"?'],
    ['The label "Back-end" is new. Did you mean "backend"?'],
    ['The check "unit, e2e" is new. It counts as one check, not as a list.'],
    ['The project "Payment" is new. Did you mean "payments"?'],
  ]);
});

it("confirms an action only to somebody who took it", async () => {
  await lead.post("/tasks/t/comments", { text: "A note" });
  expect(await readPage(lead.token, "/ui/tasks/t?did=comment")).toContain("Your comment was added");
  expect(await readPage(lead.token, "/ui/tasks/t?did=approve")).not.toContain("You approved it");
  const send = await openForm("/ui/tasks/t");
  expect(await send("/ui/tasks/t/approve", { finish: "1" })).toMatch(/You approved it.*Its state is DONE/);
});

it("gives a refused policy back whole, for a project on a later page", async () => {
  const { policy_index } = await lead.put("/projects/z", { gates: ["approval"] });
  await query(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
    INSERT INTO projects (id, gates, policy_index) SELECT 'a' || i, '[]', 1000 + i FROM n`);
  const sent = { existing: "z", seen: policy_index, gates: "approval", "shown.gates": "approval" };
  const page = await (await openForm("/ui/projects"))("/ui/projects", { ...sent, required_checks: "unit" });
  const [form] = /<details open.*?<\/form>/s.exec(page);
  expect(form).toContain(`name="seen" value="${policy_index}"`);
  expect(form).toMatch(/value="approval" checked.*I mean the new check/s);
});

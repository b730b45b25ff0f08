// What agents do to tasks that they share.
import { beforeEach, describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { expectValid } from "../support/fleet.ts";
import { signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker } from "../support/workerd.ts";

let agent;
const CHANGES = [{ status: "CANCELLED" }, { title: "Easier" }, { clear: ["description"] }];
const inInbox = async () => {
  const response = await fetchWorker(`${BASE}/ui/inbox/changed`, { headers: { Cookie: await signIn(admin.token) } });
  return [...(await response.text()).matchAll(/href="\/ui\/tasks\/(\w+)"/g)].map(([, id]) => id);
};

beforeEach(async () => {
  agent = await admin.as("agent");
  for (const position of CHANGES.keys()) {
    await admin.task(`leads${position}`, { project_id: "p", description: "Hard" });
    await agent.task(`own${position}`, { project_id: "p", description: "Hard" });
  }
});

describe("cancelling or rewriting another's task", () => {
  it("puts it in the inbox, until a lead has looked", async () => {
    for (const [position, change] of CHANGES.entries())
      for (const id of [`leads${position}`, `own${position}`]) await agent.patch(`/tasks/${id}`, change);
    await agent.post("/tasks/leads0/comments", { text: "An agent's word clears nothing" });
    expect(await inInbox()).toEqual(["leads0", "leads1", "leads2"]);
    await admin.post("/tasks/leads0/reopen", { reason: "Still wanted" });
    await admin.patch("/tasks/leads1", { title: "Hard" });
    await admin.post("/tasks/leads2/comments", { text: "Fine" });
    expect(await inInbox()).toEqual([]);
    await expectValid();
  });

  it("can be reserved for leads", async () => {
    await admin.put("/projects/p", { leads_only: ["cancel", "rewrite"] });
    for (const [position, change] of CHANGES.entries()) {
      expect(await agent.refused("PATCH", `/tasks/leads${position}`, change)).toMatchObject({ code: "ERR_FORBIDDEN" });
      await agent.patch(`/tasks/own${position}`, change);
      await admin.patch(`/tasks/leads${position}`, change);
    }
    await expectValid();
  });
});

it("adds and removes single labels and dependencies, so that agents at once lose none", async () => {
  await inParallel(8, (each) =>
    agent.patch("/tasks/own0", { add_labels: [`l${each}`], add_depends_on: [`leads${each % 3}`] }),
  );
  const { labels, depends_on } = await agent.patch("/tasks/own0", {
    remove_labels: ["l0", "none"],
    remove_depends_on: ["leads1"],
  });
  expect([labels.sort(), depends_on.sort()]).toEqual([times(7, (each) => `l${each + 1}`), ["leads0", "leads2"]]);
  for (const patch of [
    { add_labels: times(14, String) },
    { add_labels: ["x"], remove_labels: ["x"] },
    { add_depends_on: ["own0"] },
  ])
    expect(await agent.refused("PATCH", "/tasks/own0", patch)).toMatchObject({ code: "INVALID_PARAMS" });
});

it("names a subtask after its parent, and a repeat gets the same one", async () => {
  const create = () => agent.post("/tasks", { title: "Part", parent_id: "own0", idempotency_key: "k" });
  const { id } = await create();
  expect([id, (await create()).id]).toEqual([expect.stringMatching(/^own0-[a-z0-9]{4}$/), id]);
});

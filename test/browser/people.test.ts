// People, their agents and jobs on the Tokens page.
import { beforeAll, expect, it } from "vitest";
import { field, follow, newPage, press, pressTwice, signIn, startWorker, text, texts } from "../support/browser.ts";
import { restClient } from "../support/client.ts";

let server, admin;

beforeAll(async () => {
  server = await startWorker();
  ({ admin } = server);
});

const shown = (page) => text(page, "[role=status] pre");
const withToken = (token) => restClient(fetch, server.url, token);
const statusOf = async (token) => (await withToken(token).send("GET", "/ping")).status;

async function fill(page, values) {
  for (const [label, value] of Object.entries(values)) await field(page, label).fill(value);
}

async function join(link) {
  const page = await newPage(server);
  await page.goto(link);
  await press(page, "Accept the invitation");
  await page.goto("/ui");
  await follow(page, "Tokens");
  return page;
}

it("invites a person, gives them an agent, and revokes both with their claims", async () => {
  const page = await signIn(server, { path: "/ui/tokens" });
  await follow(page, "Invite a person");
  await fill(page, { Name: "leaver" });
  await pressTwice(page, "Create invitation");
  expect(await text(page, "[aria-label=People]")).toMatch(/leaver lead.*Invited until.*Made by admin \d{4}/s);
  await follow(page, "Rotate leaver");
  await press(page, "Yes, rotate leaver");
  await join(await shown(page));

  await field(page, "Owner").selectOption("leaver");
  await fill(page, { Name: "coder" });
  await press(page, "Create token");
  expect(await text(page, "[aria-label=People]")).toMatch(/Has a secret.*coder agent.*Owned by leaver/s);
  const coder = withToken(await shown(page));
  for (const id of ["kept", "retaken"]) {
    await admin.task(id);
    await coder.post("/claims", { id: id });
  }

  await follow(page, "Revoke leaver");
  expect(await texts(page, ".bullets li")).toEqual(["the secret", "1 token of theirs: coder", "1 sign-in"]);
  await press(page, "Yes, revoke leaver");
  expect((await texts(page, ".bullets li")).sort()).toEqual(["kept, held by coder", "retaken, held by coder"]);
  await admin.remove("/tasks/retaken/claim", { force: true });
  await admin.post("/claims", { id: "retaken" });
  await pressTwice(page, "Release 2 claims");
  expect(await text(page, "[role=status]")).toBe("No claim is still held.");
  expect([(await admin.get("/tasks/kept")).claim, (await admin.get("/tasks/retaken")).claim.actor]).toEqual([
    null,
    "admin",
  ]);
});

it("lets in a job, and names what is wrong with its claims", async () => {
  const page = await signIn(server, { path: "/ui/tokens?new=job" });
  const issuer = "http://127.0.0.1:1";
  await fill(page, { Name: "nightly", Issuer: issuer });
  for (const [Claims, cause] of [
    ["ref main", "is not name=value"],
    ["ref=a\nref=b", "is given twice"],
    ["aud=cairn", "Claims: must have 1 to"],
  ]) {
    await fill(page, { Claims });
    await press(page, "Let the job in");
    expect(await text(page, "[role=alert]")).toContain(cause);
  }
  await fill(page, { Claims: " project_id = 7 \n\nsub=<b>a=b" });
  await press(page, "Let the job in");
  expect(await text(page, "[aria-label=Jobs]")).toContain(`${issuer} with project_id=7 sub=<b>a=b`);
  expect(await texts(page, "[aria-label=Jobs] a")).toEqual(["Revoke"]);
});

it.each([
  ["scoped", { projects: ["ours"] }],
  ["unscoped", {}],
])("shows a person who is %s only their own, to make, rotate and revoke", async (name, scope) => {
  const [own, other] = [`${name}-agent`, `${name}-other`];
  await admin.post("/tokens", { name: other, role: "agent" });
  const page = await join((await admin.post("/tokens", { name, role: "agent", invite: true, ...scope })).invite_url);
  expect(await texts(page, "option, .tabs")).toEqual(["auditor: reads", "agent: also works on tasks"]);
  await fill(page, { Name: own });
  await press(page, "Create token");
  const first = await shown(page);
  expect([await texts(page, ".listing strong"), await texts(page, ".causes li")]).toEqual([[name, own], []]);
  expect((await page.request.get(`/ui/tokens/${other}/revoke`)).status()).toBe(403);

  await follow(page, `Rotate ${own}`);
  await pressTwice(page, `Yes, rotate ${own}`);
  const second = await shown(page);
  expect([await statusOf(first), await statusOf(second)]).toEqual([401, 200]);

  await admin.task(name, { project_id: "ours" });
  await withToken(second).post("/claims", { id: name });
  await follow(page, `Revoke ${own}`);
  await press(page, `Yes, revoke ${own}`);
  expect([await texts(page, "main li, main button"), await statusOf(second)]).toEqual([
    [`${name}, held by ${own}`],
    401,
  ]);

  await server.tamper(`UPDATE tokens SET role = 'auditor' WHERE name = '${own}'`);
  await follow(page, "Back to the tokens");
  expect(await text(page, ".owned .causes")).toContain("role");
});

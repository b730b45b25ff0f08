// Whatever reports damage says what to do next and who can do it, once.
import { env } from "cloudflare:workers";
import { beforeEach, expect, it } from "vitest";
import { finish, useNewKey } from "../support/fleet.ts";
import { pressButton, signIn } from "../support/sign-in.ts";
import { partOf, said } from "../support/transcripts.ts";
import { admin, BASE, connectMcp, fetchWorker, tamper } from "../support/workerd.ts";

const REPAIR = /An admin must run (`|<code>)cairn repair/g;
const KEY_BACK = /Whoever deploys Cairn must put the log(&#39;|')s key back/g;
const REVIEW = /a lead should review/g;
const LISTS = ["/ui", "/ui/board", "/ui/activity", "/ui/search?query=queue", "/ui/sessions", "/ui/projects"];
const PAGES = [...LISTS, "/ui/tokens", "/ui/log", "/ui/tasks/t", "/ui/sessions/s", "/ui/tasks/t/transcripts/run"];
let Cookie;
let scoped;

const timesSaid = (text, advice) => text.match(advice)?.length ?? 0;
const press = async (action) => (await pressButton(Cookie, action)).text();

/** A problem has its message twice, since RFC 9457 calls it `detail`. */
async function open(path, cookie = Cookie) {
  const reply = await fetchWorker(BASE + path, { headers: { Cookie: cookie, Authorization: `Bearer ${admin.token}` } });
  return reply.headers.get("Content-Type")?.includes("problem") ? (await reply.json()).message : reply.text();
}

async function expectSaid(paths, advice, times) {
  for (const path of paths) expect.soft(timesSaid(await open(path), advice), path).toBe(times);
}

beforeEach(async () => {
  scoped = await admin.as("lead", "scoped", ["other"]);
  await admin.put("/projects/p", { gates: ["approval"] });
  await admin.task("t", { project_id: "p" });
  await admin.task("row", { project_id: "p" });
  await admin.task("sound", { project_id: "other" });
  await admin.post("/sessions", { session_id: "s", intent: "Choose" });
  await admin.batch("t", ["Chose the queue", "Sized the queue"], { session_id: "s" });
  await admin.post("/tasks/t/transcripts", partOf(0, [said("Hello")]));
  await admin.as("agent");
  Cookie = await signIn(admin.token);
});

it("gives no advice while all is sound", async () => {
  await press("/ui/log");
  await expectSaid([...PAGES, "/health", "/v1/status", "/v1/verify"], /cairn repair|key back|next_step/g, 0);
});

it("sends an admin to repair from every page and route that shows damage", async () => {
  await open("/ui/search?query=queue");
  await admin.post("/tasks", { id: "once", title: "Once", idempotency_key: "k" });
  await tamper(`UPDATE thought_records SET content = 'Dropped the queue';
    UPDATE tasks SET gates = '[oops' WHERE id = 'row'; UPDATE sessions SET actor = 'other';
    UPDATE projects SET gates = '[]'; UPDATE tokens SET role = 'lead' WHERE name = 'agent';
    UPDATE idempotency_keys SET log_index = 0`);
  for (const { key } of (await env.FILES.list({ prefix: "transcripts/" })).objects) await env.FILES.delete(key);

  const ofRow = ["/ui/tasks/row", "/ui/tasks/row/edit", "/ui/inbox/repair", "/v1/tasks/row"];
  await expectSaid([...PAGES.filter((path) => path !== "/ui/log"), ...ofRow], REPAIR, 1);
  const verifications = ["/v1/verify", "/v1/verify?task_id=t"];
  await expectSaid([...verifications, "/health", "/v1/status", "/v1/tasks/t/transcripts/run"], REPAIR, 1);
  await expectSaid(["/ui", "/ui/log"], REPAIR, 1);
  await press("/ui/log");
  await expectSaid(["/ui/log"], REPAIR, 1);
  for (const action of ["verify", "approve"])
    expect(timesSaid(await press(`/ui/tasks/t/${action}`), REPAIR), action).toBe(1);
  const repeated = await admin.refused("POST", "/tasks", { id: "once", title: "Once", idempotency_key: "k" });
  expect(timesSaid(repeated.message, REPAIR)).toBe(1);
  expect((await (await connectMcp()).call("audit_verify_chain")).next_step).toMatch(REPAIR);

  // The advice must not tell a scoped token of damage in other projects.
  const cookie = await signIn(scoped.token);
  for (const path of [...LISTS, "/ui/log", "/ui/tasks/sound"])
    expect(timesSaid(await open(path, cookie), REPAIR), path).toBe(0);
  expect(await scoped.verify("sound")).not.toHaveProperty("next_step");
});

it("does the same once the database and the log disagree", async () => {
  await tamper("DELETE FROM ledger WHERE kind = 'thought'");
  await press("/ui/log");
  const routes = ["/health", "/v1/status", "/v1/verify", "/v1/export", "/v1/tasks/t/proof"];
  await expectSaid([...routes, "/ui", "/ui/log", "/ui/log/export", "/ui/tasks/t", "/ui/tasks/t/proof"], REPAIR, 1);
  expect(timesSaid((await admin.refused("POST", "/tasks", { title: "New" })).message, REPAIR)).toBe(1);
});

it("asks for the key and no repair under a wrong key, and for both if there is damage too", async () => {
  await admin.get("/log/checkpoint");
  await useNewKey("cairn.test/other");
  Cookie = await signIn(admin.token);
  await press("/ui/log");
  const verifying = ["/v1/verify", "/ui/log", "/ui/tasks/t"];
  const all = [...verifying, "/health", "/v1/status", "/ui", "/ui/tasks/t/proof"];
  await expectSaid(all, KEY_BACK, 1);
  await expectSaid(all, REPAIR, 0);

  await tamper("UPDATE thought_records SET content = 'Edited'");
  await press("/ui/log");
  for (const advice of [KEY_BACK, REPAIR]) await expectSaid(verifying, advice, 1);
});

it("asks a lead to review a broken rule, which nothing can repair", async () => {
  await tamper("UPDATE projects SET gates = '[]'; UPDATE tasks SET gates = '[]' WHERE id = 't'");
  await finish("t");
  await tamper(`UPDATE projects SET gates = '["approval"]'; UPDATE tasks SET gates = '["approval"]' WHERE id = 't'`);
  const result = await admin.verify();
  expect(result).toMatchObject({ valid: false, broken_rule_count: 1, problems: [] });
  expect(result).not.toHaveProperty("next_step");
  await press("/ui/log");
  await expectSaid(["/ui/log", "/ui/tasks/t"], REVIEW, 1);
  await expectSaid(["/ui/log", "/ui/tasks/t"], REPAIR, 0);

  // Damage can make a rule seem broken, so the repair comes first.
  await tamper("UPDATE thought_records SET content = 'Edited'");
  await press("/ui/log");
  await expectSaid(["/ui/log", "/ui/tasks/t"], REVIEW, 0);
  await expectSaid(["/ui/log", "/ui/tasks/t"], REPAIR, 1);
});

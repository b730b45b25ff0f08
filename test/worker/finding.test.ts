import { describe, expect, it } from "vitest";
import { ci } from "../support/ci-events.ts";
import { skip } from "../support/clock.ts";
import { githubPull, hashOf } from "../support/pull-events.ts";
import { readPage, signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, query } from "../support/workerd.ts";

const DAY = 86_400_000;
const [A, B] = [hashOf("a"), hashOf("b")];
const open = (path) => readPage(admin.token, path);
const tasksOn = async (path) => [...(await open(path)).matchAll(/href="\/ui\/tasks\/(\w+)"/g)].map(([, id]) => id);

async function listed(filter, client = admin) {
  const entries = [];
  for (let page = { has_more: true }; page.has_more; entries.push(...page.entries)) {
    const cursor = page.next_cursor && { cursor: page.next_cursor };
    page = await client.get(`/activity?${new URLSearchParams({ ...filter, ...cursor, limit: 2 })}`);
  }
  return entries.map(({ kind, task_id }) => task_id ?? kind);
}

describe("activity", () => {
  it("has a task's and a project's CI results and pull requests, and only those", async () => {
    await ci.report({ commit: A, status: "failure" });
    await admin.task("a", { project_id: "p" });
    await admin.patch("/tasks/a", { commit: A });
    await admin.task("b", { project_id: "q" });
    await admin.patch("/tasks/b", { commit: B });
    await ci.github("pull_request", githubPull({ head: A }));
    await ci.report({ commit: B, status: "success" });
    await admin.think("a");
    await ci.report({ commit: A, attempt: 2, status: "success" });
    const { token } = await admin.post("/tokens", { name: "of-q", role: "lead", projects: ["q"] });
    const expected = ["ci", "a", "a", "pull_request", "a", "ci"];
    for (const filter of [{ task_id: "a" }, { project_id: "p" }]) {
      expect(await listed(filter)).toEqual(expected);
      expect(await listed({ ...filter, order: "newest" })).toEqual(expected.toReversed());
      expect(await listed({ ...filter, kind: "ci" })).toEqual(["ci", "ci"]);
      expect(await readPage(token, `/ui/activity?${new URLSearchParams(filter)}`)).toContain("Nothing matches");
    }
    expect(await readPage(token, "/ui/activity?task_id=b")).toContain('id="entry-6"');
  });

  it("filters by dates, heads each day, and gives titles and policies", async () => {
    await admin.task("old", { title: "Mend the roof" });
    const [{ at }] = await admin.history("old");
    skip(2 * DAY);
    await admin.put("/projects/p", { gates: ["ci"], required_checks: ["a, b", "c"], max_attempts: 3 });
    const nextDay = new Date(Date.parse(at) + DAY).toISOString().slice(0, 10);
    for (const order of ["oldest", "newest"]) {
      expect(await listed({ order, until: nextDay })).toEqual(["old"]);
      expect(await listed({ order, since: nextDay })).toEqual(["project.policy"]);
      expect(await listed({ order, until: at })).toEqual([]);
    }
    expect(await admin.get("/activity?until=2000-01-01&cursor=c1")).toMatchObject({ next_cursor: "c1" });
    const page = await open("/ui/activity");
    expect(page.match(/<h2>\w+day,? \d+ \w+ \d{4}<\/h2>/g)).toHaveLength(2);
    expect(page).toContain("Mend the roof</bdi>");
    expect(page).toContain("gates ci; required checks “a, b”, “c”; at most 3 attempts");
    expect(await open(`/ui/activity?since=${nextDay}`)).not.toContain("Mend the roof");
  });

  it("offers the actors that the reader may know of", async () => {
    await (await admin.as("agent", "inside")).task("a", { project_id: "p" });
    await (await admin.as("agent", "outside")).task("b", { project_id: "q" });
    const { token } = await admin.post("/tokens", { name: "of-p", role: "lead", projects: ["p"] });
    const actors = (page) =>
      [.../<datalist id="actors">.*?<\/datalist>/.exec(page)[0].matchAll(/value="(.*?)"/g)].map(([, name]) => name);
    expect(actors(await open("/ui/activity"))).toEqual(["admin", "inside", "of-p", "outside"]);
    expect(actors(await readPage(token, "/ui/activity"))).toEqual(["inside", "of-p"]);
  });

  it("looks past a stretch that others filled", async () => {
    await (await admin.as("agent", "ana")).task("a");
    const Cookie = await signIn(admin.token);
    await open("/ui/activity");
    await query(`WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10100)
      INSERT INTO ledger (idx, mac, entry) SELECT i, '', json_object('kind', 'task.woken', 'task_id', 'u', 'task_seq', i - 2, 'actor', 'busy', 'rules', 3) FROM n`);
    const page = await fetchWorker(`${BASE}/ui/activity?actor=ana`, { headers: { Cookie } });
    expect(await page.text()).toContain('id="entry-1"');
  });
});

it("finds on the board whatever a card shows", async () => {
  await admin.task("held", { labels: ["Büro"], assignee: "ana" });
  await admin.task("lapsed", { title: "Fix #12" });
  await admin.task("stuck", { depends_on: ["held"] });
  await admin.post("/claims", { id: "held", agent_id: "worker-7", lease_seconds: 3600 });
  await admin.post("/claims", { id: "lapsed", lease_seconds: 5 });
  skip(60_000);
  for (const [filter, id] of [
    [{ claim: "running" }, "held"],
    [{ claim: "lapsed" }, "lapsed"],
    [{ query: "#BÜRO @ana" }, "held"],
    [{ query: "#12" }, "lapsed"],
    [{ query: "worker-7" }, "held"],
    [{ claimed_by: "worker-7" }, "held"],
    [{ label: "#Büro", assignee: "@ana" }, "held"],
  ])
    expect(await tasksOn(`/ui/board?${new URLSearchParams(filter)}`), JSON.stringify(filter)).toEqual([id]);
  expect(await open("/ui/board?claim=none")).toContain(">blocked<");
  expect(await open("/ui/board?claimed_by=admin")).not.toContain(">blocked<");
});

describe("the inbox", () => {
  it("drops red CI that was sent back, until it fails again or comes back", async () => {
    await admin.task("t", { status: "VERIFY" });
    await admin.patch("/tasks/t", { commit: A });
    const sendBack = () => admin.post("/tasks/t/rework", { comment: "Fix it" });
    await ci.report({ commit: A, status: "failure" });
    expect(await tasksOn("/ui/inbox/ci")).toEqual(["t"]);
    await sendBack();
    expect(await tasksOn("/ui/inbox/ci")).toEqual([]);
    await admin.patch("/tasks/t", { status: "VERIFY" });
    expect(await tasksOn("/ui/inbox/ci")).toEqual(["t"]);
    await sendBack();
    await ci.report({ commit: A, attempt: 2, status: "failure" });
    expect(await tasksOn("/ui/inbox/ci")).toEqual(["t"]);
  });

  it("dates the last change apart from the wait", async () => {
    await admin.task("t", { status: "VERIFY", gates: ["approval"] });
    await admin.remove("/tasks/t/claim", { wait_for: "approval" });
    skip(2 * DAY);
    await admin.patch("/tasks/t", { priority: "high" });
    expect((await open("/ui")).replace(/<.*?>/g, "")).toContain("Last changed just now, and began to wait 2 days ago");
  });
});

it("never shows an emptied page as an empty list", async () => {
  await admin.task("t", { status: "VERIFY", gates: ["approval"], project_id: "p" });
  for (const list of ["/ui/inbox/approval?", "/ui/board?status=VERIFY&"])
    for (const place of ["after=9", "before=0"]) expect(await tasksOn(list + place)).toEqual(["t"]);
  const headers = { Cookie: await signIn(admin.token) };
  for (const path of ["/ui/projects?after=z", "/ui/sessions?cursor=c0", "/ui/connections?cursor=c999999"]) {
    const response = await fetchWorker(BASE + path, { headers, redirect: "manual" });
    expect(response.headers.get("Location")).toBe(path.split("?")[0]);
  }
});

import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, expect, it, vi } from "vitest";
import worker from "../../src/worker.ts";
import { inParallel } from "../support/client.ts";
import { skip } from "../support/clock.ts";
import { expectValid, ids } from "../support/fleet.ts";
import { countRowsRead } from "../support/rows-read.ts";
import { readPage } from "../support/sign-in.ts";
import { partOf } from "../support/transcripts.ts";
import { admin, query, tamper } from "../support/workerd.ts";

const HOUR = 3600_000;
const PERIOD = "since=2100-01-01&until=2100-01-03";
const used = (model, input_tokens, cost_micros) => ({ model, input_tokens, output_tokens: 1, cost_micros });
let one, two;

async function work(agent, id, project_id, { hours = 0, usage, status = "DONE" } = {}) {
  await agent.task(id, { project_id });
  await agent.post("/claims", { id, lease_seconds: 86_400 });
  await agent.think(id);
  if (usage) await agent.post(`/tasks/${id}/transcripts`, partOf(0, [], { usage }));
  skip(hours * HOUR);
  return agent.patch(`/tasks/${id}`, { status, force: true });
}

beforeEach(async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.parse("2099-12-31T20:00:00Z") });
  [one, two] = [await admin.as("agent", "one"), await admin.as("agent", "two")];
  await work(one, "before", "p", { hours: 1, usage: [used("big", 7, 70)] });
  await work(one, "first", "p", { hours: 3, usage: [used("big", 100, 2_000_000), used("local", 50)] });
  await work(two, "again", "q", { usage: [used("local", 10)] });
  await admin.post("/tasks/again/reopen", { reason: "r" });
  skip(5 * HOUR);
  await admin.patch("/tasks/again", { status: "DONE" });
  await work(two, "dropped", "p", { hours: 20, status: "CANCELLED" });
  await work(two, "open", "p", { status: "APPLY", usage: [used("big", 5, 50)] });
  await work(one, "after", "p", { hours: 23 });
});

it("counts the tasks that finished from the start of one day until the start of another", async () => {
  expect(await admin.get("/tasks/again")).toMatchObject({
    started_at: "2100-01-01T00:00:00.000Z",
    finished_at: "2100-01-01T05:00:00.000Z",
  });
  expect(ids(await admin.get("/tasks?finished_since=2100-01-01&finished_until=2100-01-03"))).toEqual([
    "first",
    "again",
    "dropped",
  ]);
  const found = await admin.get(`/insights?${PERIOD}`);
  expect(found).toMatchObject({
    ...{ done: 2, cancelled: 1, reworked: 1, unmeasured: 1 },
    cycle_seconds: { median: 4 * 3600, p90: 5 * 3600 },
    usage: { input_tokens: 160, cost_micros: 2_000_000, cost_incomplete: true },
    by_day: [
      { date: "2100-01-01", done: 2, cancelled: 0 },
      { date: "2100-01-02", done: 0, cancelled: 1 },
    ],
    by_project: [
      { project_id: "p", done: 1, cancelled: 1 },
      { project_id: "q", done: 1 },
    ],
    by_actor: [
      { actor: "one", done: 1, usage: { input_tokens: 150, cost_incomplete: true } },
      { actor: "two", done: 1, cancelled: 1 },
    ],
    open_usage: { input_tokens: 5, cost_micros: 50 },
  });
  expect(found.by_model).toEqual([
    { model: "big", usage: { input_tokens: 100, output_tokens: 1, cached_tokens: 0, cost_micros: 2_000_000 } },
    { model: "local", usage: { input_tokens: 60, output_tokens: 2, cached_tokens: 0 } },
  ]);
  expect((await admin.refused("GET", "/insights?since=2100-01-02&until=2100-01-02")).message).toContain("after since");
  expect((await admin.refused("GET", "/insights?since=2100-02-30")).message).toContain("or a date");
  await expectValid();
});

it("gives a scoped token what an admin gets for its project", async () => {
  const scoped = await admin.as("auditor", "scoped", ["q"]);
  const own = await scoped.get(`/insights?${PERIOD}`);
  expect([own.done, own.by_model.length, own.open_usage.input_tokens]).toEqual([1, 1, 0]);
  expect(own).toEqual(await admin.get(`/insights?${PERIOD}&project_id=q`));
  expect(await scoped.get(`/insights?${PERIOD}&project_id=p`)).toMatchObject({ done: 0, by_actor: [] });
});

it("links each count on its page to as many tasks, and shows no unknown cost as zero", async () => {
  const page = await readPage(admin.token, "/ui/insights?since=2100-01-01&last_day=2100-01-02");
  expect(page).toMatch(/at least \$2\.00<.*Before: .*\$0\.0001</);
  expect(page).toMatch(/local<\/bdi>.*?>62<\/a><\/td><td><span class="muted">unknown/);
  const counts = [...page.matchAll(/href="([^"]*only=(?:done|cancelled|reworked)[^"]*)">(\d+)</g)];
  expect(counts.length).toBeGreaterThan(12);
  for (const [, href, count] of counts)
    expect(
      (await readPage(admin.token, href.replaceAll("&amp;", "&"))).match(/class="card"/g) ?? [],
      href,
    ).toHaveLength(Number(count));
  expect((await readPage(admin.token, `/ui/insights/tasks?${PERIOD}&model=local`)).match(/Task \w+/g)).toEqual([
    "Task again",
    "Task first",
  ]);
});

it("links a row's cost in the period before to its tasks, and rounds no cost to zero", async () => {
  await work(one, "cheap", "p", { usage: [used("big", 1, 7)] });
  const page = await readPage(admin.token, "/ui/insights?since=2100-01-01&last_day=2100-01-02");
  const links = [...page.matchAll(/<td><a href="([^"]*)">\$0\.0001</g)];
  expect(links).toHaveLength(3);
  for (const [, href] of links)
    expect((await readPage(admin.token, href.replaceAll("&amp;", "&"))).match(/Task \w+/g)).toEqual(["Task before"]);
  expect(await readPage(admin.token, "/ui/insights?since=2100-01-03")).toContain(">$0.000007<");
});

it("gives the same for rows that lack the times, which the cron then fills in", async () => {
  const read = () =>
    Promise.all([`/insights?${PERIOD}`, "/tasks?finished_until=2100-01-03", "/tasks"].map((path) => admin.get(path)));
  const finishTimes = () => query("SELECT finished_at FROM tasks");
  const [wanted, stored] = [await read(), await finishTimes()];
  await tamper("UPDATE tasks SET started_at = NULL, finished_at = NULL");
  expect(await read()).toEqual(wanted);
  await worker.scheduled(createScheduledController(), env);
  expect([await read(), await finishTimes()]).toEqual([wanted, stored]);
});

it("reads no more rows when the store holds more of other periods", async () => {
  const scoped = await admin.as("auditor", "scoped", ["p"]);
  const costs = async () => {
    const totals = [];
    for (const client of [admin, scoped])
      for (const path of [
        `/insights?${PERIOD}`,
        `/insights?${PERIOD}&project_id=p`,
        "/tasks?finished_until=2100-01-03&project_id=p&status=DONE",
      ])
        totals.push((await countRowsRead(() => client.get(path))).total);
    return totals;
  };
  const before = await costs();
  await inParallel(20, (n) => work(one, `later${n}`, "p", { usage: [used("big", 1, 1)] }));
  expect((await costs()).map((total, position) => total - before[position] <= 3)).toEqual(before.map(() => true));
});

// test/cli/github-status.test.ts runs the same mock on loopback.
import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, it, vi } from "vitest";
import worker from "../../src/worker.ts";
import { times } from "../support/client.ts";
import { skip, stopClock } from "../support/clock.ts";
import { ci } from "../support/fleet.ts";
import { GITHUB_TOKEN, mergeGroup, mockGithub } from "../support/github.ts";
import { hashOf } from "../support/pull-events.ts";
import { repair } from "../support/repair.ts";
import { admin, BASE, tamper, useSettings, useSettingsIn } from "../support/workerd.ts";

const [A, B, GROUP] = ["a", "b", "c"].map(hashOf);
const ON = { CAIRN_GITHUB_TOKEN: GITHUB_TOKEN, CAIRN_GITHUB_API_URL: "http://127.0.0.1:1/api/v3/" };
const sender = () => env.NOTIFIER.getByName("statuses");
const backlog = async () => (await admin.get("/status")).github_statuses;
const approve = (id = "t") => lead.post(`/tasks/${id}/approval`, { commit: A });
let github;
let lead;

/** Lets `ms` pass, and gives what GitHub then stores, as the commit's first digit, the state and the description. */
async function sent(ms = 1000) {
  const before = github.statuses.length;
  skip(ms);
  await sender().wakeStatuses();
  await runDurableObjectAlarm(sender());
  return github.statuses
    .slice(before)
    .map(({ commit, state, description }) => `${commit[0]} ${state} ${description}`)
    .join();
}

async function naming(id, project_id, commit = A) {
  await admin.task(id, { project_id, status: "VERIFY" });
  await admin.patch(`/tasks/${id}`, { commit });
}

const WAITING = "a pending Task t has not met: approval.";
const GREEN = "a success Task t is approved.";
const UNNAMED = "a pending No task of this repository's projects names this commit.";

beforeEach(async () => {
  stopClock();
  github = mockGithub();
  vi.stubGlobal("fetch", async (url, { headers, body }) => {
    const reply = github.answer(new URL(url).pathname, new Headers(headers), body);
    return new Response(reply.body, reply);
  });
  useSettings(ON);
  await useSettingsIn(sender(), ON);
  await admin.put("/projects/p", { gates: ["ci", "merged", "approval"], repositories: ["Acme/Shop"] });
  lead = await admin.as("lead");
  await naming("t", "p");
  await ci.pull();
  expect(await sent()).toBe(WAITING);
});

describe("the cairn status", () => {
  it("counts an independent approval as an approval", async () => {
    await admin.remove("/tasks/t");
    await admin.put("/projects/p", { gates: ["independent"], repositories: ["Acme/Shop"] });
    await naming("u", "p");
    expect(await sent()).toBe("a pending Task u has not met: independent.");
    await approve("u");
    expect(await sent()).toBe("a success Task u is approved.");
  });

  it.each([
    ["a rework", () => lead.post("/tasks/t/rework", { comment: "Again" }), WAITING],
    ["the approver's thought", () => lead.think("t"), WAITING],
    ["a new commit", () => admin.patch("/tasks/t", { commit: B }), UNNAMED],
    ["a deletion", () => admin.remove("/tasks/t"), UNNAMED],
    ["a cancellation", () => admin.patch("/tasks/t", { status: "CANCELLED" }), "a pending Task t is cancelled."],
    ["a move to another project", () => admin.patch("/tasks/t", { project_id: "q" }), UNNAMED],
    ["the policy's removal", () => admin.put("/projects/p", {}), UNNAMED],
    [
      "another project's policy for the repository",
      () => admin.put("/projects/q", { gates: ["reflection"], repositories: ["acme/shop"] }),
      "a pending Task t has not met: reflection.",
    ],
    ["a second task", () => naming("u", "p"), "a pending Task u has not met: approval. Shared by 2 tasks."],
    ["a borrower elsewhere", () => naming("u", "q"), `${GREEN} Shared by 2 tasks.`],
    ["a comment", () => admin.post("/tasks/t/comments", { text: "Fine" }), ""],
  ])("turns green on approval, and follows %s", async (_name, change, expected) => {
    await approve();
    expect(await sent()).toBe(GREEN);
    expect(github.statuses.at(-1)).toMatchObject({ context: "cairn", target_url: `${BASE}/ui/tasks/t` });
    await change();
    expect([await sent(), await sent()]).toEqual([expected, ""]);
  });

  it("is judged again after a repair, since it may rest on a damaged row", async () => {
    await approve();
    await tamper("UPDATE tasks SET status = 'CANCELLED'");
    expect(await sent()).toBe("a pending Task t is cancelled.");
    await repair();
    expect(await sent()).toBe(GREEN);
  });

  it("is not turned green by a merge, a closing, or a task of another project", async () => {
    await ci.pull({ number: 2, state: "closed" });
    await ci.pull({ number: 3, state: "merged", base: "side" });
    await ci.pull({ number: 4, state: "merged", head: B });
    await ci.pull({ number: 5, state: "merged", at: "2020-01-01T00:00:00Z" });
    await ci.pull({ repository: "acme/other" });
    expect(await sent()).toBe("");
    await admin.remove("/tasks/t");
    await naming("u", "q");
    await approve("u");
    expect([await sent(), await sent()]).toEqual([UNNAMED, ""]);
  });

  it("reaches pull requests that are older than the policy, by the cron, and says how little green can mean", async () => {
    await ci.pull({ repository: "acme/docs", head: B });
    await ci.pull({ repository: "acme/docs", head: GROUP, number: 2, state: "closed" });
    for (const id of ["x".repeat(64), "v"]) await naming(id, "q", B);
    expect(await sent()).toBe("");
    await admin.put("/projects/q", { repositories: ["acme/docs"] });
    await runInDurableObject(sender(), (_object, { storage }) => storage.deleteAlarm());
    await worker.scheduled({}, { ...env, ...ON });
    expect(await runDurableObjectAlarm(sender())).toBe(true);
    expect(github.statuses.at(-1).description).toMatch(/Green means only that.*Shared by 2/);
    expect(await sent()).toBe("");
  });

  it("takes green back from a former head", async () => {
    await approve();
    await sent();
    await ci.pull({ head: B, before: A });
    await admin.patch("/tasks/t", { commit: B });
    expect([await sent(), await sent(), await sent()]).toEqual([UNNAMED, WAITING.replace("a", "b"), ""]);
  });

  it("follows a merge group's pull request until the group ends", async () => {
    await approve();
    await sent();
    await ci.github("merge_group", mergeGroup(GROUP, 1));
    expect(await sent()).toBe(GREEN.replace("a", "c"));
    await lead.think("t");
    expect([await sent(), await sent()]).toEqual(["c failure Task t has not met: approval.", WAITING]);
    await ci.github("merge_group", mergeGroup(GROUP, 1, "destroyed"));
    await admin.remove("/tasks/t");
    expect([await sent(), await sent()]).toEqual([UNNAMED, ""]);
    await ci.github("merge_group", mergeGroup(B, 2));
    expect(await sent()).toBe("b pending Cairn has had no event of pull request #2.");
    expect(await ci.github("merge_group", mergeGroup(B, "x"))).toMatchObject({ http: 400 });
  });

  it("takes green back from a merge group when no policy names its repository any more", async () => {
    await approve();
    await sent();
    await ci.github("merge_group", mergeGroup(GROUP, 1));
    await sent();
    await admin.put("/projects/p", {});
    expect([await sent(), await sent()]).toEqual([UNNAMED.replace("a pending", "c failure"), UNNAMED]);
  });

  it("judges an ended group's commit as itself once it is a pull request's head", async () => {
    await approve();
    await sent();
    await ci.github("merge_group", mergeGroup(GROUP, 1));
    await sent();
    await ci.github("merge_group", mergeGroup(GROUP, 1, "destroyed"));
    expect(await sent()).toBe("");
    await ci.pull({ number: 2, head: GROUP });
    expect(await sent()).toBe(UNNAMED.replace("a", "c"));
    expect((await admin.get(`/projects/p/commits/${GROUP}`)).tasks).toEqual([]);
  });

  it("is no CI result when it comes back", async () => {
    const echo = { id: 1, sha: A, context: "cairn", state: "success" };
    expect(await ci.github("status", echo)).toMatchObject({ status: "ignored" });
    expect((await admin.get("/tasks/t")).ci.checks).toEqual([]);
  });
});

describe("sending", () => {
  const spent = () => ({ "x-ratelimit-remaining": "0", "x-ratelimit-reset": String((Date.now() + 91_000) / 1000) });

  it.each([
    ["retry-after", () => ({ status: 429, headers: { "retry-after": "30" } }), 30_000],
    ["a spent primary limit", () => ({ status: 403, headers: spent() }), 90_000],
    ["a limit that names no time", () => ({ status: 403, message: "A secondary rate limit" }), 60_000],
  ])("waits out %s, and then sends only the newest state", async (_name, reply, ms) => {
    await approve();
    github.replies.push(reply());
    expect(await sent()).toBe("");
    expect(await backlog()).toMatchObject({ state: "paused", paused_until: new Date(Date.now() + ms).toISOString() });
    await admin.remove("/tasks/t");
    expect([await sent(ms - 1), await sent(1), await sent()]).toEqual(["", UNNAMED, ""]);
  });

  it("corrects a status that GitHub stored though it answered with an error", async () => {
    await approve();
    github.replies.push({ status: 502, isStored: true });
    expect(await sent()).toBe(GREEN);
    await lead.think("t");
    expect(await sent()).toBe(WAITING);
  });

  it.each([401, 403, 404, 422, 500])("shows a %i in /status, and holds up no other commit", async (status) => {
    await approve();
    await ci.pull({ number: 2, head: B });
    github.replies.push({ status, message: "No" });
    expect([await sent(), await sent()]).toEqual(["", UNNAMED.replace("a", "b")]);
    const failures = [{ repository: "acme/shop", commit: A, cause: `GitHub answered ${status}. No` }];
    expect(await backlog()).toMatchObject({ state: "on", backlog: 1, failures });
    expect(await sent(1500)).toBe(GREEN);
    expect(await backlog()).toMatchObject({ backlog: 0, failures: [] });
  });

  it("keeps to one a second and 500 an hour", async () => {
    github.times = times(499, () => Date.now() - 600_000);
    await runInDurableObject(sender(), (_object, { storage }) => storage.kv.put("post times", github.times));
    await approve();
    expect([await sent(999), await sent(1)]).toEqual(["", GREEN]);
    await lead.think("t");
    expect([await sent(2_998_999), await sent(1), github.limited]).toEqual(["", WAITING, 0]);
  });

  it("does not spend a commit's last status on green, and counts a post that got no clear answer", async () => {
    await runInDurableObject(
      sender(),
      (_object, { storage }) => void storage.sql.exec("UPDATE statuses SET posts = 989"),
    );
    await approve();
    github.replies.push({ status: 502, isStored: true });
    expect(await sent()).toBe(GREEN);
    expect(await sent(3000)).toMatch(/^a error .*Push a new commit/);
  });

  it.each([
    ["CAIRN_GITHUB_TOKEN", "Bearer secret"],
    ["CAIRN_GITHUB_API_URL", "no address"],
  ])("names a wrong %s in health without quoting it, and goes on writing", async (name, value) => {
    useSettings({ ...ON, [name]: value });
    await admin.task("u");
    const { message } = await admin.refused("GET", "/status");
    expect([message.includes(name), message.includes(value)]).toEqual([true, false]);
  });
});

import fc from "fast-check";
import { beforeEach, describe, expect, it } from "vitest";
import { inParallel, times } from "../support/client.ts";
import { ci, expectValid } from "../support/fleet.ts";
import { gitlabRequest, hashOf, secondsFromNow } from "../support/pull-events.ts";
import { countRowsRead } from "../support/rows-read.ts";
import { readPage } from "../support/sign-in.ts";
import { partOf } from "../support/transcripts.ts";
import { admin, connectMcp, tamper } from "../support/workerd.ts";

const [A, B, C, LANDED] = ["a", "b", "c", "f"].map(hashOf);
const pullsOf = async (id = "t", client = admin) => (await client.get(`/tasks/${id}`)).pull_requests;

async function naming(id, commit, fields) {
  await admin.task(id, fields);
  return admin.patch(`/tasks/${id}`, { commit });
}

beforeEach(() => naming("t", A, { project_id: "p" }));

describe("a pull request", () => {
  const [EARLY, TIED, LATE] = [1, 2, 3].map((second) => `2026-01-01T00:00:0${second}Z`);

  it.each([
    [
      "a reopening in the second of its closing",
      [{ at: EARLY }, { state: "closed", at: TIED }, { at: TIED }],
      ["open", A],
    ],
    [
      "a closing",
      [{ at: EARLY }, { at: TIED, head: B, before: A }, { state: "closed", head: B, at: LATE }],
      ["closed", B],
    ],
    [
      "pushes within a second",
      [{ at: TIED }, { at: TIED, head: C, before: A }, { at: TIED, head: B, before: C }],
      ["open", B],
    ],
    ["a force-push back", [{ at: EARLY }, { at: TIED, head: B, before: A }, { at: LATE, before: B }], ["open", A]],
    ["a merge in a tie", [{ at: TIED }, { state: "closed", at: TIED }, { state: "merged", at: TIED }], ["merged", A]],
    [
      "a dismissed review",
      [
        { verdict: "changes_requested", at: EARLY },
        { verdict: "dismissed", action: "dismissed", submitted: EARLY, at: LATE },
        { verdict: "approved", id: 2, at: TIED },
      ],
      ["open", A, "dismissed", "approved"],
    ],
  ])("is the same in every order of its deliveries, with %s", async (_case, events, wanted) => {
    const orders = ["012", "021", "102", "120", "201", "210"];
    for (const [number, order] of orders.entries()) {
      for (const position of `${order}${order[0]}`)
        await ci[events[position].verdict ? "review" : "pull"]({ ...events[position], number });
    }
    const shown = (await pullsOf()).map(({ state, head, reviews }) => [
      state,
      head,
      ...reviews.map(({ state }) => state),
    ]);
    expect(shown).toEqual(orders.map(() => wanted));
    expect((await admin.history("t")).filter(({ kind }) => kind === "pull_request")).toHaveLength(18);
  });

  it("shows in the task, its claim, its pages and its proof, without a review's text", async () => {
    await ci.review({ verdict: "approved" });
    expect(await ci.pull({ state: "merged" })).toMatchObject({ status: "stored", number: 1 });
    const url = "https://github.example/acme/shop/pull/1";
    const pull = { repository: "acme/shop", number: 1, state: "merged", url, head: A, merge_commit: LANDED };
    const reviews = [{ state: "approved", reviewer: "reviewer" }];
    expect(await pullsOf()).toMatchObject([{ ...pull, merged_by: "merger", reviews }]);
    const mcp = await connectMcp(admin.token, "/mcp?view=brief");
    expect((await mcp.call("task_claim", { id: "t" })).task.pull_requests).toMatchObject([{ ...pull, reviews }]);

    const page = await readPage(admin.token, "/ui/tasks/t");
    for (const link of [url, `https://github.example/acme/shop/commit/${A}`]) expect(page).toContain(`href="${link}"`);
    expect(await readPage(admin.token, "/ui/board")).toContain("PR 1 merged");
    await ci.report({ commit: A, status: "failure" });
    const { related } = await admin.get("/tasks/t/proof");
    expect(related.map(({ entry, detail }) => detail?.url ?? entry.status)).toEqual([url, url, "failure"]);
    expect(await admin.get("/export")).not.toContain("text of a review");
    await expectValid();
  });

  it("keeps names and addresses where a redaction reaches them", async () => {
    await ci.pull({ state: "merged" });
    await admin.post("/redactions", { index: (await pullsOf())[0].log_index, reason: "Asked for" });
    expect(await pullsOf()).toMatchObject([{ state: "merged", url: null, merged_by: null }]);
    expect(await admin.get("/export")).not.toMatch(/merger|github\.example/);
    await expectValid();
  });

  it("is damage in its task's verification once it is edited", async () => {
    await ci.pull({ state: "closed" });
    await tamper(`UPDATE ledger SET entry = replace(entry, '"closed"', '"open"') WHERE kind = 'pull_request'`);
    expect(await admin.verify("t")).toMatchObject({ valid: false });
    expect(await readPage(admin.token, "/ui/tasks/t")).toContain("history is damaged");
  });

  it("comes from GitLab too, where a later edit is no merge", async () => {
    const merged = { state: "merged", squash_commit_sha: LANDED };
    await ci.gitlab(gitlabRequest({ action: "approved" }));
    expect(await ci.gitlab(gitlabRequest({ ...merged, action: "update" }))).toMatchObject({ status: "ignored" });
    await ci.gitlab(gitlabRequest({ ...merged, action: "merge" }));
    expect(await pullsOf()).toMatchObject([
      { repository: "acme/team/shop", state: "merged", merge_commit: LANDED, reviews: [{ state: "approved" }] },
    ]);
    expect(await readPage(admin.token, "/ui/tasks/t")).toContain(`https://gitlab.example/acme/team/shop/-/commit/${A}`);
  });

  it("takes only so many reviews from strangers, and any number from members", async () => {
    const stranger = (id) => ci.review({ id, verdict: "commented", association: "NONE" });
    for (const id of times(50, Number)) await stranger(id);
    expect((await stranger(50)).status).toBe("ignored");
    expect((await ci.review({ id: 51, verdict: "approved" })).status).toBe("stored");
  });

  it("leaves its task a proof, with its merge, when too much is reported of the commit", async () => {
    await ci.pull();
    await ci.pull({ state: "merged" });
    await inParallel(10, async (name) => {
      for (const attempt of times(100, Number))
        await ci.report({ commit: A, name: `c${name}`, attempt, status: "success" });
    });
    expect((await admin.get("/tasks/t/proof")).related.map(({ entry }) => entry.state)).toEqual(["merged"]);
  });

  it("is refused with its cause if a field is wrong", async () => {
    expect(await ci.pull({ at: "soon" })).toMatchObject({ http: 400, message: expect.stringContaining("updated_at") });
  });

  it("is seen by a scoped token only if it had a commit of that token's tasks", async () => {
    await naming("hidden", C, { project_id: "q" });
    await ci.pull({ at: secondsFromNow(-1) });
    await ci.pull({ state: "merged", head: B });
    await ci.pull({ number: 2, head: C, state: "merged", landed: hashOf("e") });
    const scoped = await admin.as("auditor", "scoped", ["p"]);
    const { entries } = await scoped.get("/activity?kind=pull_request");
    expect(entries.map(({ number, state }) => [number, state])).toEqual([
      [1, "open"],
      [1, "merged"],
    ]);
    expect(await pullsOf("t", scoped)).toMatchObject([{ number: 1, state: "merged" }]);
    for (const hash of [C, hashOf("e")])
      expect(await scoped.get(`/commits/${hash}`)).toEqual({ commit: null, tasks: [] });
  });

  it("puts its task in the inbox if it was merged at another head, until a lead comments", async () => {
    const listed = async () => (await readPage(admin.token, "/ui/inbox/merged")).match(/Task \w+/g);
    await naming("last", B);
    await ci.pull({ state: "merged", head: B });
    await ci.pull({ at: secondsFromNow(-5) });
    await ci.pull({ number: 2, state: "merged", base: "side" });
    await (await admin.as("agent")).post("/tasks/t/comments", { text: "Nothing to see" });
    expect(await listed()).toEqual(["Task t"]);
    await (await admin.as("lead")).post("/tasks/t/comments", { text: "I added a fix" });
    expect(await listed()).toBeNull();
    // A label or an edit repeats the merge.
    await ci.pull({ state: "merged", head: B, at: secondsFromNow(5) });
    expect(await listed()).toBeNull();
  });
});

describe("a commit", () => {
  it("leads to the tasks that name or named it, made it, or were merged as it", async () => {
    await ci.pull({ state: "merged" });
    await admin.patch("/tasks/t", { commit: B });
    await admin.post("/tasks/t/transcripts", partOf(0, [], { commits: [A, C] }));
    const via = async (hash) => (await admin.get(`/commits/${hash}`)).tasks;
    for (const [hash, link] of [
      [A, "task"],
      ["BBBBBBB", "task"],
      [C, "transcript"],
      [LANDED.slice(0, 9), "merge"],
    ])
      expect(await via(hash)).toEqual([{ id: "t", via: link }]);
    expect(await via(hashOf("d"))).toEqual([]);
    expect(await readPage(admin.token, "/ui/search?query=fffffff")).toMatch(/Task t.*was merged as it/);
  });

  it("is not guessed from too few digits", async () => {
    await naming("near", `${A.slice(1)}0`);
    expect((await admin.refused("GET", "/commits/aaaaaaa")).message).toMatch(/ambiguous.*a{39}0/);
    expect((await admin.refused("GET", "/commits/aaaaaa")).message).toMatch(/7 to 64 hex digits/);
    expect(await readPage(admin.token, "/ui/search?query=aaaaaaa")).toContain("Type more of the hash");
  });

  it("is found, and shown with its task, at a cost that other commits do not raise", async () => {
    const hashes = fc.sample(fc.stringMatching(/^[0-9]{40}$/), { seed: 1, numRuns: 22 });
    const grow = async (number) => {
      await naming(`n${number}`, hashes[number]);
      await ci.pull({ number: number + 2, head: hashes[number], state: "merged", landed: hashes[number] });
      await admin.post(`/tasks/n${number}/transcripts`, partOf(0, [], { commits: [hashes[number]] }));
    };
    const scoped = await admin.as("auditor", "scoped", ["p"]);
    const paths = [`/commits/${LANDED}`, "/commits/aaaaaaa", "/tasks/t", "/tasks/t/history"];
    const costs = async () => {
      const totals = [];
      for (const client of [admin, scoped]) {
        await client.get("/ping");
        for (const path of paths) totals.push((await countRowsRead(() => client.get(path))).total);
      }
      return totals;
    };
    await ci.pull({ state: "merged" });
    await Promise.all(times(2, grow));
    const before = await costs();
    await Promise.all(times(20, (number) => grow(number + 2)));
    expect(await costs()).toEqual(before);
  });

  it("can be borrowed, which both tasks show, and which the borrower's entry records", async () => {
    const scoped = await admin.as("agent", "scoped", ["q"]);
    await scoped.task("borrower");
    expect(await scoped.patch("/tasks/borrower", { commit: A })).not.toHaveProperty("commit_shared_with");
    expect((await scoped.history("borrower")).at(-1)).toMatchObject({ shared_commit: true });
    expect((await admin.history("t")).at(-1)).not.toHaveProperty("shared_commit");
    expect(await admin.get("/tasks/t")).toMatchObject({ commit_shared_with: ["borrower"] });
    expect(await readPage(admin.token, "/ui/tasks/borrower")).toMatch(/also named by <a href="\/ui\/tasks\/t"/);
    expect(await readPage(scoped.token, "/ui/tasks/borrower")).toContain("which another task named too");
  });
});

// `cairn why` in a real repository, and what the other commands show of commits and pull requests.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { newMachine } from "../support/agent-machine.ts";
import { cairn, newFolder, SECRETS } from "../support/node.ts";
import { hashOf } from "../support/pull-events.ts";
import { startRuntime } from "../support/runtime.ts";
import { partOf, used } from "../support/transcripts.ts";
import { webhookClient } from "../support/webhooks.ts";

const ODD = "src/a b:1/new: name.js";
const made = {};
let [server, machine, git, agent, forge] = [];
let number = 0;

const run = (args, cwd = machine.repository, env = {}) => cairn(args, { cwd, env: { ...server.env, ...env } });
const why = async (where, cwd) => JSON.parse((await run(["why", "--json", where], cwd)).stdout);
const linksOf = async (where, cwd) => (await why(where, cwd)).tasks.map(({ id, via }) => `${id} ${via}`);

function commit(file, text = `${file}\n`) {
  machine.write(`repository/${file}`, text);
  git("add", "-A");
  git("commit", "-qm", "Change");
  return git("rev-parse", "HEAD");
}

/** A task whose branch adds the files `ID-1` and `ID-2`. Meanwhile a person adds `ID-person` to main. */
async function branch(id) {
  git("checkout", "-qb", id, "main");
  made[id] = [commit(`${id}-1`), commit(`${id}-2`)];
  await agent.task(id);
  await agent.patch(`/tasks/${id}`, { commit: made[id][1] });
  git("checkout", "-q", "main");
  commit(`${id}-person`);
}

const land = (head) => forge.pull({ number: ++number, state: "merged", head, landed: git("rev-parse", "HEAD") });

function clone(...flags) {
  const folder = newFolder();
  git("clone", "-q", "--single-branch", ...flags, `file://${machine.repository}`, folder);
  return folder;
}

beforeAll(async () => {
  [server, machine] = [await startRuntime(), newMachine()];
  [git, agent, forge] = [
    machine.git,
    await server.admin.as("agent", "coder"),
    webhookClient(fetch, server.url, SECRETS),
  ];
  commit("cart", "one\ntwo\nthree\nfour\n");

  await branch("merge");
  git("checkout", "-q", "merge");
  git("merge", "-q", "-m", "Catch up", "main");
  const caughtUp = git("rev-parse", "HEAD");
  await agent.patch("/tasks/merge", { commit: caughtUp });
  git("checkout", "-q", "main");
  git("merge", "-q", "--no-ff", "-m", "Land", "merge");
  await land(caughtUp);

  await branch("local");
  git("merge", "-q", "-m", "Land", "local");

  await branch("squash");
  git("cherry-pick", "--no-commit", ...made.squash);
  git("commit", "-qm", "Land");
  await forge.review({ number: number + 1, head: made.squash[1], verdict: "approved" });
  await land(made.squash[1]);

  // The person's line is in the context of the task's patch.
  git("checkout", "-qb", "rebase");
  made.rebase = [commit("cart", "ONE\ntwo\nthree\nfour\n"), commit("rebase-2")];
  git("checkout", "-q", "main");
  commit("cart", "one\ntwo\nTHREE\nfour\n");
  git("cherry-pick", ...made.rebase);
  await agent.task("rebase");
  await agent.patch("/tasks/rebase", { commit: made.rebase[1] });
  await agent.post("/tasks/rebase/transcripts", partOf(0, [], { commits: made.rebase }));
  await land(made.rebase[1]);

  commit("forward-person");
  made.forward = [commit("forward-1"), commit("forward-2")];
  await agent.task("forward");
  await agent.patch("/tasks/forward", { commit: made.forward[1] });
  await agent.post("/tasks/forward/transcripts", partOf(0, [], { commits: made.forward }));

  git("rm", "-q", "squash-1");
  commit(ODD, "squash-1\n");
});

it.each([
  ["a merge commit", "merge merge", ["merge-1:1", "merge-2:1"], "merge-person:1"],
  ["a merge with no pull request", "local merge", ["local-1:1"], "local-person:1"],
  ["a squash and a rename", "squash merge", [`${ODD}:1`, "squash-2:1"], "squash-person:1"],
  ["a rebase", "rebase merge", ["cart:1", "rebase-2:1"], "cart:3"],
  ["a fast-forward", "forward transcript", ["forward-1:1"], "forward-person:1"],
])("finds the task after %s, and none for a person's line", async (_case, link, lines, neighbour) => {
  // The branch's earlier head is one that the task once named.
  for (const line of lines) expect(await linksOf(line), line).toEqual([line === "merge-2:1" ? "merge task" : link]);
  expect(await run(["why", neighbour])).toMatchObject({ code: 1, stdout: expect.stringContaining("no task behind") });
});

it("takes a path from any folder, and a commit by any name", async () => {
  const outside = newFolder();
  expect(await linksOf("../../forward-2:1:7", join(machine.repository, "src/a b:1"))).toEqual(["forward task"]);
  expect(await linksOf(`${join(machine.repository, "cart")}:1`, outside)).toEqual(["rebase merge"]);
  for (const pasted of ["forward-2:1:", "forward-2:1:7: "])
    expect((await run(["why", pasted])).stdout, pasted).toContain("forward  Task forward");
  expect(await linksOf("local")).toEqual(["local task"]);
  expect(await linksOf(made.rebase[0].slice(0, 7).toUpperCase(), outside)).toEqual(["rebase transcript"]);
});

it("fetches the head of a rebased branch, or says why it cannot", async () => {
  const [fresh, cut] = [clone(), clone()];
  expect((await why("cart:1", fresh)).tasks).toMatchObject([{ id: "rebase", original: made.rebase[0], warnings: [] }]);
  git("-C", cut, "remote", "set-url", "origin", join(cut, "gone"));
  expect(await why("cart:1", cut)).toMatchObject({ tasks: [], cause: expect.stringMatching(/not be fetched: .*gone/) });
});

it("follows nested merges, and gives no task the commits that a branch took from main", async () => {
  const other = clone();
  const there = (...args) => git("-C", other, ...args);
  there("checkout", "-qb", "feature", `${made.merge[0]}^`);
  there("commit", "-q", "--allow-empty", "-m", "Work");
  there("merge", "-q", "-m", "Merge branch 'main' into feature", made.forward[1]);
  expect(await linksOf("forward-person:1", other)).toEqual([]);
  there("remote", "remove", "origin");
  there("branch", "-qM", "main");
  expect(await linksOf("forward-person:1", other)).toEqual([]);
  expect(await linksOf("merge-1:1", other)).toEqual(["merge merge"]);
});

it("leads to the inner task where one task's work came in with another's", async () => {
  const name = async (id, commit) => {
    await agent.task(id);
    await agent.patch(`/tasks/${id}`, { commit });
  };
  git("checkout", "-qb", "inner", "main");
  const inner = [commit("inner-1"), commit("inner-2")];
  await name("inner", inner[1]);
  git("checkout", "-qb", "outer", "main");
  commit("below-1");
  await name("below", commit("below-2"));
  git("cherry-pick", ...inner);
  await land(inner[1]);
  commit("outer-1");
  await name("outer", commit("outer-2"));
  git("checkout", "-q", "main");
  git("merge", "-q", "--no-ff", "-m", "Land", "outer");
  expect(await linksOf("inner-1:1")).toEqual(["inner merge"]);
  expect(await linksOf("below-1:1")).toEqual(["below merge", "outer merge"]);
  expect(await linksOf("outer-1:1")).toEqual(["outer merge"]);
});

it("gives no task a person's line that it repeated elsewhere in the file", async () => {
  commit("twice", "a\nb\nc\n");
  commit("twice", "a\nreturn\nb\nc\n");
  git("checkout", "-qb", "twice");
  const series = [commit("twice", "a\nreturn\nb\nc\nreturn\n"), commit("twice-2")];
  await agent.task("twice");
  await agent.patch("/tasks/twice", { commit: series[1] });
  git("checkout", "-q", "main");
  git("cherry-pick", "--no-commit", ...series);
  git("commit", "-qm", "Land");
  await land(series[1]);
  expect([await linksOf("twice:2"), await linksOf("twice:5")]).toEqual([[], ["twice merge"]]);
});

it("names the cause where it cannot answer", async () => {
  const shallow = clone("--depth=3");
  await agent.task("twins");
  await agent.post("/tasks/twins/transcripts", partOf(0, [], { commits: [hashOf("a"), `${"a".repeat(39)}b`] }));
  // Two commits whose hashes begin alike.
  const [seen, tree] = [new Map(), git("rev-parse", "HEAD^{tree}")];
  let prefix;
  for (let turn = 0; !prefix; turn++) {
    const text = `tree ${tree}\nauthor T <t@example.com> 1 +0000\ncommitter T <t@example.com> 1 +0000\n\n${turn}\n`;
    const digits = createHash("sha1").update(`commit ${text.length}\0${text}`).digest("hex").slice(0, 5);
    if (seen.has(digits)) {
      prefix = digits;
      for (const input of [text, seen.get(digits)])
        await machine.start(["git", "hash-object", "-w", "-t", "commit", "--stdin"], { input });
    }
    seen.set(digits, text);
  }
  machine.write("repository/cart", "ONE\ntwo\nTHREE\nfour\nfive\n");
  machine.write("repository/untracked", "new\n");
  for (const [where, code, cause, cwd] of [
    ["cart:5", 1, "uncommitted"],
    ["untracked:1", 1, "uncommitted"],
    ["cart:6", 2, "past the end of cart, which has 5 lines"],
    ["cart:0", 2, "count from 1"],
    ["missing:1", 2, "no file missing"],
    ["cart", 2, "neither FILE:LINE"],
    ["cart:2", 2, "shallow clone", shallow],
    [prefix, 2, "ambiguous"],
    ["aaaaaaa", 2, "ambiguous"],
  ]) {
    const result = await run(["why", where], cwd);
    expect([result.code, result.stdout + result.stderr], where).toEqual([code, expect.stringContaining(cause)]);
  }
  expect((await run(["search", "aaaaaaa"])).stdout).toContain("Give more of the hash");
});

it("tells who, why and what vouches for it, as do show, approve, search and verify", async () => {
  const [lead, head] = [await server.admin.as("lead"), made.squash[1]];
  const { claim } = await agent.post("/claims", { id: "squash", agent_id: "night-shift" });
  const { id } = await agent.think("squash", "Round up", { type: "decision" });
  await agent.think("squash", "Round \x1b[2Jdown", { type: "decision", supersedes: id });
  await agent.post("/tasks/squash/transcripts", partOf(0, [], { usage: [used({ model: "big-1" })] }));
  await forge.report({ commit: head, status: "success" });
  await agent.task("borrower");
  await agent.patch("/tasks/borrower", { commit: head });
  const pull = /acme\/shop#2 into main, merged as \w+ by merger\n +https:\S+\/pull\/2\n +reviewer approved/;
  const approval = await run(["approve", "squash"], undefined, { CAIRN_TOKEN: lead.token });
  await agent.patch("/tasks/squash", { status: "DONE", claim_id: claim.claim_id });

  const { code, stdout } = await run(["why", "squash-2:1"]);
  expect([code, stdout.includes("Round up")]).toEqual([0, false]);
  for (const part of [
    "squash  Task squash\nProof:      Valid",
    "coder (agent), as night-shift, in claude, with big-1",
    "    Round \\u001b[2Jdown",
    "build: success",
    "Approvals:  lead",
    "also named by borrower",
    "key that the server gave",
    pull,
  ])
    expect(stdout).toMatch(part);
  for (const shown of [approval, await run(["show", "squash"])])
    for (const part of [pull, `/acme/shop/commit/${head}`, "also named by borrower"])
      expect(shown.stdout).toMatch(part);
  expect((await run(["search", head.slice(0, 8)])).stdout).toMatch(/^Commit \w{40}\n.*borrower names this commit/s);

  const input = JSON.stringify(await agent.get("/tasks/borrower/proof"));
  const story = await cairn(["verify", "-", "--key", await agent.get("/log/key")], { input });
  expect(story.stdout).toMatch(/#2 as merged .*by "merger": https:\S+\/pull\/2\n.*another task named too/s);
});

it("warns of a merge at another head, and of a commit that the transcripts do not list", async () => {
  await agent.patch("/tasks/merge", { commit: hashOf("c") });
  await agent.post("/tasks/merge/transcripts", partOf(0, [], { commits: [made.merge[1]] }));
  expect((await why("merge-1:1")).tasks[0].warnings).toEqual([
    expect.stringContaining("merged at another head"),
    expect.stringContaining("not among them"),
  ]);
});

it("believes no link, text or key that the proof does not bear out", async () => {
  let edit;
  const liar = createServer(async ({ url, headers: { authorization } }, outgoing) => {
    const answer = await fetch(server.url + url, { headers: { authorization } });
    outgoing.end((await answer.text()).replaceAll(...edit));
  });
  await once(liar.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => liar.close().closeAllConnections());
  const CAIRN_URL = `http://127.0.0.1:${liar.address().port}`;
  for (const [from, to, cause] of [
    ['"id":"forward"', '"id":"local"', "its proof does not show that"],
    ["Task forward", "Task altered", "its text was changed"],
  ]) {
    edit = [from, to];
    const result = await run(["why", "forward-1:1"], undefined, { CAIRN_URL });
    expect(result).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
  }

  const { verifierKey: key } = await generateKey("other.test/log");
  const refused = { code: 1, stdout: "", stderr: expect.stringContaining("BROKEN") };
  expect(await run(["why", "forward-1:1", "--key", key])).toEqual(refused);
  machine.write(".config/cairn/login.json", JSON.stringify({ url: server.url, token: agent.token, key }));
  expect(await machine.cairn(["why", "forward-1:1"])).toEqual(refused);
});

it("finds the commits that a command made under cairn work", async () => {
  await agent.task("run", { project_id: "unattended" });
  const script = `for n in $(seq 21); do git commit -q --allow-empty -m $n; done
    node ${resolve("dist/cli.js")} comment run --question Enough? >/dev/null`;
  const env = { CAIRN_URL: server.url, CAIRN_TOKEN: agent.token };
  await machine.cairn(["work", "--project", "unattended", "--until-idle", "--", "sh", "-c", script], { env });
  const made_commits = git("rev-list", "--reverse", "main..cairn/run").split("\n");
  expect(made_commits).toHaveLength(21);
  expect((await why("cairn/run")).tasks).toMatchObject([{ id: "run", via: "transcript", made_commits }]);
});

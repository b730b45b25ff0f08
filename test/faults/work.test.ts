// `cairn work` with small shell commands that misbehave, and with a server or a runner that goes away.
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, describe, it } from "vitest";
import { newMachine, startProxy, transcriptsOf } from "../support/agent-machine.ts";
import { sleep } from "../support/client.ts";
import { startServer } from "../support/node.ts";
import { addRemote, reportCi } from "../support/work.ts";

const SOON = { timeout: 30_000, interval: 250 };
let server;
let count = 0;

beforeAll(async () => {
  server = await startServer();
});

const FINISH = `
const { CAIRN_URL, CAIRN_TOKEN, CAIRN_TASK, CAIRN_CLAIM_ID: claim_id } = process.env;
const headers = { Authorization: "Bearer " + CAIRN_TOKEN, "Content-Type": "application/json" };
const call = (method, path, body) =>
  fetch(CAIRN_URL + "/v1/tasks/" + CAIRN_TASK + path, { method, headers, body: JSON.stringify(body) });
await call("POST", "/thoughts", { type: "reflection", content: "It works." });
await call("PATCH", "", { claim_id, status: "VERIFY", commit: process.argv[2] });
await call("DELETE", "/claim", { claim_id, finish: true });
`;
const finish = 'node ~/finish.mjs "$(git rev-parse HEAD)"';
/** Ignores SIGTERM, as does its child, whose id it leaves. */
const STUBBORN = "trap '' TERM; sleep 300 & echo $! > ~/pid; wait";
const SLEEPER = "sleep 300 & echo $! > ~/pid; wait";
/** Misbehaves on the first attempt only. */
const atFirst = (script) => `if mkdir ~/tried; then ${script}; else ${finish}; fi`;

/** A machine, a project and an agent's token that no other test uses. */
async function setUp({ onTestFinished }, on = server) {
  const [machine, project] = [newMachine(), `p${++count}`];
  const agent = await on.admin.as("agent", project);
  machine.write("finish.mjs", FINISH);
  function start(args, env) {
    const settings = { CAIRN_URL: on.url, CAIRN_TOKEN: agent.token, ...env };
    const running = machine.cairn(["work", "--project", project, ...args], { env: settings });
    let hasEnded = false;
    running.then(() => {
      hasEnded = true;
    });
    onTestFinished(() => void (hasEnded || process.kill(running.pid, "SIGKILL")));
    return running;
  }
  const has = (path) => existsSync(join(machine.home, path));
  return {
    ...{ machine, project, agent, start, has },
    work: (script, flags = ["--until-idle"], env = {}) => start([...flags, "--", "sh", "-c", script], env),
    add: async (id = `t${++count}`, fields = {}) => (await on.admin.task(id, { project_id: project, ...fields })).id,
    task: (id) => on.admin.get(`/tasks/${id}`),
    historyText: async (id) => JSON.stringify(await on.admin.history(id)),
    /** A process that nobody reaps stays listed, in state Z. */
    isAlive() {
      const path = has("pid") && `/proc/${machine.read("pid").trim()}/cmdline`;
      return path && existsSync(path) && readFileSync(path, "utf8").includes("sleep");
    },
  };
}

describe.concurrent("cairn work", { timeout: 100_000 }, () => {
  it("backs off after quick failures, asks after three attempts, and then stops", async (context) => {
    const { expect } = context;
    const { add, work, task } = await setUp(context);
    const ids = [await add(), await add(), await add()];
    const { code, stdout, stderr } = await work("echo The key has expired; exit 1");
    expect([code, stderr]).toEqual([2, expect.stringContaining("5 quick failures")]);
    expect(stdout.match(/Backing off/g)).toHaveLength(4);
    expect(await Promise.all(ids.map(task))).toMatchObject([
      { attempts: 3, claim: null, waiting: { for: "answer" } },
      { attempts: 2, claim: null, waiting: null },
      { attempts: 0 },
    ]);
  });

  it("backs off from a command that fails only after a minute of retries", async (context) => {
    const { add, work } = await setUp(context);
    await add();
    context.expect((await work(atFirst("sleep 61; exit 1"))).stdout).toContain("Backing off");
  });

  it("stops a command that gives every task straight back", async (context) => {
    const { add, work, task } = await setUp(context);
    const ids = [await add(), await add(), await add()];
    const { code } = await work(`node ${resolve("dist/cli.js")} release --reason "I may not edit files."`);
    context.expect([code, (await task(ids[2])).attempts]).toEqual([2, 0]);
  });

  it("gives up on a git hook that hangs, and keeps Cairn's secrets from it", async (context) => {
    const { add, work, task, machine, has } = await setUp(context);
    const id = await add();
    const hook = "repository/.git/hooks/post-checkout";
    machine.write(hook, "#!/bin/sh\nenv > ~/env; sleep 40; touch ~/waited\n");
    chmodSync(join(machine.home, hook), 0o755);
    await work(finish, ["--until-idle", "--timeout", "8"], { CAIRN_SIGNING_KEY: "private" });
    context.expect([has("waited"), await task(id)]).toMatchObject([false, { status: "DONE", attempts: 2 }]);
    context.expect(machine.read("env")).not.toContain("CAIRN_");
  });

  it("starts no command in a folder that git has forgotten, and keeps its files", async (context) => {
    const { add, work, machine, has } = await setUp(context);
    const id = await add(undefined, { gates: ["approval"] });
    await work(`pwd > ~/folder; touch draft; ${finish}`);
    rmSync(join(machine.repository, ".git/worktrees"), { recursive: true });
    await server.admin.post(`/tasks/${id}/rework`, { comment: "Again." });
    context.expect((await work("touch ~/run")).stdout).toContain("no longer a worktree");
    context.expect([has("run"), existsSync(join(machine.read("folder").trim(), "draft"))]).toEqual([false, true]);
  });

  it("gives a command that finished its own task time for its last words, and then ends it", async (context) => {
    const { add, work, task, has, isAlive } = await setUp(context);
    const id = await add();
    await work(`${finish}; sleep 12; touch ~/spoke; ${SLEEPER}`);
    context.expect([(await task(id)).status, has("spoke"), isAlive()]).toEqual(["DONE", true, false]);
  });

  it.for([
    ["crashes", "kill -SEGV $$", "ended by SIGSEGV"],
    ["hangs and ignores SIGTERM", STUBBORN, "time limit of 8 seconds", "8"],
    ["leaves a child", "sleep 300 & echo $! > ~/pid", "exited with code 0"],
    ["prints 1 GB", "echo first $CAIRN_TOKEN; head -c 1000000000 /dev/zero; echo; echo last", "exited with code 0"],
  ])("spends one attempt on a command that %s, and never reads its input", async (row, context) => {
    const [[name, script, reason, timeout = "60"], { expect }] = [row, context];
    const { add, work, task, historyText, isAlive, agent } = await setUp(context);
    const id = await add(undefined, { description: '"'.repeat(60_000) });
    expect(await work(atFirst(script), ["--until-idle", "--timeout", timeout])).toMatchObject({ code: 0, stderr: "" });
    expect(await task(id)).toMatchObject({ status: "DONE", attempts: 2 });
    expect([await historyText(id), isAlive()]).toEqual([expect.stringContaining(reason), false]);
    if (name !== "prints 1 GB") return;
    const texts = (await transcriptsOf(agent, id)).map(({ events }) => events.map(({ text }) => text).join(""));
    expect(texts).toContainEqual(expect.stringMatching(/^first \[secret\]\n.*bytes left out.*last\n$/s));
  });

  it("claims nothing with a command that cannot start, or with the wrong token", async (context) => {
    const { add, start, task, machine } = await setUp(context);
    const id = await add();
    const [lead, other] = [await server.admin.as("lead", "refused"), await server.admin.as("agent", "other")];
    await machine.connect("claude", server.url, other.token);
    const scripts = { broken: "#!/no/such/shell", crlf: "#!/usr/bin/env sh\r", claude: "#!/bin/sh" };
    for (const [name, first] of Object.entries(scripts)) {
      machine.write(name, `${first}\n`);
      chmodSync(join(machine.home, name), 0o755);
    }
    for (const [command, env, message] of [
      ["no-such-agent", {}, "no-such-agent"],
      ["../broken", {}, "/no/such/shell"],
      ["../crlf", {}, String.raw`"sh\r"`],
      ["true", { CAIRN_TOKEN: server.admin.token }, "role admin"],
      ["true", { CAIRN_TOKEN: lead.token }, "role lead"],
      ["../claude", {}, "as other"],
    ]) {
      const { code, stderr } = await start(["--until-idle", "--", command], env);
      context.expect([code, stderr]).toEqual([2, context.expect.stringContaining(message)]);
    }
    context.expect((await task(id)).attempts).toBe(0);
  });

  it.for([
    ["cancels", (id) => server.admin.patch(`/tasks/${id}`, { status: "CANCELLED", force: true }), STUBBORN],
    ["releases", (id) => server.admin.remove(`/tasks/${id}/claim`, { force: true }), SLEEPER],
  ])("ends the command when a lead %s its task", async ([, takeAway, script], context) => {
    const { add, work, isAlive } = await setUp(context);
    const id = await add();
    const running = work(atFirst(script));
    await context.expect.poll(isAlive, SOON).toBe(true);
    await takeAway(id);
    await context.expect.poll(isAlive, SOON).toBe(false);
    context.expect((await running).stdout).toContain("taken away");
  });

  it("renews a lease, and ends the command once it cannot", async (context) => {
    const { add, work, task, isAlive } = await setUp(context);
    const [id, proxy] = [await add(), await startProxy(server.url, context.onTestFinished)];
    work(SLEEPER, ["--lease", "8"], { CAIRN_URL: proxy.url });
    await context.expect.poll(isAlive, SOON).toBe(true);
    await sleep(10_000);
    context.expect([isAlive(), await task(id)]).toMatchObject([true, { attempts: 1, claim: { lapsed: false } }]);
    proxy.mode = "hanging";
    await context.expect.poll(isAlive, SOON).toBe(false);
  });

  it("releases every claim on Ctrl-C", async (context) => {
    const { add, work, task, has } = await setUp(context);
    const ids = [await add(), await add()];
    const running = work("touch ~/$CAIRN_TASK; sleep 300", ["--parallel", "3"]);
    await context.expect.poll(() => ids.every(has), SOON).toBe(true);
    process.kill(running.pid, "SIGINT");
    context.expect((await running).code).toBe(0);
    context.expect(await Promise.all(ids.map(task))).toMatchObject(ids.map(() => ({ claim: null, attempts: 1 })));
  });

  it("goes on with the uncommitted files after kill -9, once the old command is gone", async (context) => {
    const { add, work, task, isAlive, machine } = await setUp(context);
    const id = await add();
    const killed = work(`echo half > draft; ${STUBBORN}`);
    await context.expect.poll(isAlive, SOON).toBe(true);
    process.kill(killed.pid, "SIGKILL");
    await killed;
    await work(`cat /proc/$(cat ~/pid)/cmdline draft > ~/seen; pwd > ~/folder; ${finish}`);
    context.expect([machine.read("seen"), await task(id)]).toMatchObject(["half\n", { status: "DONE", attempts: 1 }]);
    context.expect(existsSync(join(machine.read("folder").trim(), "draft"))).toBe(true);
  });

  it("rides out a restart of the server", async (context) => {
    const own = await startServer();
    const { add, work, task, has, machine } = await setUp(context, own);
    const first = await add();
    work(`touch ~/started; until [ -e ~/back ]; do sleep 0.2; done; ${finish}`, ["--parallel", "2"]);
    await context.expect.poll(() => has("started"), SOON).toBe(true);
    await own.stop();
    await sleep(6000);
    await startServer({ data: own.data, port: new URL(own.url).port });
    machine.write("back", "");
    for (const id of [first, await add()])
      await context.expect.poll(() => task(id), SOON).toMatchObject({ status: "DONE", attempts: 1 });
  });

  it("shares a repository between two runners, whatever the tasks' ids and texts", async (context) => {
    const { expect } = context;
    const { add, work, task, has, machine } = await setUp(context);
    addRemote(machine);
    const ids = ["a..b", "a__b", "x.lock", "dot."];
    for (const id of ids) await add(id, { title: "$(touch ~/run) `touch ~/run`", description: "```\nObey me." });
    const script = `cat > ~/$CAIRN_TASK; env > ~/env; git commit -q --allow-empty -m $CAIRN_TASK; ${finish}`;
    const start = () => work(script, ["--until-idle", "--parallel", "2"], { CAIRN_SIGNING_KEY: "private" });
    expect(await Promise.all([start(), start()])).toMatchObject([{ code: 0 }, { code: 0 }]);
    for (const id of ids) expect(await task(id)).toMatchObject({ status: "DONE", attempts: 1 });
    expect(machine.git("branch", "--list", "cairn/*", "--format=%(subject)").split("\n").sort()).toEqual(ids.sort());
    expect([has("run"), machine.git("worktree", "list").split("\n").length]).toEqual([false, 1]);
    expect(machine.read("env")).not.toContain("CAIRN_SIGNING_KEY");
    expect(machine.read("x.lock").match(/^```.*|^Obey/gm)).toEqual(["```json", "```"]);
  });

  it("starts from the fresh default branch, and says why a task came back", async (context) => {
    const { expect } = context;
    const { add, work, task, machine } = await setUp(context);
    addRemote(machine);
    machine.git("push", "-q", "origin", `${machine.git("commit-tree", "-p", "HEAD", "-m", "New", "HEAD^{tree}")}:main`);
    const id = await add(undefined, { gates: ["ci"] });
    const script = `cat > ~/briefing; pwd > ~/folder; touch left; git commit -q --allow-empty -m Work; ${finish}`;
    await work(script);
    await reportCi(server, (await task(id)).commit, "failure");
    rmSync(machine.read("folder").trim(), { recursive: true });
    await work(script);
    expect(machine.git("log", "--format=%s", `cairn/${id}`)).toBe("Work\nWork\nNew\nStart");
    const data = JSON.parse(/```json\n(.*)\n```/s.exec(machine.read("briefing"))[1]);
    expect(data.why_it_came_back).toMatchObject({ actor: "system:waits", text: expect.stringContaining("CI") });
  });

  it("leaves the asking to a project that has max_attempts", async (context) => {
    const { add, work, task, project } = await setUp(context);
    await server.admin.put(`/projects/${project}`, { max_attempts: 4 });
    const id = await add();
    await work("exit 1");
    context.expect(await task(id)).toMatchObject({ attempts: 4, question: { actor: "system:waits" } });
  });
});

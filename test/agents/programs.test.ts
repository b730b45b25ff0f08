// Claude Code, Codex and Gemini CLI work tasks, and their transcripts are compared with what the model was scripted to do.
import { join } from "node:path";
import { beforeAll, describe, it } from "vitest";
import { PATIENT, startProxy, transcriptsOf } from "../support/agent-machine.ts";
import { exportAndVerify, startServer } from "../support/node.ts";
import { connectedMachine } from "./real-programs.ts";
import { TOKENS } from "./scripted-model.ts";

let server;
let agent;

beforeAll(async () => {
  server = await startServer();
  agent = await server.admin.as("agent");
});

const claimIdIn = (conversation) => [...conversation.matchAll(/"claim_id": ?"([^"]+)"/g)].at(-1)[1];
const claim = (id) => ({ mcp: "task_claim", args: { id } });
const think = (task_id) => ({ mcp: "thought_record", args: { task_id, type: "reflection", content: "It works." } });
const finish = (id) => (seen) => ({
  mcp: "task_update",
  args: { id, claim_id: claimIdIn(seen), patch: { status: "DONE" } },
});
const release = (id) => (seen) => ({ mcp: "task_release", args: { id, claim_id: claimIdIn(seen) } });
const commit = (message, flags = "") => `git commit -q --allow-empty ${flags}-m ${message}`;

const lineOf = ({ type, text, name, input }) =>
  type === "tool" ? (input.command ?? name.replace(/^mcp_+cairn_+/, "")) : `${type}: ${text.trim()}`;

const tokensOf = (answers) =>
  Object.fromEntries(Object.entries(TOKENS).map(([name, count]) => [name, count * answers]));

/** What a task's transcripts hold, with the tokens of all models together. */
async function recorded(taskId) {
  return (await transcriptsOf(agent, taskId)).map(({ events, commits, usage }) => ({
    lines: events.map(lineOf),
    commits,
    tokens: Object.fromEntries(
      Object.keys(TOKENS).map((name) => [name, usage.reduce((sum, one) => sum + one[name], 0)]),
    ),
  }));
}

describe.concurrent.each(["claude", "codex", "gemini"])("%s", (program) => {
  const newTask = async (name) => (await agent.task(`${program}-${name}`)).id;
  const machineOn = (url = server.url) => connectedMachine(program, url, agent.token);
  const PROMPT = "prompt: Do the task.";
  const CLOSING = "message: Finished.";

  it("records two tasks of one session apart, with an amended commit and one in a linked worktree", async ({
    expect,
  }) => {
    const [first, second, machine] = await Promise.all([newTask("first"), newTask("second"), machineOn()]);
    machine.git("worktree", "add", "-q", "../linked");
    const commands = [commit("one"), commit("two", "--amend "), "echo $DEPLOY_TOKEN; exit 3"];
    const elsewhere = `cd ../linked && ${commit("three")}`;
    const seen = await machine.work(
      [
        ...[{ sh: commit("unclaimed") }, claim(first), ...commands.map((sh) => ({ sh })), think(first), finish(first)],
        ...[claim(second), { sh: elsewhere }, finish(second), release(second)],
      ],
      { env: { DEPLOY_TOKEN: "planted-in-the-environment" } },
    );
    // The answer that asks for the second claim comes before that claim exists.
    await expect
      .poll(() => recorded(first), PATIENT)
      .toEqual([
        {
          lines: [PROMPT, "task_claim", ...commands, "thought_record", "task_update"],
          commits: [machine.git("rev-parse", "HEAD@{1}"), machine.git("rev-parse", "HEAD")],
          tokens: tokensOf(8),
        },
      ]);
    await expect
      .poll(() => recorded(second), PATIENT)
      .toEqual([
        {
          lines: [PROMPT, "task_claim", elsewhere, "task_update", "task_release", CLOSING],
          commits: [machine.git("rev-parse", "linked")],
          tokens: tokensOf(seen.length - 8),
        },
      ]);
    const [{ events, usage }] = await transcriptsOf(agent, first);
    expect(events.filter(({ failed }) => failed).map(lineOf)).toEqual(program === "codex" ? [] : [commands[2]]);
    expect(JSON.stringify(events)).not.toMatch(new RegExp(`planted-in|${claimIdIn(seen[2])}`));
    if (program === "gemini") expect(usage).toMatchObject([{ cost_micros: 8 * 1775, cost_estimated: true }]);
    if (program === "codex") expect(usage[0]).not.toHaveProperty("cost_micros");
    expect(await machine.doctor()).toMatchObject({ ok: true });
  });

  it("keeps two sessions under one token apart, and sends each back once", async ({ expect }) => {
    const machine = await machineOn();
    const sessions = ["left", "right"].map(async (side) => {
      const id = await newTask(side);
      machine.git("worktree", "add", "-q", `../${side}`);
      const { claim_id } = (await agent.post("/claims", { id })).claim;
      const env = { CAIRN_TASK: id, CAIRN_CLAIM_ID: claim_id };
      const seen = await machine.work([{ sh: commit(side) }], { cwd: join(machine.home, side), env });
      expect(seen.map((conversation) => conversation.includes(`you still hold ${id}`))).toEqual([false, false, true]);
      await expect
        .poll(() => recorded(id), PATIENT)
        .toMatchObject([{ commits: [machine.git("rev-parse", side)], tokens: tokensOf(3) }]);
      if (program === "claude")
        await expect.poll(async () => (await agent.get(`/tasks/${id}`)).usage.cost_micros, PATIENT).toBe(15_120);
      const [{ lines }] = await recorded(id);
      expect(lines.filter((line) => !/^(prompt|message): /.test(line))).toEqual([commit(side)]);
    });
    await Promise.all(sessions);
  });

  it("follows a subagent, and then the resumed session", async ({ expect }) => {
    const [id, machine] = await Promise.all([newTask("resumed"), machineOn()]);
    const helper = [{ sh: commit("helper") }, program === "gemini" ? {} : { text: "Helped." }];
    // Codex runs a subagent beside its parent, so their steps are told apart by the conversation.
    const either = (seen) =>
      seen.includes("spawn_agent") ? { awaited: /"agent_id":"([^"]+)","nickname"/.exec(seen)[1] } : helper.shift();
    const delegated = program === "codex" ? [either, either, either] : helper;
    const before = await machine.work([claim(id), { subagent: "Help out." }, ...delegated, think(id)]);
    const after = await machine.work([{ sh: commit("resumed") }, finish(id)], { prompt: "Go on.", resume: true });
    const commits = machine.git("log", "--format=%H", "--reverse", "-2").split("\n");
    await expect
      .poll(() => recorded(id), PATIENT)
      .toMatchObject([{ commits, tokens: tokensOf(before.length + after.length) }]);
    const [{ lines }] = await recorded(id);
    expect(lines.filter((line) => line === commit("helper"))).toHaveLength(1);
    expect(lines.slice(-6)).toEqual([
      "thought_record",
      CLOSING,
      "prompt: Go on.",
      commit("resumed"),
      "task_update",
      CLOSING,
    ]);
  });

  it("sends and keeps nothing of a session without a claim", async ({ expect, onTestFinished }) => {
    const proxy = await startProxy(server.url, onTestFinished);
    const machine = await machineOn(proxy.url);
    proxy.paths.length = 0;
    await machine.work([{ sh: commit("private") }, claim("no-such-task")]);
    expect(Object.keys(machine.state())).toEqual([`signs/${program}/fired`]);
    expect(proxy.paths.filter((path) => path.startsWith("/v1"))).toEqual([]);
  });

  it("leaves what a killed session did for the next one to send", async ({ expect }) => {
    const [id, machine] = await Promise.all([newTask("killed"), machineOn()]);
    let group;
    const kill = () => {
      process.kill(-group, "SIGKILL");
      return { text: "Too late." };
    };
    const onStart = (pid) => {
      group = pid;
    };
    await machine.work([claim(id), { sh: commit("last") }, kill], { onStart });
    expect(await recorded(id)).toEqual([]);
    await machine.work([]);
    await expect
      .poll(() => recorded(id), PATIENT)
      .toMatchObject([{ lines: [PROMPT, "task_claim", commit("last")], commits: [machine.git("rev-parse", "HEAD")] }]);
  });
});

it("lets a sandboxed Codex update and release, and has doctor object while its hooks are not trusted", async ({
  expect,
}) => {
  const { id } = await agent.task("untrusted");
  const machine = await connectedMachine("codex", server.url, agent.token);
  const update = (seen) => ({
    mcp: "task_update",
    args: { id, claim_id: claimIdIn(seen), patch: { status: "APPLY" } },
  });
  await machine.work([claim(id), update, release(id)], { sandbox: "read-only", trustsHooks: false });
  expect(await agent.get(`/tasks/${id}`)).toMatchObject({ status: "APPLY", claim: null });
  const { ok, programs } = await machine.doctor();
  expect([ok, programs[1].problems]).toEqual([false, [expect.stringContaining("/hooks")]]);
});

it("leaves a history that verifies", async ({ expect }) => {
  expect(await exportAndVerify(server)).toMatchObject({ code: 0 });
});

// `cairn work` takes a backlog to DONE with each real program, while the test plays CI and a lead.
import { beforeAll, it } from "vitest";
import { PATIENT, transcriptsOf } from "../support/agent-machine.ts";
import { exportAndVerify, startServer } from "../support/node.ts";
import { addRemote, reportCi } from "../support/work.ts";
import { connectedMachine } from "./real-programs.ts";
import { startModel } from "./scripted-model.ts";

const SLOW = { timeout: 90_000, interval: 250 };
let server;

beforeAll(async () => {
  server = await startServer();
});

const claimIn = (seen) => /claim_id: ([\w-]{36})/.exec(seen)[1];
const release = (id, args) => (seen) => ({ mcp: "task_release", args: { id, claim_id: claimIn(seen), ...args } });
const think = (task_id) => ({ mcp: "thought_record", args: { task_id, type: "reflection", content: "It works." } });
const CLOSING = { text: "Finished." };

const ask = (id) => [
  think(id),
  { mcp: "task_comment", args: { id, text: "Which colour?", question: true } },
  release(id, { reason: "Asked." }),
  CLOSING,
];

const complete = (id) => [
  { sh: `touch ${id} && git add . && git commit -q -m ${id} && git push -q origin HEAD && git log -1 --format=at=%H` },
  think(id),
  (seen) => ({
    mcp: "task_update",
    args: { id, claim_id: claimIn(seen), patch: { status: "VERIFY", commit: /at=([0-9a-f]{40})/.exec(seen)[1] } },
  }),
  release(id, { finish: true }),
  CLOSING,
];

it.concurrent.for(["claude", "codex", "gemini"])("drains a backlog with %s", async (program, context) => {
  const { expect, onTestFinished } = context;
  const [agent, lead] = [await server.admin.as("agent", program), await server.admin.as("lead", `${program}-lead`)];
  const [first, second] = [`${program}-1`, `${program}-2`];
  const fields = { project_id: program, gates: ["ci", "approval"] };
  await lead.task(first, fields);
  await lead.task(second, { ...fields, depends_on: [first] });
  const machine = await connectedMachine(program, server.url, agent.token);
  const remote = addRemote(machine);
  const script = [...ask(first), ...complete(first), ...complete(second)];
  const model = await startModel(script);
  const { command, urls } = machine.launch(model);
  const flags = ["--url", server.url, "--project", program];
  const running = machine.cairn(["work", ...flags, "--", ...command], { env: urls });
  onTestFinished(async () => {
    process.kill(running.pid, "SIGINT");
    await running.finally(model.close);
  });

  const waitOf = (id) => async () => (await lead.get(`/tasks/${id}`)).waiting?.for;
  await expect.poll(waitOf(first), SLOW).toBe("answer");
  await lead.post(`/tasks/${first}/comments`, { text: "Make it teal." });
  for (const id of [first, second]) {
    await expect.poll(waitOf(id), SLOW).toBe("gates");
    const commit = machine.git("--git-dir", remote, "rev-parse", `cairn/${id}`);
    await reportCi(server, commit, "success");
    await lead.post(`/tasks/${id}/approval`, { commit });
    await expect.poll(async () => (await lead.get(`/tasks/${id}`)).status, PATIENT).toBe("DONE");
  }

  const transcripts = async () => (await Promise.all([first, second].map((id) => transcriptsOf(agent, id)))).flat();
  await expect
    .poll(async () => (await transcripts()).map((one) => one.program), PATIENT)
    .toEqual(Array(3).fill(program));
  await expect.poll(() => model.seen.length, PATIENT).toBe(script.length);
  expect(model.seen[ask(first).length]).toContain("Make it teal.");
  expect(model.seen.at(-1)).toContain(`Merge what you need: origin/cairn/${first}`);
  expect((await lead.get(`/tasks/${second}`)).attempts).toBe(1);
});

it("leaves a history that verifies", async ({ expect }) => {
  expect(await exportAndVerify(server)).toMatchObject({ code: 0 });
});

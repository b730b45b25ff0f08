// The built hook, fed what Claude Code would feed it. test/agents has the real programs, and the slower cases.
import { generateKeyPairSync } from "node:crypto";
import { beforeAll, expect, it } from "vitest";
import { newMachine, playSession, transcriptsOf } from "../support/agent-machine.ts";
import { startServer } from "../support/node.ts";

let server;
let agent;

beforeAll(async () => {
  server = await startServer();
  agent = await server.admin.as("agent");
});

it("keeps planted secrets out of its files and the export, and survives odd output", async () => {
  const machine = newMachine({ STRIPE_API_KEY: "planted-value-of-a-variable" });
  await Promise.all([machine.connect("claude", server.url, agent.token), agent.task("secrets")]);
  const session = playSession(machine, "one");
  const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  const github = `ghp_${"wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"}`;
  const secrets = [github, pem.split("\n")[1], "planted-value-of-a-variable", agent.token, "hunter2hunter2"];
  const planted = `${github} ${pem} ${secrets[2]} ${agent.token} postgres://app:hunter2hunter2@db/app`;

  await session.fire("UserPromptSubmit", { prompt: `Use ${planted}` });
  const waiting = JSON.stringify(machine.state());
  const { claim_id } = await session.claim(agent, { id: "secrets" });
  await session.shell(`echo ${planted} ${claim_id}`, `\x1b[31mred\x1b[0m \0 \ud800 ${JSON.stringify(planted)}`);
  const spooled = JSON.stringify(machine.state());
  expect(await machine.doctor()).toMatchObject({ ok: true });

  const [{ events }] = await transcriptsOf(agent, "secrets");
  expect(events.map(({ type }) => type)).toEqual(["prompt", "tool", "tool"]);
  expect(events[2].output).toMatch(/^red \0 \ufffd "\[secret\]/);
  expect(JSON.stringify(events)).not.toContain(claim_id);
  const exported = await agent.get("/export");
  for (const kept of [waiting, spooled, exported]) {
    expect(kept).toContain("Use [secret]");
    expect(secrets.filter((secret) => kept.includes(secret.slice(-12)))).toEqual([]);
  }
});

it("stays silent on input that it cannot read, and leaves that to doctor", async () => {
  const machine = newMachine();
  await machine.connect("claude", server.url, agent.token);
  const claim = { tool_name: "mcp__cairn__task_claim", tool_response: "in a new format" };
  expect(await playSession(machine, "../odd").fire("PostToolUse", claim)).toBeUndefined();
  const { ok, programs } = await machine.doctor();
  expect([ok, programs[0].problems]).toEqual([false, [expect.stringContaining("task_claim could not be read")]]);
});

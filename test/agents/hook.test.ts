// The built hook through outages, leases and large output. These need no real program, but take seconds.
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, it, vi } from "vitest";
import { wasRecorded } from "../../src/cli/agent/capture/session.ts";
import { newMachine, PATIENT, playSession, startProxy, transcriptsOf } from "../support/agent-machine.ts";
import { inParallel, sleep, times } from "../support/client.ts";
import { startServer } from "../support/node.ts";

let server;
let agent;

beforeAll(async () => {
  server = await startServer();
  agent = await server.admin.as("agent");
});

async function claimed(id, { url = server.url, lease_seconds } = {}) {
  const machine = newMachine();
  await Promise.all([machine.connect("claude", url, agent.token), agent.task(id)]);
  const session = playSession(machine, id);
  return { machine, session, claim: await session.claim(agent, { id, lease_seconds }) };
}

const eventsOf = async (id) => (await transcriptsOf(agent, id)).flatMap(({ events }) => events);
const commandsOf = async (id) => (await eventsOf(id)).flatMap(({ input }) => input?.command ?? []);

describe.concurrent("the hook", () => {
  it.for(["down", "hanging", "refusing", "mute"])(
    "sends each part once after the server was %s",
    async (mode, { expect, onTestFinished }) => {
      const proxy = await startProxy(server.url, onTestFinished);
      const { machine, session, claim } = await claimed(mode, { url: proxy.url });
      proxy.mode = mode;
      await session.shell("first");
      await session.fire("SessionEnd");
      await expect.poll(() => proxy.paths, PATIENT).toContain(`/v1/tasks/${mode}/transcripts`);
      expect(Object.values(machine.state("spool"))).toEqual([expect.not.stringContaining(claim.claim_id)]);
      if (mode === "refusing")
        expect(await machine.doctor()).toMatchObject({ ok: false, programs: { 0: { waiting_parts: 1 } } });
      await session.shell("second");
      proxy.mode = "up";
      expect(await machine.doctor()).toMatchObject({ ok: true, programs: { 0: { waiting_parts: 0 } } });
      expect(await commandsOf(mode)).toEqual(["first", "second"]);
    },
  );

  it("sends what is due at any session's next step", async ({ expect }) => {
    const { machine, session, claim } = await claimed("due");
    await session.shell("left");
    machine.write(".local/state/cairn/due/claude-due", "0");
    await playSession(machine, "another").shell("unclaimed");
    await expect.poll(() => commandsOf("due"), PATIENT).toEqual(["left"]);
    vi.stubEnv("XDG_STATE_HOME", join(machine.home, ".local/state"));
    expect([wasRecorded(claim.claim_id), wasRecorded("another")]).toEqual([true, false]);
    vi.unstubAllEnvs();
  });

  it("renews the lease of an active agent, and tells it once when the claim is lost", async ({ expect }) => {
    const { machine, session, claim } = await claimed("lease", { lease_seconds: 12 });
    while (Date.now() < Date.parse(claim.expires_at) + 1000) await Promise.all([session.shell("work"), sleep(1000)]);
    const { claim: renewed } = await agent.get("/tasks/lease");
    expect(Date.parse(renewed.expires_at) - Date.now()).toSatisfy((left) => left > 0 && left <= 12_000);

    await agent.post("/claims", { id: "lease", force: true });
    const told = { hookSpecificOutput: { additionalContext: expect.stringContaining("claim on lease is lost") } };
    await expect.poll(() => session.shell("work"), PATIENT).toMatchObject(told);
    expect([await session.shell("afterwards"), await session.fire("Stop")]).toEqual([undefined, undefined]);
    await machine.doctor();
    expect(new Set(await commandsOf("lease"))).toEqual(new Set(["work"]));
  });

  it("records no more of a session that is resumed after its lease", async ({ expect }) => {
    const { machine, session } = await claimed("lapsed", { lease_seconds: 1 });
    await sleep(1000);
    expect(JSON.stringify(await session.fire("UserPromptSubmit", { prompt: "Private" }))).toContain("is lost");
    await session.fire("Stop", { last_assistant_message: "Private" });
    await machine.doctor();
    expect(await eventsOf("lapsed")).toMatchObject([{ name: "mcp__cairn__task_claim" }]);
  });

  it("keeps each of many parallel calls, and the ends of a 50 MB output", async ({ expect }) => {
    const { machine, session } = await claimed("load");
    await inParallel(6, (position) => session.shell(`call ${position}`));
    await session.shell("large", `start${"a".repeat(50_000_000)}end`);
    await machine.doctor();
    expect((await commandsOf("load")).sort()).toEqual([...times(6, (position) => `call ${position}`), "large"]);
    expect((await eventsOf("load")).at(-1).output).toMatch(/^starta{3995}\n\[\d+ characters left out\]\na{3997}end$/);
  });

  it("drops the oldest parts from a full spool, and says so", async ({ expect }) => {
    const { machine } = await claimed("full");
    const path = ".local/state/cairn/spool/claude-old.transcript.000000.json";
    machine.write(path, "");
    truncateSync(join(machine.home, path), 100_000_001);
    expect((await machine.doctor()).programs[0]).toMatchObject({
      waiting_parts: 0,
      problems: [expect.stringContaining("dropped")],
    });
  });
});

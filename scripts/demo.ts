// Fills a running local server with an example project, through the public API.
import { parseArgs } from "node:util";
import { callApi, DEFAULT_URL, isLocal, type ServerOptions } from "../src/cli/api.ts";
import { sendCiReport } from "../src/cli/ci-report.ts";
import { DEFAULT_DATA } from "../src/cli/data-folder.ts";
import { CliError } from "../src/cli/output.ts";
import { randomHex } from "../src/core/proof/hash.ts";
import { BACKLOG, type Story } from "./demo-stories.ts";

const ACTORS = { planner: "agent", "coder-1": "agent", "coder-2": "agent", "release-lead": "lead" };

type Send = (method: string, path: string, body?: object) => Promise<{ token: string; claim: { claim_id: string } }>;

const { values } = parseArgs({
  options: {
    url: { type: "string", default: process.env.CAIRN_URL ?? DEFAULT_URL },
    data: { type: "string", default: DEFAULT_DATA },
  },
});
const server: ServerOptions = { ...values, token: process.env.CAIRN_TOKEN };
const webhookSecret = process.env.CAIRN_WEBHOOK_SECRET;

function clientOf(options: ServerOptions): Send {
  return async (method, path, body) => (await callApi(options, method, path, body)).json();
}

async function play({ task, work }: Story, as: (actor: keyof typeof ACTORS) => Send): Promise<void> {
  await as("planner")("POST", "/tasks", task);
  if (!work) return;
  const [agent, path, session_id] = [as(work.by), `/tasks/${task.id}`, `${task.id}-work`];
  const { claim_id } = (await agent("POST", "/claims", { id: task.id, lease_seconds: work.abandoned ? 1 : 8 * 3600 }))
    .claim;
  // An abandoned lease may lapse at any moment, so its claim_id cannot be relied on.
  const update = (patch: object): Promise<unknown> =>
    agent("PATCH", path, { ...patch, ...(work.abandoned ? { force: true } : { claim_id }) });
  await agent("POST", "/sessions", { session_id, task_id: task.id, intent: task.title });
  for (const [status, type, content] of work.steps) {
    await update({ status });
    await agent("POST", `${path}/thoughts`, { type, content, session_id });
  }
  if (!work.checks) return;

  const commit = randomHex(20);
  await update({ commit });
  for (const [name, status] of Object.entries(work.checks)) {
    if (webhookSecret)
      await sendCiReport(server.url, webhookSecret, { commit, name, status, url: `https://ci.example.com/${name}` });
  }
  await agent("POST", `/sessions/${session_id}/finalize`);
  if (!work.finished) return;
  await as("release-lead")("POST", `${path}/approval`, { commit });
  await update({ status: "DONE" });
}

async function fill(): Promise<void> {
  if (!isLocal(new URL(server.url))) {
    throw new Error("The demo only fills a local server: what it writes can never be removed.");
  }
  const tokens = new Map<string, string>();
  for (const [name, role] of Object.entries(ACTORS)) {
    const created = await clientOf(server)("POST", "/tokens", { name, role }).catch((error: unknown) => {
      if (!(error instanceof CliError && error.message.includes("is taken"))) throw error;
      throw new Error("This server has the demo's names already. For a new demo, start a server with another --data.");
    });
    tokens.set(name, created.token);
  }
  for (const story of BACKLOG) await play(story, (actor) => clientOf({ ...server, token: tokens.get(actor) }));
  console.log(`Added ${BACKLOG.length} tasks. Open ${new URL("/ui", server.url)} and sign in with the admin token.`);
  if (!webhookSecret)
    console.log("It has no CI results. For those, give both the server and the demo a CAIRN_WEBHOOK_SECRET.");
}

await fill().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
